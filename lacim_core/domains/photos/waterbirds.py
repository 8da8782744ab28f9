"""Waterbirds: real birds pasted on land and on water. Its makers' copy is fetched on request, and none is shipped."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from lacim_core.config.options import option
from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.library import Library
from lacim_core.domains.photos.options import ImageOptions
from lacim_core.errors import InputError, MissingData
from lacim_core.readers import downloads
from lacim_core.readers.layouts import list_pictures
from lacim_core.readers.listing import File
from lacim_core.system.paths import home

ARCHIVE = downloads.Archive("https://nlp.stanford.edu/data/dro/waterbird_complete95_forest2water2.tar.gz", 490)
TRAINING_GROUPS = [56, 184, 1057, 3498]  # as its makers' paper gives them
_INSIDE = "waterbird_complete95_forest2water2"
_TEST_SHARE = 0.4  # of a sample's training pictures


@dataclass(frozen=True)
class WaterbirdOptions(ImageOptions):
    sample: int = option(
        0, "Sample", "Train on so many pictures, and test on two fifths as many. 0 takes the whole set.", high=100_000
    )


class Waterbirds(Images):
    name = "waterbirds"
    title = "Waterbirds"
    credit = (
        "Waterbirds, by Shiori Sagawa, Pang Wei Koh, Tatsunori Hashimoto and Percy Liang (ICLR 2020), made from "
        "CUB-200-2011 (Wah et al.) and Places (Zhou et al.)"
    )
    terms = (
        f"It is a download of about {ARCHIVE.megabytes} MB from Stanford. Its pictures may be used only for "
        "non-commercial research and teaching, and must not be passed on."
    )
    options_type = WaterbirdOptions
    variant_options = (*Images.variant_options, "sample")

    @classmethod
    def usual_data(cls) -> Path:
        return home() / "data/waterbirds" / _INSIDE

    @classmethod
    def defaults_for(cls, data: Path | None, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The same before the download as after it."""
        return super().defaults_for(None, given)

    @classmethod
    def count_inputs(cls, data: Path) -> float:
        return 0

    def fetch(self, data: Path | None) -> None:
        if data == self.usual_data() and not data.exists():
            downloads.fetch([ARCHIVE], data.parent, _check)

    def library(self, data: Path | None) -> Library:
        if data == self.usual_data() and not data.exists():
            raise MissingData("Waterbirds is not on this machine: download it")
        return super().library(data)

    def chosen(self, files: list[File]) -> list[File]:
        """Each group keeps its share of training, and has an equal one of the test."""
        if not (size := self.options.sample):
            return files
        shuffled, seen = Random(0).sample(files, len(files)), Counter[tuple[str, str, str]]()
        train = Counter((file.label, file.context) for file in files if file.split == "train")
        kept = set()
        for file in shuffled:
            shares = {
                "train": train[file.label, file.context] / max(train.total(), 1),
                "test": _TEST_SHARE / max(len(train), 1),
            }
            seen[group := (file.split, file.label, file.context)] += 1
            kept |= {file.name} if seen[group] <= round(size * shares.get(file.split, 0)) else set()
        return [file for file in files if file.name in kept]


def _check(folder: Path) -> None:
    """Its makers publish no checksum, so the set is known by its groups."""
    listing = list_pictures(folder / _INSIDE)
    groups = Counter((file.label, file.context) for file in listing.files if file.split == "train")
    if sorted(groups.values()) != TRAINING_GROUPS:
        raise InputError(f"{ARCHIVE.url} does not hold Waterbirds as it was published: its groups have other sizes")
