"""The user's own T1 scans, with labels, environments and attributes from their tables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.config.options import TEXT, option
from lacim_core.data import splits
from lacim_core.data.priors import MAX_ENVIRONMENTS, Priors, Sampler
from lacim_core.data.samples import Dataset, DataSpec, Samples
from lacim_core.data.source import OwnData, Prepared, Preset
from lacim_core.data.store import Store
from lacim_core.domains.brains import binning, columns, identifiers, scanners, template
from lacim_core.domains.brains.brains import BrainOptions, Brains, PreparedScan, scanned
from lacim_core.domains.brains.discovery import discover
from lacim_core.domains.brains.study import Study
from lacim_core.errors import InputError, MissingData, unknown

MAX_CLASSES = 20
NOT_RECORDED, OTHER = "not recorded", "other"
_TEST_SHARE, _VALIDATION_SHARE = 0.3, 0.15


def _text(default: str, label: str, help: str, pattern: str = TEXT) -> Any:
    return option(default, label, help, kind=str, pattern=pattern)


@dataclass(frozen=True)
class MriOptions(BrainOptions):
    agreement: tuple[tuple[float, ...], ...] = ((1.0,), (0.85,))
    label: str = _text("diagnosis", "Label", "The column to predict.")
    label_cuts: str = _text(
        "",
        "Label's cuts",
        "Where to divide a measured label into classes, such as 60,75. By default at its median.",
        r"(-?\d{1,9}(\.\d{1,9})?(, ?-?\d{1,9}(\.\d{1,9})?){0,18})?",
    )
    shift: str = _text(
        "age", "Shift", "The column that makes the environments. A measured one is cut into low, middle and high."
    )
    test_environment: str = _text("", "Test environment", "The group of that column to hold out. By default the last.")
    test_fold: str = splits.fold_option()
    environments: str = _text(
        "", "Training environments", "Another column to divide the training scans by, as a shift in sex needs."
    )
    context: str = _text("", "Context", "A column that may be a shortcut, such as site. Some methods are told it.")
    scanner_effect: str = option(
        "none",
        "Scanner effect",
        "added: put a synthetic effect on the scans, tied to the label by the agreement. It replaces the shift.",
        choices=("none", "added"),
    )
    flagged: str = option(
        "leave-out",
        "Flagged scans",
        "Those that fit the template poorly or are truncated.",
        choices=("leave-out", "keep"),
    )
    exclude: str = _text("", "Excluded scans", "Their codes from the audit, with commas.", r"[0-9a-f, ]{0,20000}")
    columns: str = _text("", "Columns", "Headings that were not recognised, such as subject=Patient,diagnosis=Status.")


class Mri(Brains, OwnData):
    name = "mri"
    title = "Your brain scans"
    credit = "the user's own scans. For research and teaching, not for diagnosis"
    options_type = MriOptions
    variant_options = (
        *("grid", "label", "label_cuts", "shift", "test_environment", "environments", "context"),
        *("scanner_effect", "flagged", "exclude", "columns", "test_fold"),
    )
    presets = (Preset("Your cohort", "The label, shift and scans that are chosen on the Data page.", {}),)

    def __init__(self, options: MriOptions) -> None:
        super().__init__(options)
        self.crossed = options.scanner_effect == "added"
        self.context_word = "scanner" if self.crossed else "context"

    @property
    def swap_targets(self) -> tuple[str, ...]:
        return scanners.NAMES if self.crossed else ()

    def recontext(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        """A real scan's own scanner cannot be undone, so the synthetic effect goes on top of it."""
        return scanners.apply(x, context)

    def test_scan(self, row: Samples) -> Prepared:
        assert isinstance(row.store, _Scans)
        registered = row.store.study.scan(int(scan_of(row.x)))
        return PreparedScan(row.loaded().x[0], "a test scan", registered.warnings, registered=registered)

    def study(self, data: Path | None) -> Study:
        if data is None:
            raise MissingData(
                "the mri dataset needs your scans: give the folder that holds them and their table as data"
            )
        return Study.open(data, self.options.columns)

    def build(self, seed: int, data: Path | None = None) -> Dataset:
        """`scan_of` turns a row's key into its scan's place in the study."""
        with _without_identifiers():
            return _Builder(self.study(data), self).dataset(seed)

    def inspect(self, data: Path) -> tuple[dict[str, Any], list[str]]:
        from lacim_core.domains.brains import inspection

        return (found := inspection.audit(self, data)), inspection.in_words(found)

    @classmethod
    def count_inputs(cls, data: Path) -> float:
        """A little more than their number, so that it wins a tie."""
        try:
            return 1.001 * len(discover(data).scans)
        except InputError:
            return 0

    def environments(self, data: Path | None) -> tuple[str, ...]:
        with _without_identifiers():
            return () if self.crossed else _Builder(self.study(data), self).groups("shift")[0]


