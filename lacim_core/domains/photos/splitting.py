"""Divide the user's pictures into training environments, a validation set and a test set."""

from dataclasses import replace

import numpy as np
import torch

from lacim_core.data import splits
from lacim_core.data.arrays import MAX_CLASSES, MAX_ENVIRONMENTS
from lacim_core.data.building import NO_GROUPS, Builder, Groups
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import Priors, flip_labels, usual_context
from lacim_core.data.samples import NOT_RECORDED
from lacim_core.domains.photos import copies, corrections, resampling
from lacim_core.domains.photos.library import Library
from lacim_core.domains.photos.options import ImageOptions
from lacim_core.domains.photos.related import Related
from lacim_core.errors import InputError


class PictureBuilder(Builder):
    inventory: Library

    def __init__(self, library: Library, options: ImageOptions) -> None:
        self.inventory, self.options = library, options
        self.notes = [f"Files or rows that were skipped: {len(library.skipped)}."] if library.skipped else []
        self.notes += [f"Pictures excluded by you: {library.excluded}."] if library.excluded else []
        self.notes += [f"The table {name} was ignored: {why}." for name, why in library.ignored.items()]
        self.notes += library.doubts
        self.classes, self.y = grouped("classes", library.column("label"), MAX_CLASSES)
        self.contexts = grouped("contexts", [file.context or NOT_RECORDED for file in library.files], MAX_CLASSES)
        self.subject, self.sources = library.kept_together(self._copies()), library.column("subject")
        self._known = self.subject  # before any related pictures are joined
        if options.related == "together":
            related = Related(library, self.subject, by_likeness=options.near_copies == "together")
            self.subject, self.sources = related.subject, related.sources
            self.notes += related.notes
        self.given = np.array(library.column("split"))
        self.environments, self.environment = grouped("environments", library.column("environment"), MAX_ENVIRONMENTS)
        self.titles = tuple(name or "All" for name in self.environments)
        self.has_contexts = len(self.contexts.names) > 1
        # Contexts that are noted for only some pictures leave the split as it would be with none.
        has_gaps = NOT_RECORDED in self.contexts.names
        self.by_context = self.has_contexts and (options.stratify == "contexts" or not has_gaps)
        plain = len(self.environments) == 1 and "test" not in self.given
        self.sampled = options.sampling == "priors" or (options.sampling == "auto" and plain and self.by_context)
        if self.sampled and not self.has_contexts:
            raise InputError("option sampling: priors need each picture's context, and none is recorded")

    def dataset(self, seed: int) -> Dataset:
        if len(self.classes) < 2:
            raise InputError(f"it has one class, {self.classes[0]}, and training needs two")
        splitter = self._splitter()
        train, validation, test = self._split(splitter)
        priors = Priors.of(self.options, len(self.classes)) if self.sampled else None
        if priors:
            names, (environment, weight) = priors.names, self._draw(priors, train, validation, test, seed)
            stand_in, ds = priors.attributes(self.classes)
            train &= environment >= 0
        else:
            names, environment, validation = splitter.trained_environments(
                self.titles, self.environment, train, validation
            )
            weight, stand_in, ds = np.ones(len(self.y)), names, np.eye(len(names))
        if not validation.any() or len(set(self.y[train])) < 2:
            raise self._too_few("too few pictures are left for training: it needs two classes with a few pictures each")
        if absent := [name for label, name in enumerate(self.classes) if label not in self.y[train]]:
            self.notes.append(f"No training picture has the class {', '.join(absent[:10])}.")
        contexts = self.contexts if self.has_contexts else NO_GROUPS
        rows = self.rows(np.where(test, -1, environment), contexts)
        rows = replace(rows, weight=torch.from_numpy(weight).float(), ds=torch.from_numpy(ds[environment]).float())
        parts = [rows[splits.shuffled(mask)] for mask in (train, validation, test)]
        dataset = self.assembled(parts, names, contexts.names, stand_in, priors)
        return replace(dataset, spare_validation=not priors and "validation" not in self.given[validation])

    def as_test(self) -> Dataset:
        named = np.array([name.casefold() == "test" for name in self.environments])[self.environment]
        test = self.marked_or_all(self.given == "test" if "test" in self.given else named, "pictures")
        contexts = self.contexts if self.contexts.names != (NOT_RECORDED,) else NO_GROUPS
        rows = replace(self.rows(np.full(len(test), -1), contexts), ds=torch.eye(len(self.titles))[self.environment])
        return self.assembled([rows[splits.shuffled(test)]], (), contexts.names, self.titles)

    def _copies(self) -> np.ndarray:
        """One code for each picture and its copies."""
        files, exact = self.inventory.files, self.inventory.copies
        first = np.unique(exact, return_index=True)[1][exact]
        if len(differing := np.flatnonzero(self.y != self.y[first])):
            one, other = files[first[differing[0]]], files[differing[0]]
            self.notes.append(
                f"Identical pictures have different labels, such as {one.name} ({one.label}) and {other.name} "
                f"({other.label}): {np.isin(exact, exact[differing]).sum():,} in all. Correct or exclude them."
            )
        if self.options.near_copies == "apart":
            return exact
        groups, alike = copies.near_groups(self.inventory.sketches, exact, self.inventory.column("label"))
        if alike:
            self.notes.append(
                "Most pictures of a class are nearly the same, so its near copies could not be kept in one split."
            )
        return groups

    def _splitter(self) -> splits.Splitter:
        """Pictures that the user has added are never held out."""
        lots = self._lots() if self.options.splitting == "stable" else None
        own = np.array(self.inventory.column("row")) != corrections.ADDED
        return splits.Splitter("Pictures", self.subject, self.notes, self.given, own, self.sampled, lots, self._units())

    def _split(self, splitter: splits.Splitter) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Masks of the training, validation and test pictures."""
        cell = self.y * len(self.contexts.names) + self.contexts.codes if self.by_context else self.y
        names, options = self.environments, self.options
        # Random draws go through the environments in the order in which they appear.
        order = splits.codes(self.environment.tolist())
        in_order = tuple(dict.fromkeys(self.inventory.column("environment")))
        places = splits.Environments(in_order, order, "" if self.sampled or len(names) < 2 else self._usual_test())
        lots, added = splitter.lots, ~splitter.used
        is_exact = lots is None or options.test_fold
        test = splitter.test(places, cell if is_exact else self.y, options.test_environment, options.test_fold)
        self._check_parted(test)
        train, validation = splitter.rest(test, cell * len(names) + order if lots is None else self.y, order)
        train |= added & ~np.isin(self.subject, self.subject[test | validation])
        if not test.any() or not train.any():
            raise self._too_few("it has too few pictures to hold some out for a test and train on the rest")
        return train, validation, test

    def _usual_test(self) -> str:
        """The environment named test, or else the last that has every class and leaves every class to train on."""
        names = self.environments
        if named := [name for name in names if name.casefold() == "test"]:
            return named[0]
        for code in reversed(range(len(names))) if self.options.splitting == "stable" else ():
            inside = self.environment == code
            if len(set(self.y[inside])) == len(set(self.y[~inside])) == len(self.classes):
                return names[code]
        return names[-1]

    def _lots(self) -> np.ndarray:
        """A subject draws by the name of its source, or else by the content of its file. Of related pictures the one
        with the shortest name draws for all, since a copy's name is longer than its original's."""
        files = self.inventory.files
        longest_first = sorted(range(len(files)), key=lambda row: (len(files[row].name), files[row].name), reverse=True)
        drawer = {self.subject[row]: row for row in longest_first}
        rows = (drawer[subject] for subject in self.subject)
        return splits.draw_lots([self.sources[row].encode(errors="replace") or files[row].digest for row in rows])

    def _units(self) -> str:
        if any(self.inventory.column("subject")):
            return "subjects"
        return "pictures" if len(set(self.subject)) == len(self.subject) else "pictures, in their groups"

    def _check_parted(self, test: np.ndarray) -> None:
        """A split that was drawn picture by picture parts nearly every group, and would leave little to train on."""
        lost = ~test & np.isin(self.subject, self.subject[test]) & ~np.isin(self._known, self._known[test])
        if lost.sum() > (~test).sum() / 2:
            row, files = lost.argmax(), self.inventory.files
            other = (test & (self.subject == self.subject[row])).argmax()
            raise InputError(
                f"{lost.sum():,} of its training pictures are related to one in the test set, such as "
                f"{files[row].name} to {files[other].name}, so its scores would be too high. "
                "Hold out whole groups instead (test_fold=1/5), or if they are not related, set related=apart"
            )

    def _too_few(self, otherwise: str) -> InputError:
        """With the true cause, where there are pictures enough."""
        count, different, groups = len(self.y), len(set(self.inventory.copies)), len(set(self.subject))
        if different <= count / 2:
            first = self.inventory.files[0].name
            same = "all identical" if different == 1 else f"identical copies of only {different:,} different ones"
            return InputError(f"its {count:,} pictures are {same}, once they are read: look at {first}")
        if groups <= count / 2:
            remedy = "" if groups == len(set(self._known)) else ", or if they are not related, set related=apart"
            return InputError(
                f"its {count:,} pictures are too few subjects or groups of related pictures ({groups:,}) to hold some "
                f"out and train on the rest: add pictures of others{remedy}"
            )
        return InputError(otherwise)

    def _draw(
        self, priors: Priors, train: np.ndarray, validation: np.ndarray, test: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each picture's environment and weight. It also puts the contexts in order, and adds the label noise."""
        names, context = self.contexts
        order = resampling.usual_first(self.y[train], context[train], len(names))
        self.contexts = Groups(tuple(names[k] for k in order), np.argsort(order)[context])
        usual, rng = self.contexts.codes == usual_context(self.y, len(names)), np.random.default_rng(seed)
        environment, weight = np.full(len(usual), -1), np.ones(len(usual))
        environment[train] = resampling.deal(self.y[train], usual[train], priors, rng)
        environment[validation] = rng.permutation(int(validation.sum())) % len(priors.size)
        for index, agreement in ((-1, priors.test_agreement), *enumerate(priors.agreement)):
            if (rows := (test | validation) & (environment == index)).any():
                weight[rows] = resampling.weights(self.y[rows], usual[rows], agreement)
        for index, noise in enumerate(priors.label_noise):
            rows, generator = train & (environment == index), torch.Generator().manual_seed(seed)
            self.y[rows] = flip_labels(torch.from_numpy(self.y[rows]), noise, len(self.classes), generator).numpy()
        self.notes.append(f"The priors use {(environment[train] >= 0).sum():,} of {train.sum():,} training pictures.")
        return environment, weight


def grouped(kind: str, values: list[str], most: int) -> Groups:
    if len(names := tuple(sorted(set(values)))) > most:
        raise InputError(f"it has {len(names):,} {kind}, and the limit is {most:,}: check its layout")
    return Groups(names, splits.codes(values, names))
