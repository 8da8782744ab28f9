"""Divide a cohort into classes, training environments, a validation set and a test set."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lacim_core.data import splits
from lacim_core.data.dataset import Dataset
from lacim_core.data.inventory import File, Inventory
from lacim_core.data.priors import MAX_ENVIRONMENTS, Priors, Sampler
from lacim_core.data.reading import listed_codes
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.data.store import Store
from lacim_core.domains.brains.brains import scanned
from lacim_core.domains.brains.cohort import acquisition, binning, columns, own_split
from lacim_core.domains.brains.cohort.columns import Value
from lacim_core.domains.brains.cohort.options import AUTO, MriOptions
from lacim_core.domains.brains.cohort.study import Study
from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.synthetic import scanners
from lacim_core.errors import InputError
from lacim_core.readers.listing import LEFT_OUT
from lacim_core.readers.tables import key

MAX_CLASSES = 20
NOT_RECORDED, OTHER, EXCLUDED = "not recorded", "other", "excluded by you"
# Scans that wait for the user's word, by the option that gives it.
WAITING = {
    "doubtful_sides": "its left and right are in doubt (once you have checked them, set doubtful_sides=keep)",
    "doubtful_t1": "nothing says that it is a T1 (if you know that it is, set doubtful_t1=keep)",
}
_TEST_SHARE = 0.3  # where scanners are added

Groups = tuple[tuple[str, ...], np.ndarray]  # their names, and each scan's


def scan_of(keys: Tensor) -> Tensor:
    return keys // len(scanners.NAMES)


def _keys(scans: Tensor, scanner: Tensor, _: torch.Generator) -> Tensor:
    return scans * len(scanners.NAMES) + scanner


class Scans(Store):
    def __init__(self, study: Study, side: int, effect: str) -> None:
        def read(number: int) -> np.ndarray:
            index, scanner = divmod(number, len(scanners.NAMES))
            return scanned(torch.from_numpy(template.at_side(study.scan(index).values / 255, side)), scanner, effect)

        super().__init__((1, side, side, side), read)
        self.study = study


class Builder:
    """Every array has an entry for each scan of the study."""

    def __init__(self, study: Study, options: MriOptions) -> None:
        self.study, self.cohort, self.options = study, study.cohort, options
        self.label = self.cohort.resolve(self.options.label, "label")
        self.classes, self.y = self._labels()
        codes = [fit.code for fit in study.fits]
        self.subject = splits.linked(splits.codes([scan.subject for scan in self.cohort.scans]), splits.codes(codes))
        flagged = np.array([bool(fit.flags) for fit in study.fits]) & (self.options.flagged == "leave-out")
        self.notes: list[str] = []
        self.given = np.array(self._given_splits(self.notes))
        doubts = {
            "doubtful_sides": [fit.sides_in_doubt for fit in study.fits],
            "doubtful_t1": [not (scan.is_t1 or scan.listed) for scan in self.cohort.scans],
        }
        self.waiting = {name: np.array(own) & (getattr(options, name) == "leave-out") for name, own in doubts.items()}
        self.unlabelled = f"with no {self.label} at their visit"
        self.dropped = dropped = {
            **{f"since {WAITING[name]}": rows for name, rows in self.waiting.items()},
            self.unlabelled: self.y < 0,
            "flagged in registration": flagged,
            EXCLUDED: np.isin(codes, list(listed_codes(self.options.exclude))) | (self.given == LEFT_OUT),
        }
        self.used = ~np.any(list(dropped.values()), 0)
        self.notes += [f"Scans left out, {why}: {rows.sum()}." for why, rows in dropped.items() if rows.any()]
        if self.label == "diagnosis" and key(self.cohort.roles.get("diagnosis", "")) in columns.OF_CDR:
            self.notes.append("CDR 0, 0.5 and 1 or more stand in for NC, MCI and AD.")
        if self.cohort.absent:
            self.notes.append(f"Files that are in iCloud, or not yet downloaded: {self.cohort.absent:,}.")
        if self.cohort.ignored:  # Their names may hold an id.
            self.notes.append(f"Tables that were ignored: {len(self.cohort.ignored)}.")
        validated = np.isin(self.subject, self.subject[self.given == "validation"]) & (self.given != "test")
        given = np.where(validated, "validation", self.given)
        self.splitter = splits.Splitter("Scans", self.subject, self.notes, given, self.used, options.adds_scanners)
        self.store = Scans(study, int(options.grid), options.effect)

    def inventory(self) -> Inventory:
        known = {name: binning.as_numbers(self.cohort.values(name)) for name in columns.ATTRIBUTES}
        files = [
            File(scan.name, fit.digest, self.classes[y] if y >= 0 else "", fit.code, attributes, quality=fit.quality)
            for row, (scan, fit, y) in enumerate(zip(self.cohort.scans, self.study.fits, self.y, strict=True))
            for attributes in [{name: float(own[row]) for name, own in known.items() if not np.isnan(own[row])}]
        ]
        return Inventory(files, self.store, len(scanners.NAMES))

    def _given_splits(self, notes: list[str]) -> list[str]:
        if any(table.is_description for table in self.cohort.tables):
            return own_split.of_description(self.cohort)
        if self.options.own_split == "ignore":
            return [""] * len(self.y)
        return own_split.of_cohort(self.cohort, self.label, notes)

    def dataset(self, seed: int) -> Dataset:
        try:
            return self._dataset(seed)
        except InputError as error:
            waiting = [f"{rows.sum():,}, since {WAITING[name]}" for name, rows in self.waiting.items() if rows.any()]
            if not waiting:
                raise
            raise InputError(f"{error}. Scans that wait for your word: {'; '.join(waiting)}") from error

    def _dataset(self, seed: int) -> Dataset:
        if len(set(self.y[self.used])) < 2:
            raise InputError(f"option label: the usable scans have fewer than two values of {self.label}")
        contexts: tuple[str, ...]
        priors = None
        if self.options.adds_scanners:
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
        spec = DataSpec(self.store.shape, self.classes, contexts, names, attributes, parts[0].environment_means())
        return Dataset(spec, *parts, priors=priors, notes=tuple(self.notes), inventory=self.inventory())

    def as_test(self) -> Dataset:
        """Every usable scan, or only the test set if it marks one."""
        if not self.used.any():
            raise InputError(f"none of its scans can be scored. {' '.join(self.notes)}")
        test = self.used & splits.marked_or_all(self.used & (self.given == "test"), "usable scans", self.notes)
        scans, y = splits.shuffled(test), torch.from_numpy(self.y)
        contexts: tuple[str, ...]
        if self.options.adds_scanners:
            contexts = scanners.NAMES[: min(len(self.classes), 3)]
            priors = Priors.of(self.options, len(self.classes))
            rows = Sampler(y, _keys, self.classes, len(contexts), priors, self.store).test(scans)
        else:
            contexts, context = self._contexts() or ((), self.y)
            recorded, nowhere = torch.from_numpy(context)[scans] if contexts else None, torch.full_like(scans, -1)
            rows = Samples(scans * len(scanners.NAMES), y[scans], nowhere, scans, torch.ones(len(scans)), recorded)
        attributes, ds = self._attributes(scans.numpy())
        own, subject = scan_of(rows.x), torch.from_numpy(self.subject)
        rows = replace(rows, ds=ds[own] if attributes else None, subject=subject[own], store=self.store)
        spec = DataSpec(self.store.shape, self.classes, contexts, (), attributes, ())
        return Dataset.of_test(spec, rows, tuple(self.notes), self.inventory())

    def _labels(self) -> tuple[tuple[str, ...], np.ndarray]:
        values = self.cohort.values(self.label, at_visit=True)
        if self.options.label_cuts and any(isinstance(value, str) for value in values):
            raise InputError(f"option label_cuts: {self.label} is not a column of numbers")
        if self.options.label_cuts or binning.is_measured(values):
            cuts = [float(cut) for cut in self.options.label_cuts.split(",") if cut] or binning.quantiles(values, 2)
            names, y = binning.by_cuts(values, cuts, self.label)
            if self.options.label_cuts and (empty := [name for at, name in enumerate(names) if at not in y]):
                raise InputError(f"option label_cuts: no scan has {empty[0]}; choose cuts within the values")
            return names, y
        names, y = binning.by_value(values)
        if len(names) > MAX_CLASSES:
            raise InputError(f"option label: {self.label} has {len(names)} values, and the limit is {MAX_CLASSES}")
        return names, y

    @cached_property
    def shift(self) -> str:
        """The column that makes the environments, or "" if the cohort has none that could."""
        if self.options.shift != AUTO:
            return self.options.shift
        usual = [name for name in ("age", "site") if name != self.label and self.cohort.has(name)]
        groups = {name: self._grouped(self._of_used(self.cohort.values(name))) for name in usual}
        varied = [name for name in usual if len(set(groups[name][0]) - {NOT_RECORDED}) > 1]
        if named := self.options.test_environment:
            return next((name for name in varied if named in groups[name][0]), varied[-1] if varied else "")
        return next((name for name in varied if self._testable(*groups[name])), varied[0] if varied else "")

    def shift_groups(self, keep: str = "") -> Groups:
        return self._groups("shift", self.shift, keep) if self.shift else (("all",), np.zeros(len(self.y), int))

    def _testable(self, names: tuple[str, ...], group: np.ndarray) -> str:
        """The last group that has every class, and leaves every class to train on."""
        for index, name in reversed(list(enumerate(names))):
            rest = self.used & ~np.isin(self.subject, self.subject[test := self.used & (group == index)])
            if name not in (NOT_RECORDED, OTHER) and not self._lacking(test) and not self._lacking(rest):
                return name
        return ""

    def _lacking(self, rows: np.ndarray) -> list[str]:
        return [self.classes[y] for y in np.setdiff1d(self.y[self.used], self.y[rows])]

    def _contexts(self) -> Groups | None:
        if self.options.context != AUTO:
            return self._groups("context", self.options.context) if self.options.context else None
        facts = self.cohort.scanners
        kinds = {
            name: binning.by_value(self._of_used([own.get(name) for own in facts])) for name in acquisition.HEADINGS
        }
        varied = {name: own for name, own in kinds.items() if len(own[0]) > 1 and not self._is_label(name)}
        told = ([names[group[row]] for names, group in varied.values() if group[row] >= 0] for row in range(len(facts)))
        names, group = self._grouped([", ".join(parts) or None for parts in told])
        if len(set(names) - {NOT_RECORDED}) < 2:
            return None
        self.notes.append(f"The context is the scanner, by the recorded {' and '.join(varied)}.")
        return names, group

    def _is_label(self, fact: str) -> bool:
        return key(self.label) in map(key, (fact, *acquisition.HEADINGS[fact]))

    def _groups(self, option: str, name: str, keep: str = "") -> Groups:
        """The column that an option names, as groups."""
        column = self.cohort.resolve(name, option)
        if column == self.label:
            raise InputError(f"option {option}: {column} is the label too; choose another column")
        values = self._of_used(self.cohort.values(column))
        if binning.is_measured(values):
            self.notes.append(
                "The thirds of {} meet at {:.4g} and {:.4g}.".format(column, *binning.quantiles(values, 3))
            )
        return self._grouped(values, keep)

    def _of_used(self, values: list[Value]) -> list[Value]:
        return [value if used else None for value, used in zip(values, self.used, strict=True)]

    def _grouped(self, values: list[Value], keep: str = "") -> Groups:
        """Rare values share a group, and so do missing ones."""
        names, group = binning.in_thirds(values)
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
        rest = self.used & ~np.isin(self.subject, self.subject[test])
        can_spare = splits.held_out(rest, self.subject, cell, splits.VALIDATION_SHARE).any()
        train, validation = self.splitter.rest(test, cell if can_spare else self.y)
        if len(set(self.y[rest])) < 2 and rest.any() and (gone := self._lacking(rest)):
            raise InputError(
                f"the test set takes every scan of {' and '.join(gone)}, which leaves none to train on: hold out "
                "another group, or a fifth of all subjects (test_fold=1/5)"
            )
        if not test.any() or not validation.any() or len(set(self.y[train])) < 2:
            raise InputError(f"{self.used.sum()} usable scans are too few to train on two classes and hold some out")
        if (lacking := self._lacking(test)) and self.options.test_classes == "all":
            raise InputError(
                f"the test set has no {' and no '.join(lacking)}, so its score would not cover every class: hold out "
                "another group or a fold of all subjects (test_fold=1/5), or accept that with test_classes=any"
            )
        return train, validation

    def _shifted(self) -> tuple[tuple[str, ...], tuple[str, ...], list[Samples]]:
        names, group = self.shift_groups(self.options.test_environment)
        usual = self._testable(names, group) if self.options.shift == AUTO else names[-1]
        if_alone = (
            f"option shift: every scan falls in one group of {self.options.shift}; choose another, or test on a "
            "fifth of all subjects (test_fold=1/5)"
        )
        places = splits.Environments(names, group, usual, f"{self.shift}:", if_alone)
        test = self.splitter.test(places, self.y, self.options.test_environment, self.options.test_fold)
        if self.options.environments:
            names, group = self._groups("environments", self.options.environments)
        train, validation = self._held_out(test, self.y * len(names) + group)
        names, environment = splits.trained_environments(names, group, train)
        environment[test] = -1
        contexts, context = self._contexts() or ((), group)
        keys, labels, environments = map(torch.from_numpy, (np.arange(len(test)), self.y, environment))
        recorded = torch.from_numpy(context) if contexts else None
        rows = Samples(keys * len(scanners.NAMES), labels, environments, keys, torch.ones(len(keys)), recorded)
        masks = train, validation & (environment >= 0), test
        parts = [replace(rows, store=self.store)[splits.shuffled(mask)] for mask in masks]
        return contexts, names, parts

    def _on_added_scanners(self, priors: Priors, count: int, seed: int) -> list[Samples]:
        if fold := self.options.test_fold:
            held = self.splitter.fold(self.y, fold, self.options.test_environment)
        elif self.options.own_split == "use" and "test" in self.given[self.used]:
            held = self.used & (self.given == "test")
        else:
            held = splits.held_out(self.used, self.subject, self.y, _TEST_SHARE)
        train, validation, test = (splits.shuffled(mask) for mask in (*self._held_out(held, self.y), held))
        self.notes.append("A synthetic scanner effect was added to these real scans. Splits are by subject.")
        sampler = Sampler(torch.from_numpy(self.y), _keys, self.classes, count, priors, self.store)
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
