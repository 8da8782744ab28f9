"""Synthetic brains whose true region of disease is known, scanned on scanners that go with the diagnosis."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import Priors, Sampler
from lacim_core.data.samples import DataSpec
from lacim_core.data.source import ContextSource, Preset
from lacim_core.data.store import Store
from lacim_core.domains.brains.brains import BrainOptions, Brains, scanned
from lacim_core.domains.brains.cohort import columns
from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.synthetic import artefacts, phantoms, scanners

_TEST, _VALIDATION, _TRAIN = 210, 90, 900
_head = lru_cache(8)(phantoms.head)  # A held-out subject is scanned on each scanner in turn.


@lru_cache(1)
def _scans(side: int, effect: str) -> Store:
    """Drawing them takes a third of a run's time, and they are the same for any seed and priors."""

    def read(key: int) -> np.ndarray:
        number, scanner = divmod(key, len(scanners.NAMES))
        return scanned(_head(number, side), scanner, effect)

    return Store((1, side, side, side), read)


class Phantom(Brains, ContextSource):
    name = "brain-phantom"
    title = "Brain phantom (synthetic)"
    credit = (
        f"synthetic brains that this project makes from {template.CREDIT}. No patient's data, and not for diagnosis"
    )
    options_type = BrainOptions
    variant_options = ("grid", "effect")
    classes, contexts = columns.DIAGNOSES, scanners.NAMES
    caveats = ("this model has seen only synthetic phantoms, so its answer on a real scan has no clinical meaning",)
    presets = (
        Preset("Strong shortcut", "Each diagnosis has its own scanner in 95 of 100 training scans.", {}),
        Preset("Weak shortcut", "One scan in four breaks the rule.", {"agreement": "0.85,0.65"}),
        Preset("No shortcut", "The scanner says nothing about the diagnosis.", {"agreement": "0.333,0.333"}),
        Preset("Perfect shortcut", "Each diagnosis was scanned on its own scanner only.", {"agreement": "1,1"}),
        Preset("Noise", "The scanners differ in their noise.", {"effect": "noise"}),
        Preset("Sharpness", "One scanner blurs, and one sharpens.", {"effect": "sharpness"}),
        Preset("Ghosting", "Two scanners add faint copies of the head.", {"effect": "ghosting"}),
    )

    def __init__(self, options: BrainOptions) -> None:
        super().__init__(options)
        self.priors = Priors.of(options, len(self.classes))

    def build(self, seed: int, data: Path | None = None) -> Dataset:
        people, count = [phantoms.person(number) for number in range(_TEST + _VALIDATION + _TRAIN)], len(self.contexts)
        labels, store = torch.tensor([person.diagnosis for person in people]), _scans(self.side, self.options.effect)
        sampler = Sampler(labels, lambda who, where, _: who * count + where, self.classes, count, self.priors, store)
        test, validation, train = torch.arange(len(people)).split([_TEST, _VALIDATION, _TRAIN])
        ds = torch.tensor([person.attributes for person in people])
        rows = [replace(split, ds=ds[split.subject]) for split in sampler.splits(train, validation, test, seed)]
        means = rows[0].environment_means()
        spec = DataSpec(self.shape, self.classes, self.contexts, self.priors.names, columns.ATTRIBUTES, means)
        return Dataset(spec, *rows, priors=self.priors)

    def true_region(self) -> np.ndarray:
        return phantoms.true_region(self.side)

    def recontext(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        """Only shading can be undone. The other effects go on top of what is there."""
        if self.options.effect != scanners.SHADING:
            return scanners.apply(x, context, self.options.effect)
        return scanners.apply(scanners.undo(x, self.read_context(x)), context)

    def read_context(self, x: Tensor) -> Tensor:
        if self.options.effect != scanners.SHADING:
            return artefacts.recognise(x[:, 0], _head(0, self.side)[0], self.options.effect, len(self.contexts))
        return scanners.recognise(x, phantoms.typical(self.side))
