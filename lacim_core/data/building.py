"""Make a dataset of the table of files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from lacim_core.data import splits
from lacim_core.data.dataset import Dataset
from lacim_core.data.inventory import Inventory
from lacim_core.data.priors import Priors
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.errors import InputError


class Groups(NamedTuple):
    """Classes, contexts or environments."""

    names: tuple[str, ...]
    codes: np.ndarray  # each file's place in `names`, or -1


NO_GROUPS = Groups((), np.empty(0))


class Builder(ABC):
    """A domain says which files are held out, and in what environment each of the others is.

    Every array has an entry for each file.
    """

    inventory: Inventory
    classes: tuple[str, ...]
    y: np.ndarray
    subject: np.ndarray  # Files that share one stay in one split.
    notes: list[str]

    @abstractmethod
    def dataset(self, seed: int) -> Dataset: ...

    @abstractmethod
    def as_test(self) -> Dataset:
        """For a model that was not trained from it: every usable file, or only the test set if it marks one."""

    def attributes(self, fitted: np.ndarray) -> tuple[str, ...]:
        """Those of the table that serve as d_s, for a model that is fitted to these files."""
        return self.inventory.attributes

    def rows(self, environment: np.ndarray, contexts: Groups) -> Samples:
        """One for each file, to be `assembled`."""
        keys = torch.arange(len(self.y)) * self.inventory.variants
        y, place = torch.from_numpy(self.y), torch.from_numpy(environment)
        context = torch.from_numpy(contexts.codes) if contexts.names else None
        return Samples(keys, y, place, keys, torch.ones(len(keys)), context)

    def marked_or_all(self, marked: np.ndarray, what: str) -> np.ndarray:
        """The files for `as_test`. `what` is the notes' word for them."""
        self.notes.append(splits.GIVEN_TEST if marked.any() else f"The test set is all its {what}.")
        return marked if marked.any() else ~marked

    def assembled(
        self,
        parts: Sequence[Samples],
        environments: tuple[str, ...],
        contexts: tuple[str, ...],
        stand_in: tuple[str, ...],
        priors: Priors | None = None,
    ) -> Dataset:
        """Of the three splits, or of a test set alone. Each row gets its file's subject.

        Their d_s are the table's attributes, with the training median for a missing value. If it has none they keep
        those that they have, which `stand_in` names.
        """
        if len(parts) > 1 and not len(parts[1]):
            raise InputError(
                f"too few are left for training ({len(parts[0])}) to set any aside for validation: give more data, "
                "or hold less of it out for the test"
            )
        inventory, subject = self.inventory, torch.from_numpy(self.subject)
        files = [part.x // inventory.variants for part in parts]
        parts = [
            replace(part, subject=subject[own], store=inventory.store) for part, own in zip(parts, files, strict=True)
        ]
        fitted = np.isin(np.arange(len(self.y)), files[0].numpy())
        if names := self.attributes(fitted):
            values = np.array([[file.attributes.get(name, np.nan) for name in names] for file in inventory.files])
            ds = torch.from_numpy(splits.impute_median(values, fitted)).float()
            parts = [replace(part, ds=ds[own]) for part, own in zip(parts, files, strict=True)]
        means = parts[0].environment_means() if environments else ()
        if len(parts) == 1:
            parts = [parts[0][:0], parts[0][:0], parts[0]]
        spec = DataSpec(inventory.store.shape, self.classes, contexts, environments, names or stand_in, means)
        return Dataset(spec, *parts, priors=priors, notes=tuple(self.notes), inventory=inventory)
