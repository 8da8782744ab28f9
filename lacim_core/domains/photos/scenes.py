"""Drawn cats and dogs in drawn landscapes: a stand-in for the paper's NICO animals that needs no download."""

from functools import lru_cache
from pathlib import Path

import torch

from lacim_core.data.source import Preset
from lacim_core.domains.photos.animals import draw_animal
from lacim_core.domains.photos.staged import Staged, StagedOptions, Subjects, table_7

_TEST, _VALIDATION, _TRAIN = 500, 300, 4000
_drawn = lru_cache(_TEST + _VALIDATION + _TRAIN)(draw_animal)


class Scenes(Staged):
    name = "scenes"
    title = "Drawn animals"
    credit = "synthetic pictures that this project draws by code"
    options_type = StagedOptions
    presets = (
        Preset("Strong shortcut", "Cats are on snow and dogs on grass in 99 of 100 training images.", {}),
        Preset("Moderate shortcut", "Three in 100 images break the rule.", {"agreement": "0.99,0.95"}),
        table_7(8),
        table_7(14),
        Preset("No shortcut", "The scene says nothing about the animal.", {"agreement": "0.5,0.5"}),
        Preset("Perfect shortcut", "No image breaks the rule.", {"agreement": "1,1"}),
    )

    def subjects(self, data: Path | None) -> Subjects:
        animals, sizes = torch.arange(_TEST + _VALIDATION + _TRAIN), [_TEST, _VALIDATION, _TRAIN]
        return Subjects(animals % 2, animals, sizes, lambda animal: _drawn(animal % 2, animal // 2, self.side))
