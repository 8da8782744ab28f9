"""The user's own pictures, from a folder, a zip file or a manifest."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from lacim_core.config.options import declared
from lacim_core.data import reading
from lacim_core.data.arrays import MAX_ENVIRONMENTS
from lacim_core.data.augment import random_affine
from lacim_core.data.priors import PriorOptions
from lacim_core.data.source import OwnData, Preset
from lacim_core.domains.photos import corrections, inspection
from lacim_core.domains.photos.compose import Backdrops
from lacim_core.domains.photos.landscapes import SCENES
from lacim_core.domains.photos.library import Library, usual_side
from lacim_core.domains.photos.options import LEAST_SIDE, ImageOptions
from lacim_core.domains.photos.photos import TINY, Photos
from lacim_core.domains.photos.splitting import PictureBuilder, grouped
from lacim_core.errors import Ambiguous, InputError, MissingData
from lacim_core.networks import backbones
from lacim_core.readers import levels
from lacim_core.readers.layouts import Folder, list_pictures
from lacim_core.readers.listing import File

_DRAWN = {"sampling": "priors"}
READING = ("layout", "columns", "table", "manifest", "encoding", "several_labels")
_SPLITTING = ("test_environment", "test_fold", "near_copies", "related", "splitting", "stratify")
_USUAL_ENDINGS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic")


class Images(Photos, OwnData):
    name = "images"
    title = "Your images"
    credit = "the user's own pictures"
    options_type = ImageOptions
    opening = ("linear", "lacim-d")
    variant_options: ClassVar[tuple[str, ...]] = (
        *READING,
        "exclude",
        "corrections",
        *_SPLITTING,
        "sampling",
        "image_size",
    )
    presets = (
        Preset("As it is", "Train on the pictures as they are, with no shortcut added.", {"sampling": "none"}),
        Preset("Moderate shortcut", "Most training pictures have their class's usual context.", _DRAWN),
        Preset(
            "Strong shortcut", "Three in 100 training pictures break the rule.", _DRAWN | {"agreement": "0.99,0.95"}
        ),
        Preset("Weak shortcut", "About as strong as the paper's Table 7.", _DRAWN | {"agreement": "0.8,0.6"}),
    )

    def __init__(self, options: ImageOptions) -> None:
        if options.layout != "auto":
            levels.check(options.layout)
        super().__init__(options, Backdrops(SCENES, options.image_size))

    @classmethod
    def defaults_for(cls, data: Path | None, given: Mapping[str, Any]) -> Mapping[str, Any]:
        defaults: dict[str, Any] = {"sampling": "auto" if given.keys() & declared(PriorOptions) else "none"}
        if data is not None and "image_size" not in given:
            side = (
                usual_side(data, **{name: str(given[name]) for name in READING if name in given})
                or ImageOptions.image_size
            )
            defaults["image_size"] = max(min(side, ImageOptions.image_size), LEAST_SIDE)
        side = declared(ImageOptions)["image_size"].parse("image_size", (defaults | dict(given)).get("image_size", 160))
        return defaults | {"augmentation": "turn" if side < TINY else "mirror"}

    def augment(self, x: Tensor, generator: torch.Generator) -> Tensor:
        if self.options.augmentation == "mirror":
            return super().augment(x, generator)
        return random_affine(x, generator, turn=0.2, zoom=0.12, shift=0.07, padding="border")

    def method_defaults(self) -> Mapping[str, Any]:
        return {**super().method_defaults(), "network": backbones.DEFAULT, "features": "parts"}

    def library(self, data: Path | None) -> Library:
        """With the pictures that the user has excluded."""
        if data is None:
            raise MissingData("the images dataset needs your pictures: give a folder, a zip file or a manifest as data")
        listing = list_pictures(data, **{name: getattr(self.options, name) for name in READING})
        files = self.chosen(listing.files)
        if self.options.corrections:
            files = corrections.applied(files, Path(self.options.corrections), self.options.test_environment)
        return Library.open(data, replace(listing, files=files), self.side)

    def chosen(self, files: list[File]) -> list[File]:
        """Those of the listed pictures that are read."""
        return files

    def inventory(self, data: Path | None) -> Library:
        return self.library(data).without(reading.listed_codes(self.options.exclude))

    @contextmanager
    def builder(self, data: Path | None) -> Iterator[PictureBuilder]:
        library = self.inventory(data)
        try:
            yield PictureBuilder(library, self.options)
        except InputError as error:
            raise InputError(f"{data}: {error}") from error

    def as_manifest(self, found: Mapping[str, Any]) -> list[list[Any]]:
        return inspection.as_manifest(found)

    def inspect(self, data: Path) -> tuple[dict[str, Any], list[str]]:
        found = inspection.inspect(self.library(data), self.options, data)
        return found, inspection.summary(found)

    @classmethod
    def count_inputs(cls, data: Path) -> float:
        """Ten count as one scan, since a cohort often has a few pictures of each."""
        try:
            folder = Folder(data)
            paths = list_pictures(data).column("path") if folder.given else folder.pictures.values()
        except Ambiguous:
            return 0.5
        except InputError:
            return 0
        return sum(path.suffix.lower() in _USUAL_ENDINGS for path in paths) / 10

    def environments(self, data: Path | None) -> tuple[str, ...]:
        return grouped("environments", self.inventory(data).column("environment"), MAX_ENVIRONMENTS).names