@contextmanager
def _without_identifiers() -> Iterator[None]:
    """A run saves its error's message."""
    try:
        yield
    except InputError as error:
        raise type(error)(identifiers.scrubbed(str(error))) from None


def scan_of(key: Tensor) -> Tensor:
    return key // len(scanners.NAMES)


class _Scans(Store):
    def __init__(self, study: Study, side: int) -> None:
        def read(key: int) -> np.ndarray:
            index, scanner = divmod(key, len(scanners.NAMES))
            return scanned(torch.from_numpy(template.at_side(study.scan(index).values / 255, side)), scanner)

        super().__init__((1, side, side, side), read)
        self.study = study


class _Builder:
    """Every array has an entry for each scan of the study."""

    def __init__(self, study: Study, source: Mri) -> None:
        self.study, self.cohort, self.source, self.options = study, study.cohort, source, source.options
        self.label = self.cohort.resolve(self.options.label, "label")
        self.classes, self.y = self._labels()
        codes = [fit.code for fit in study.fits]
        self.subject = splits.linked(splits.codes([scan.subject for scan in self.cohort.scans]), splits.codes(codes))
        flagged = np.array([bool(fit.flags) for fit in study.fits]) & (self.options.flagged == "leave-out")
        dropped = {
            f"with no {self.label} at their visit": self.y < 0,
            "flagged in registration": flagged,
            "excluded by you": np.isin(codes, re.findall(r"\w+", self.options.exclude)),
        }
        self.used = ~np.any(list(dropped.values()), 0)
        self.notes = [f"Scans left out, {why}: {rows.sum()}." for why, rows in dropped.items() if rows.any()]
        if self.label == "diagnosis" and self.cohort.roles.get("diagnosis", "").upper() == "CDR":
            self.notes.append("CDR 0, 0.5 and 1 or more stand in for NC, MCI and AD.")
        if len(set(self.y[self.used])) < 2:
            raise InputError(f"option label: the usable scans have fewer than two values of {self.label}")
        self.store = _Scans(study, source.side)

    def dataset(self, seed: int) -> Dataset:
        contexts: tuple[str, ...]
        priors = None
        if self.source.crossed:
            contexts, priors = scanners.NAMES[: min(len(self.classes), 3)], Priors.of(self.options, len(self.classes))
            names, parts = priors.names, self._on_added_scanners(priors, len(contexts), seed)
        else:
            contexts, names, parts = self._shifted()
        attributes, ds = self._attributes(scan_of(parts[0].x).numpy())
        if attributes:
            parts = [replace(part, ds=ds[scan_of(part.x)]) for part in parts]
        else:  # The environment itself stands in.
            attributes, eye = names, torch.eye(len(names) + 1)[:, :-1]
            parts = [replace(part, ds=eye[part.environment]) for part in parts]
        parts = [replace(part, subject=torch.from_numpy(self.subject)[scan_of(part.x)]) for part in parts]
        spec = DataSpec(self.source.shape, self.classes, contexts, names, attributes, parts[0].environment_means())
        return Dataset(spec, *parts, priors=priors, notes=tuple(self.notes))

    def _labels(self) -> tuple[tuple[str, ...], np.ndarray]:
        values = self.cohort.values(self.label, at_visit=True)
        if self.options.label_cuts and any(isinstance(value, str) for value in values):
            raise InputError(f"option label_cuts: {self.label} is not a column of numbers")
        if self.options.label_cuts or binning.is_measured(values):
            cuts = [float(cut) for cut in self.options.label_cuts.split(",") if cut] or binning.quantiles(values, 2)
            return binning.by_cuts(values, cuts, self.label)
        names, y = binning.by_value(values)
        if len(names) > MAX_CLASSES:
            raise InputError(f"option label: {self.label} has {len(names)} values, and the limit is {MAX_CLASSES}")
        return names, y

    def groups(self, option: str, keep: str = "") -> tuple[tuple[str, ...], np.ndarray]:
        """The column that an option names, as groups. Rare values share one, and so do missing ones."""
        column = self.cohort.resolve(getattr(self.options, option), option)
        if column == self.label:
            raise InputError(f"option {option}: {column} is the label too; choose another column")
        values = [value if used else None for value, used in zip(self.cohort.values(column), self.used, strict=True)]
        names, group = binning.in_thirds(values)
        if names == binning.THIRDS:
            self.notes.append(
                "The thirds of {} meet at {:.4g} and {:.4g}.".format(column, *binning.quantiles(values, 3))
            )
        # A value that only one or two subjects have could identify them.
        people = np.array([len(set(self.subject[group == index])) for index in range(len(names))], int)
        common = {i for i in np.argsort(-people, kind="stable")[: MAX_ENVIRONMENTS - 3] if people[i] > 2}
        shown = [name if index in common or name == keep else OTHER for index, name in enumerate(names)]
        texts = [NOT_RECORDED if index < 0 else shown[index] for index in group]
        present = {text for text, used in zip(texts, self.used, strict=True) if used}
        names = tuple(name for name in dict.fromkeys([NOT_RECORDED, OTHER, *shown]) if name in present)
        return names, splits.codes(texts, names)

    def _held_out(self, test: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The training and validation scans that go with a test set."""
        free = self.used & ~np.isin(self.subject, self.subject[test])
        if lost := int((self.used & ~free & ~test).sum()):
            self.notes.append(f"Scans left out, since their subject is in the test set: {lost}.")
        validation = splits.held_out(free, self.subject, cell, _VALIDATION_SHARE)
        if not test.any() or not validation.any() or len(set(self.y[free & ~validation])) < 2:
            raise InputError(f"{self.used.sum()} usable scans are too few to train on two classes and hold some out")
        return free & ~validation, validation

    def _fold(self, cell: np.ndarray) -> np.ndarray:
        self.notes.append(f"The test set is fold {self.options.test_fold} of the subjects.")
        return splits.in_fold(self.used, self.subject, cell, self.options.test_fold, self.options.test_environment)

    def _shifted(self) -> tuple[tuple[str, ...], tuple[str, ...], list[Samples]]:
        names, group = self.groups("shift", self.options.test_environment)
        if self.options.test_fold:
            test = self._fold(self.y * len(names) + group)
        elif len(names) < 2:
            raise InputError(f"option shift: every scan falls in one group of {self.options.shift}; choose another")
        elif (chosen := self.options.test_environment or names[-1]) not in names:
            raise unknown("test_environment", chosen, names)
        else:
            test = self.used & (group == names.index(chosen))
            self.notes.append(f"The test set is {self.options.shift}: {chosen}. Splits are by subject.")
        if self.options.environments:
            names, group = self.groups("environments")
        train, validation = self._held_out(test, self.y * len(names) + group)
        trained = sorted(set(group[train].tolist()))
        environment = np.where(test, -1, splits.codes(group.tolist(), trained))
        contexts, context = self.groups("context") if self.options.context else ((), group)
        keys, labels, environments = map(torch.from_numpy, (np.arange(len(test)), self.y, environment))
        recorded = torch.from_numpy(context) if contexts else None
        rows = Samples(keys * len(scanners.NAMES), labels, environments, keys, torch.ones(len(keys)), recorded)
        masks = train, validation & (environment >= 0), test
        parts = [replace(rows, store=self.store)[splits.shuffled(mask)] for mask in masks]
        return contexts, tuple(names[index] for index in trained), parts

    def _on_added_scanners(self, priors: Priors, count: int, seed: int) -> list[Samples]:
        by_fold = bool(self.options.test_fold)
        held = self._fold(self.y) if by_fold else splits.held_out(self.used, self.subject, self.y, _TEST_SHARE)
        train, validation, test = (splits.shuffled(mask) for mask in (*self._held_out(held, self.y), held))
        self.notes.append("A synthetic scanner effect was added to these real scans. Splits are by subject.")

        def keys(scans: Tensor, scanner: Tensor, _: torch.Generator) -> Tensor:
            return scans * len(scanners.NAMES) + scanner

        sampler = Sampler(torch.from_numpy(self.y), keys, self.classes, count, priors, self.store)
        generator = torch.Generator().manual_seed(seed)
        return [sampler.train(train, generator), sampler.validation(validation, generator), sampler.test(test)]

    def _attributes(self, trained: np.ndarray) -> tuple[tuple[str, ...], Tensor]:
        """d_s. The label is never among them, and a missing value takes the training median."""
        train = np.isin(np.arange(len(self.y)), trained)
        found = {
            name: binning.as_numbers(self.cohort.values(name)) for name in columns.ATTRIBUTES if name != self.label
        }
        found = {name: values for name, values in found.items() if not np.isnan(values[train]).all()}
        if not found:
            return (), torch.empty(0)
        return tuple(found), torch.from_numpy(splits.impute_median(np.stack(list(found.values()), 1), train)).float()
