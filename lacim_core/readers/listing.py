"""What is known of a set of the user's pictures before any is opened."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

LEFT_OUT = "left out"


@dataclass(frozen=True)
class Item:
    path: Path
    name: str  # as it is shown: relative to the folder or the manifest
    label: str
    environment: str = ""
    context: str = ""
    split: str = ""  # train, validation or test
    subject: str = ""
    ds: tuple[float, ...] = ()
    others: tuple[tuple[str, str], ...] = ()  # a manifest's other columns, each with its heading
    visit: str = ""
    row: str = ""  # the table and line that list it


@dataclass(frozen=True)
class Listing:
    root: Path
    layout: str
    items: list[Item]
    attributes: tuple[str, ...] = ()  # the names of `ds`
    skipped: dict[str, str] = field(default_factory=dict)  # why, by file or by line
    origins: dict[str, str] = field(default_factory=dict)  # where each field of an item came from, in words
    columns: dict[str, str] = field(default_factory=dict)  # the heading that each role was read from
    tables: tuple[dict[str, object], ...] = ()  # each that was used, as JSON
    ignored: dict[str, str] = field(default_factory=dict)  # why, by table
    notes: tuple[str, ...] = ()


PREDICTION_HEADINGS = (
    *("prediction", "predicted", "pred", "predicted_label", "predicted_class", "y_pred"),
    *("predictions", "pred_label", "pred_class", "top1"),
)
SCORE_HEADINGS = ("score", "confidence", "probability", "prob", "proba", "conf", "p")
UNLABELLED = "it has no label"
MASK = "it is a mask of another picture"
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "valset"), "validation"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "eval", "evaluation"), "test"),
}
# Words that say nothing of what a picture shows.
_FILLERS = frozenset(
    "image images img imgs pic pics picture pictures photos jpg jpeg jpegimages png dicom dcm data dataset set sets "
    "files input raw all original resized cropped part batch chunk shard fold folder disc export v".split()
)
_BESIDE_A_SPLIT = _FILLERS | {"seg", "split", "id", "ood", "label", "labels", "metadata", "list", "public", "private"}


def _words(name: str) -> list[str]:
    return re.findall(
        r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name)).casefold()
    )


@lru_cache(4096)
def split_of(name: str) -> str:
    """The split that a name such as `Training Set`, `id_val` or `test2017` stands for, or ""."""
    words = [word.removesuffix("list") for word in _words(name) if word not in _BESIDE_A_SPLIT]
    return SPLIT_NAMES.get("".join(words), "")


def folded(label: str) -> str:
    """Equal for `Dog`, `dog` and `dog.`, for `sea lion` and `sea_lion`, for `1` and `1.0`, and at any width."""
    label = re.sub(r"(?<=\w)[\s.,;:。]+$", "", unicodedata.normalize("NFKC", label).casefold().strip())
    return re.sub(r"^(-?\d+)\.0$", r"\1", re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])", " ", label))


def says_nothing(name: str) -> bool:
    """Such as `images_part_1`."""
    return bool(words := _words(name)) and set(words) <= _FILLERS
