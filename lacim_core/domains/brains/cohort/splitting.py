"""Divide a cohort into classes, training environments, a validation set and a test set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from lacim_core.data import splits
from lacim_core.data.building import NO_GROUPS, Builder, Groups
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import MAX_ENVIRONMENTS, Priors, Sampler
from lacim_core.data.reading import listed_codes
from lacim_core.data.samples import NOT_RECORDED, Samples
from lacim_core.domains.brains.cohort import acquisition, binning, columns, own_split
from lacim_core.domains.brains.cohort.columns import Value
from lacim_core.domains.brains.cohort.options import AUTO, MriOptions
from lacim_core.domains.brains.cohort.study import Study
from lacim_core.domains.brains.synthetic import scanners
from lacim_core.errors import InputError
from lacim_core.readers.listing import LEFT_OUT
from lacim_core.readers.tables import key

MAX_CLASSES = 20
OTHER, EXCLUDED = "other", "excluded by you"
# Scans that wait for the user's word, by the option that gives it.
WAITING = {
    "doubtful_sides": "its left and right are in doubt (once you have checked them, set doubtful_sides=keep)",
    "doubtful_t1": "nothing says that it is a T1 (if you know that it is, set doubtful_t1=keep)",
}
_TEST_SHARE = 0.3  # where scanners are added


class ScanBuilder(Builder):
    def __init__(self, study: Study, options: MriOptions) -> None:
        self.cohort, self.options, self.notes = study.cohort, options, []
        self.label = self.cohort.resolve(options.label, "label")
        self.classes, self.y = self._labels()
        labels = [self.classes[y] if y >= 0 else "" for y in self.y]
        self.inventory = study.with_columns(label=labels, split=self._given_splits())
        self.given = np.array(self.inventory.column("split"))
        self.subject = study.kept_together(splits.codes(study.column("code")))
        doubts = {
            "doubtful_sides": [fit.sides_in_doubt for fit in study.fits],
            "doubtful_t1": [not (scan.is_t1 or scan.listed) for scan in self.cohort.scans],
        }
        self.waiting = {name: np.array(own) & (getattr(options, name) == "leave-out") for name, own in doubts.items()}
        flagged = np.array([bool(fit.flags) for fit in study.fits]) & (options.flagged == "leave-out")
        excluded = np.isin(study.column("code"), list(listed_codes(options.exclude))) | (self.given == LEFT_OUT)
        self.unlabelled = f"no {self.label} at their visit"
        reasons = [
            *(("since ", WAITING[name], rows) for name, rows in self.waiting.items()),
            ("with ", self.unlabelled, self.y < 0),
            ("", "flagged in registration", flagged),
            ("", EXCLUDED, excluded),
        ]
        self.notes += [f"Scans left out, {link}{why}: {rows.sum()}." for link, why, rows in reasons if rows.any()]
        self.dropped = {why: rows for _, why, rows in reasons}
        self.used = ~np.any(list(self.dropped.values()), 0)
        if self.label == "diagnosis" and key(self.cohort.roles.get("diagnosis", "")) in columns.OF_CDR:
            self.notes.append("CDR 0, 0.5 and 1 or more stand in for NC, MCI and AD.")
        if self.cohort.absent:
            self.notes.append(f"Files that are in iCloud, or not yet downloaded: {self.cohort.absent:,}.")
        if study.ignored:  # Their names may hold an id.
            self.notes.append(f"Tables that were ignored: {len(study.ignored)}.")
        validated = np.isin(self.subject, self.subject[self.given == "validation"]) & (self.given != "test")
        given = np.where(validated, "validation", self.given)
        self.splitter = splits.Splitter("Scans", self.subject, self.notes, given, self.used, options.adds_scanners)

    def why_left_out(self, index: int) -> str:
        reasons = [why for why, rows in self.dropped.items() if rows[index]]
        if EXCLUDED in reasons:
            return EXCLUDED
        if self.unlabelled in reasons:
            cell = self.cohort.cell(self.cohort.scans[index], self.label, at_visit=True)
            reasons[reasons.index(self.unlabelled)] += f": {cell.why}"
        return "; ".join(reasons)

    def read_attributes(self) -> None:
        """Add them to the table. It is a step of its own, since a stray cell among them must not hide the labels."""
        found = {name: binning.as_numbers(self.cohort.values(name)).tolist() for name in columns.ATTRIBUTES}
        rows = (zip(found, values, strict=True) for values in zip(*found.values(), strict=True))
        known = [{name: value for name, value in row if not np.isnan(value)} for row in rows]
        self.inventory = self.inventory.with_columns(attributes=known)

    def attributes(self, fitted: np.ndarray) -> tuple[str, ...]:
        """The label is never among them."""
        known = {name for file in compress(self.inventory.files, fitted) for name in file.attributes}
        return tuple(name for name in columns.ATTRIBUTES if name in known and name != self.label)

    def _given_splits(self) -> list[str]:
        if any(table.is_description for table in self.cohort.tables):
            return own_split.of_description(self.cohort)
        if self.options.own_split == "ignore":
            return [""] * len(self.y)
        return own_split.of_cohort(self.cohort, self.label, self.notes)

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
        if not self.options.adds_scanners:
            return self._shifted()
        sampler = self._sampler()
        train, validation, test = map(splits.shuffled, self._split_for_added_scanners())
        self.notes.append("A synthetic scanner effect was added to these real scans. Splits are by subject.")
        parts = sampler.splits(train, validation, test, seed)
        return self._of_parts(parts, sampler.priors.names, scanners.NAMES[: sampler.contexts], sampler.priors)

    def as_test(self) -> Dataset:
        if not self.used.any():
            raise InputError(f"none of its scans can be scored. {' '.join(self.notes)}")
        scans = splits.shuffled(self.used & self.marked_or_all(self.used & (self.given == "test"), "usable scans"))
        if self.options.adds_scanners:
            sampler = self._sampler()
            return self._of_parts([sampler.test(scans)], (), scanners.NAMES[: sampler.contexts])
        contexts = self._contexts()
        rows = self.rows(np.full(len(self.y), -1), contexts)
        return self._of_parts([rows[scans]], (), contexts.names)

    def _of_parts(
        self, parts: Sequence[Samples], names: tuple[str, ...], contexts: tuple[str, ...], priors: Priors | None = None
    ) -> Dataset:
        """With no attributes, the environment itself stands in for them. `names` are the environments'."""
        self.read_attributes()
        if names:
            one_hot = torch.eye(len(names) + 1)[:, :-1]  # The test's row is the last, of zeros.
            parts = [replace(part, ds=one_hot[part.environment]) for part in parts]
        return self.assembled(parts, names, contexts, names, priors)

    def _labels(self) -> tuple[tuple[str, ...], np.ndarray]:
        values = self.cohort.values(self.label, at_visit=True)
        if self.options.label_cuts and any(isinstance(value, str) for value in values):
            raise InputError(f"option label_cuts: {self.label} is not a column of numbers")
        if self.options.label_cuts or binning.is_measured(values):
            cuts = [float(cut) for cut in self.options.label_cuts.split(",") if cut] or binning.quantiles(values, 2)
            names, y = binning.by_cuts(values, cuts, self.label)
            if empty := [name for at, name in enumerate(names) if at not in y]:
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
        varied = [name for name in usual if len(set(groups[name].names) - {NOT_RECORDED}) > 1]
        if named := self.options.test_environment:
            return next((name for name in varied if named in groups[name].names), varied[-1] if varied else "")
        return next((name for name in varied if self._testable(*groups[name])), varied[0] if varied else "")

    def shift_groups(self, keep: str = "") -> Groups:
        return self._groups("shift", self.shift, keep) if self.shift else Groups(("all",), np.zeros(len(self.y), int))

    def _testable(self, names: tuple[str, ...], group: np.ndarray) -> str:
        """The last group that has every class, and leaves every class to train on."""
        for index, name in reversed(list(enumerate(names))):
            rest = self.used & ~np.isin(self.subject, self.subject[test := self.used & (group == index)])
            if name not in (NOT_RECORDED, OTHER) and not self._lacking(test) and not self._lacking(rest):
                return name
        return ""

    def _lacking(self, rows: np.ndarray) -> list[str]:
        return [self.classes[y] for y in np.setdiff1d(self.y[self.used], self.y[rows])]

    def _contexts(self) -> Groups:
        if self.options.context != AUTO:
            return self._groups("context", self.options.context) if self.options.context else NO_GROUPS
        facts = self.cohort.scanners
        kinds = {
            name: binning.by_value(self._of_used([own.get(name) for own in facts])) for name in acquisition.HEADINGS
        }
        varied = {name: own for name, own in kinds.items() if len(own[0]) > 1 and not self._is_label(name)}
        told = ([names[group[row]] for names, group in varied.values() if group[row] >= 0] for row in range(len(facts)))
        contexts = self._grouped([", ".join(parts) or None for parts in told])
        if len(set(contexts.names) - {NOT_RECORDED}) < 2:
            return NO_GROUPS
        self.notes.append(f"The context is the scanner, by the recorded {' and '.join(varied)}.")
        return contexts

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
        return Groups(names, splits.codes(texts, names))

    def _held_out(
        self, test: np.ndarray, cell: np.ndarray, environment: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The training and validation scans that go with a test set."""
        rest = self.used & ~np.isin(self.subject, self.subject[test])
        can_spare = splits.held_out(rest, self.subject, cell, splits.VALIDATION_SHARE).any()
        train, validation = self.splitter.rest(test, cell if can_spare else self.y, environment)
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

    def _shifted(self) -> Dataset:
        names, group = self.shift_groups(self.options.test_environment)
        usual = self._testable(names, group) if self.options.shift == AUTO else names[-1]
        if self.options.shift == AUTO:
            cause = "option test_environment: the scans have no age or site that differs; choose a column with shift"
        else:
            cause = f"option shift: every scan falls in one group of {self.shift}; choose another"
        if_alone = f"{cause}, or test on a fifth of all subjects (test_fold=1/5)"
        places = splits.Environments(names, group, usual, f"{self.shift}:", if_alone)
        test = self.splitter.test(places, self.y, self.options.test_environment, self.options.test_fold)
        if self.options.environments:
            names, group = self._groups("environments", self.options.environments)
        train, validation = self._held_out(test, self.y * len(names) + group, group)
        names, environment, validation = self.splitter.trained_environments(names, group, train, validation)
        environment[test] = -1
        contexts = self._contexts()
        rows = self.rows(environment, contexts)
        parts = [rows[splits.shuffled(mask)] for mask in (train, validation, test)]
        return self._of_parts(parts, names, contexts.names)

    def _sampler(self) -> Sampler:
        """It puts scans on synthetic scanners."""

        def keys(scans: Tensor, scanner: Tensor, _: torch.Generator) -> Tensor:
            return scans * Study.variants + scanner

        count, priors = min(len(self.classes), Study.variants), Priors.of(self.options, len(self.classes))
        return Sampler(torch.from_numpy(self.y), keys, self.classes, count, priors)

    def _split_for_added_scanners(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if fold := self.options.test_fold:
            test = self.splitter.fold(self.y, fold, self.options.test_environment)
        elif self.options.own_split == "use" and "test" in self.given[self.used]:
            test = self.used & (self.given == "test")
        else:
            test = splits.held_out(self.used, self.subject, self.y, _TEST_SHARE)
        return *self._held_out(test, self.y), test
