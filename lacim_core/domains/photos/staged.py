"""What `scenes` and `pets` share: cats and dogs, each of which can be put in front of any scene."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data.dataset import Dataset
from lacim_core.data.pixels import as_tensor
from lacim_core.data.priors import PriorOptions, Priors, Sampler
from lacim_core.data.reading import text_option
from lacim_core.data.record import SPLITS
from lacim_core.data.source import ContextSource, Preset
from lacim_core.data.store import Store
from lacim_core.domains.photos.animals import SPECIES
from lacim_core.domains.photos.compose import Backdrops, in_front_of
from lacim_core.domains.photos.photos import Photos
from lacim_core.errors import InputError

if TYPE_CHECKING:
    from lacim_core.models.model import Model
    from lacim_core.models.results import Result
_DRAWS = 2**20
# The paper's Table 7: the share of cats among the images on grass, and among those on snow.
_TABLE_7 = np.array(
    [[6, 1], [8, 1], [5, 2], [8, 2], [7, 2], [8, 3], [7, 3], [9, 3], [4, 3], [6, 3], [5, 4], [4, 4], [7, 4], [8, 4]]
)


def table_7(count: int) -> Preset:
    """Its first environments. It gives P(label | scene); we take the two scenes to be equally common."""
    grass, snow = _TABLE_7[:count].T / 10
    rates = np.stack([grass / (grass + snow), (1 - snow) / (2 - grass - snow)], 1)
    options = {
        "scenes": "grass,snow",
        "agreement": rates.round(4).tolist(),
        "cat_share": ((grass + snow) / 2).round(2).tolist(),
        "test_agreement": 0.2,
    }
    return Preset(f"Table 7, m = {count}", "The paper's mild shortcut: cats on grass, dogs on snow.", options)


@dataclass(frozen=True)
class StagedOptions(PriorOptions):
    cat_share: tuple[float, ...] = option(
        (0.0,),
        "Share of cats",
        "For all environments or for each. 0 leaves the classes as they come.",
        high=0.95,
        separators=",",
    )
    scenes: tuple[str, ...] = option(
        ("snow", "grass"),
        "Scenes",
        "The cats' usual scene, the dogs', then any others: grass, snow, beach, desert, or folders of backgrounds.",
        kind=str,
        pattern=r"[^\0\n/\\.;=:,][^\0\n/\\;=:,]{0,60}",
        separators=",",
    )
    backgrounds: str = text_option(
        "Folder of backgrounds",
        "Your own photos, in a folder for each scene. Without it, the scenes are drawn.",
        is_path=True,
    )
    image_size: int = option(64, "Image size", "The side of the square that models are given.", low=64, high=256)


@dataclass(frozen=True)
class Subjects:
    """The animals of a dataset. An appearance is one animal in one place in the frame."""

    labels: Tensor  # of every appearance
    animal: Tensor  # which animal it is of
    sizes: list[int]  # how many are for the test, for validation and for training, in that order
    cutout: Callable[[int], Image.Image]  # an appearance as an RGBA square


class Staged(Photos, ContextSource):
    subject_word = "animal"
    classes = SPECIES
    variant_options = ("scenes", "image_size")

    def __init__(self, options: StagedOptions) -> None:
        super().__init__(options, Backdrops(options.scenes, options.image_size, options.backgrounds))
        self.contexts = options.scenes
        self.priors = Priors.of(options, len(self.classes))
        if any(shares := options.cat_share):
            count = len(self.priors.size)
            if len(shares) not in (1, count) or not all(shares):
                raise InputError(f"option cat_share: give one share above 0, or one for each environment ({count})")
            self.priors = replace(self.priors, first_class_share=shares * (count // len(shares)))

    @abstractmethod
    def subjects(self, data: Path | None) -> Subjects: ...

    def build(self, seed: int, data: Path | None = None) -> Dataset:
        subjects, count, priors = self.subjects(data), len(self.contexts), self.priors
        test, validation, train = torch.arange(len(subjects.labels)).split(subjects.sizes)
        split_of = np.repeat(SPLITS[::-1], subjects.sizes).tolist()
        self.backdrops(0, "train", 0)  # A wrong folder is refused now, and not at the first step.

        def keys(appearances: Tensor, context: Tensor, generator: torch.Generator) -> Tensor:
            draws = torch.randint(_DRAWS, appearances.shape, generator=generator)
            return (appearances * count + context) * _DRAWS + draws

        def read(key: int) -> np.ndarray:
            appearance, context = divmod(key // _DRAWS, count)
            return in_front_of(subjects.cutout(appearance), self.backdrops(context, split_of[appearance], key % _DRAWS))

        shape = (3, self.side, self.side)
        sampler = Sampler(subjects.labels, keys, self.classes, count, priors, Store(shape, read, masked=True))
        splits = sampler.splits(train, validation, test, seed)
        splits = [replace(split, subject=subjects.animal[split.subject]) for split in splits]
        return Dataset(priors.spec(shape, self.classes, self.contexts), *splits, priors=priors)

    def measures(self, model: "Model", dataset: Dataset) -> "Result":
        from lacim_core.analysis import evaluation, interventions

        return {"intervened": evaluation.measure(model, interventions.intervened_set(dataset.test))}

    def read_context(self, x: Tensor) -> Tensor:
        """The scene whose sides and foot are nearest in colour."""

        def rim(images: Tensor) -> Tensor:
            foot, edge = images[:, :, -self.side // 3 :], self.side // 10
            return torch.cat([foot[..., :edge], foot[..., -edge:]], 3).flatten(2).median(2).values

        typical = [
            rim(torch.stack([as_tensor(self.backdrops(index, "test", draw)) for draw in range(12)])).mean(0)
            for index in range(len(self.contexts))
        ]
        return torch.cdist(rim(x), torch.stack(typical)).argmin(1)
