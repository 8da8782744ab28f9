"""How the user's pictures are read, split and prepared."""

from dataclasses import dataclass

from lacim_core.config.options import option
from lacim_core.data import reading
from lacim_core.data.priors import PriorOptions
from lacim_core.readers import labels, levels
from lacim_core.readers.layouts import LAYOUTS

LEAST_SIDE = 16


@dataclass(frozen=True)
class ImageOptions(PriorOptions):
    agreement: tuple[tuple[float, ...], ...] = ((0.95,), (0.8,))
    layout: str = option(
        "auto",
        "Layout",
        f"What each level of folders names, from {', '.join(levels.ROLES)}, with / between them. End it with name if "
        "each file's name begins with its class.",
        choices=("auto", *LAYOUTS),
        pattern=levels.PATTERN,
    )
    columns: str = reading.columns_option("label=Edema,path=image_id")
    table: str = reading.text_option("Table", "Which of the folder's tables to read, or none.")
    manifest: str = reading.manifest_option()
    encoding: str = reading.encoding_option()
    several_labels: str = option(
        labels.LEAVE_OUT,
        "Several labels",
        "For a picture that its table gives more than one. leave-out: it is not used. combine: each combination is a "
        "class. as-written: each cell is a class, and each row counts as a picture.",
        choices=labels.SEVERAL,
    )
    exclude: str = reading.exclude_option("pictures")
    corrections: str = reading.text_option(
        "Corrections",
        "A table of path and label. It changes a picture's label, leaves it out if that is blank, or adds a picture.",
        is_path=True,
    )
    test_environment: str = reading.text_option(
        "Test environment",
        "The environment to hold out. By default the data's own test split, or else the last that has every class.",
    )
    test_fold: str = reading.fold_option()
    near_copies: str = option(
        "together",
        "Near copies",
        "together: a picture that was resized or saved again stays in its original's split. apart: it need not.",
        choices=("together", "apart"),
    )
    related: str = option(
        "together",
        "Related pictures",
        "together: those of one person, clip or photo stay in one split, as far as their names, headers or likeness "
        "show it. apart: they need not.",
        choices=("together", "apart"),
    )
    splitting: str = option(
        "stable",
        "Random splits",
        "stable: each picture draws its own split, so that adding others does not move it. exact: each class gives "
        "exactly its share, and any change to the files draws the splits again.",
        choices=("stable", "exact"),
    )
    stratify: str = option(
        "auto",
        "Stratify the splits",
        "For folds and exact splits. auto: each gets its share of each class, and of each context if every picture has "
        "one. contexts: of each context even if some pictures have none.",
        choices=("auto", "contexts"),
    )
    sampling: str = option(
        "auto",
        "Make environments from the contexts",
        "none: use every picture, as it is. priors: draw environments by the agreement. auto: draw them if the data "
        "has contexts but neither environments nor a test split. The default is none, or auto once a prior is given.",
        choices=("auto", "priors", "none"),
    )
    augmentation: str = option(
        "mirror",
        "Augmentation",
        "mirror: flip half of the pictures, and move each a little. turn: no flips, but larger turns and zooms. That "
        "suits symbols and writing, and is the default for pictures under 48 px.",
        choices=("mirror", "turn"),
    )
    image_size: int = option(
        160,
        "Image size",
        "The side of the square that models are given. By default 160, or less if most of the pictures are smaller.",
        low=LEAST_SIDE,
        high=256,
    )
