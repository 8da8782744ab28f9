"""Photos of real cats and dogs, cut out and put in front of scenes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from lacim_core.data.source import Preset
from lacim_core.domains.photos import oxford
from lacim_core.domains.photos.staged import Staged, StagedOptions, Subjects, table_7
from lacim_core.errors import MissingData

_TRAINING_IMAGES = 2000  # a small set of animals appears several times, to reach about this many
_MOST_APPEARANCES = 8
_MOST_HELD_OUT = 600


@dataclass(frozen=True)
class PetOptions(StagedOptions):
    agreement: tuple[tuple[float, ...], ...] = ((0.98,), (0.96,))
    image_size: int = 128


class Pets(Staged):
    name = "pets"
    title = "Pet photos"
    credit = (
        "Oxford-IIIT Pet, by Omkar Parkhi, Andrea Vedaldi, Andrew Zisserman and C. V. Jawahar (CC BY-SA 4.0), "
        "cut out and put in front of other scenes"
    )
    options_type = PetOptions
    reads_data = True
    presets = (
        Preset("Strong shortcut", "Cats are on snow and dogs on grass in 97 of 100 training images.", {}),
        table_7(8),
        table_7(14),
        Preset("No shortcut", "The scene says nothing about the animal.", {"agreement": "0.5,0.5"}),
        Preset("Perfect shortcut", "No image breaks the rule.", {"agreement": "1,1"}),
    )

    def fetch(self, data: Path | None) -> None:
        try:
            oxford.locate(data)
        except MissingData:
            oxford.download()

    def subjects(self, data: Path | None) -> Subjects:
        folder = oxford.locate(data)
        known, test = oxford.listed(folder, "trainval"), oxford.listed(folder, "test")
        test = test[:: len(test) // _MOST_HELD_OUT + 1]
        validation, train = known[::6], [pet for index, pet in enumerate(known) if index % 6]
        pets, held = test + validation + train, len(test) + len(validation)
        times = min(max(round(_TRAINING_IMAGES / len(train)), 1), _MOST_APPEARANCES)
        animal = torch.cat([torch.arange(held), torch.arange(held, len(pets)).repeat(times)])
        sizes = [len(test), len(validation), len(train) * times]
        labels = torch.tensor([pet.species for pet in pets])[animal]
        return Subjects(labels, animal, sizes, lambda index: self._placed(oxford.cutout(pets[animal[index]]), index))

    @classmethod
    def defaults_for(cls, data: Path | None, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Environments that differ enough to reveal the shortcut."""
        return {"agreement": "1,0.94"}

    def method_defaults(self) -> Mapping[str, Any]:
        return {**super().method_defaults(), "network": "resnet18"}

    def _placed(self, cutout: Image.Image, appearance: int) -> Image.Image:
        """The whole cut-out fits inside the frame, so no head is cropped."""
        rng, frame = np.random.default_rng(appearance), Image.new("RGBA", (self.side, self.side))
        room = round(self.side * rng.uniform(0.55, 0.9))
        cutout = ImageOps.contain(ImageOps.mirror(cutout) if rng.random() < 0.5 else cutout, (room, room))
        left = (self.side - cutout.width) * rng.uniform(0.2, 0.8)
        frame.paste(cutout, (round(left), round((self.side - cutout.height) * rng.uniform(0.65, 1))))
        return frame
