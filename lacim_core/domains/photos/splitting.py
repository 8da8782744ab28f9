"""Divide the user's pictures into training environments, a validation set and a test set."""

from dataclasses import replace

import numpy as np
import torch

from lacim_core.data import splits
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import Priors, flip_labels, usual_context
from lacim_core.data.samples import NOT_RECORDED, DataSpec, Samples
from lacim_core.domains.photos import copies, corrections, resampling
from lacim_core.domains.photos.library import Library
from lacim_core.domains.photos.options import ImageOptions
from lacim_core.domains.photos.related import Related
from lacim_core.errors import InputError

MAX_CLASSES = 1000
MAX_GROUPS = 64  # environments, and contexts


class Builder:
    """Every array has an entry for each readable picture."""

    def __init__(self, library: Library, options: ImageOptions) -> None:
        self.library, self.options, items = library, options, library.items
        self.notes = [f"Files or rows that were skipped: {len(library.skipped)}."] if library.skipped else []
        self.notes += [f"Pictures excluded by you: {library.excluded}."] if library.excluded else []
        self.notes += [f"The table {name} was ignored: {why}." for name, why in library.listing.ignored.items()]
        self.notes += library.doubts
        self.classes = few_names("classes", [item.label for item in items], MAX_CLASSES)
        self.y = splits.codes([item.label for item in items], self.classes)
        contexts = [item.context or NOT_RECORDED for item in items]
        self.contexts = few_names("contexts", contexts, MAX_CLASSES)
        self.context = splits.codes(contexts, self.contexts)
        subjects = [item.subject or index for index, item in enumerate(items)]
        self.subject = splits.linked(splits.codes(subjects), self._copies())
        self.sources = [item.subject for item in items]
        self._known = self.subject  # before any related pictures are joined
        if options.related == "together":
            related = Related(library, self.subject, by_likeness=options.near_copies == "together")
            self.subject, self.sources = related.subject, related.sources
            self.notes += related.notes
        self.given = np.array([item.split for item in items])
        self.environments = few_names("environments", places := [item.environment for item in items], MAX_GROUPS)
        self.environment = splits.codes(places, self.environments)
        # Contexts that are noted for only some pictures leave the split as it would be with none.
        self.by_context = len(self.contexts) > 1 and (options.stratify == "contexts" or NOT_RECORDED not in contexts)
        plain = len(self.environments) == 1 and "test" not in self.given
        self.sampled = options.sampling == "priors" or (options.sampling == "auto" and plain and self.by_context)
        if self.sampled and len(self.contexts) < 2:
            raise InputError("option sampling: priors need each picture's context, and none is recorded")

    def dataset(self, seed: int) -> Dataset:
        if len(self.classes) < 2:
            raise InputError(f"it has one class, {self.classes[0]}, and training needs two")
        train, validation, test = self._split()
        priors, weight, y = None, np.ones(len(self.y)), self.y.copy()
        if self.sampled:
            priors = Priors.of(self.options, len(self.classes))
            environment, names = self._draw(priors, train, validation, test, weight, seed), priors.names
            train &= environment >= 0
            for index, noise in enumerate(priors.label_noise):
                rows, generator = train & (environment == index), torch.Generator().manual_seed(seed)
                y[rows] = flip_labels(torch.from_numpy(y[rows]), noise, len(self.classes), generator).numpy()
        else:
            titles = [name or "All" for name in self.environments]
            names, environment = splits.trained_environments(titles, self.environment, train)
            validation &= environment >= 0
        if not validation.any() or len(set(y[train])) < 2:
            raise self._too_few("too few pictures are left for training: it needs two classes with a few pictures each")
        if absent := [name for label, name in enumerate(self.classes) if label not in y[train]]:
            self.notes.append(f"No training picture has the class {', '.join(absent[:10])}.")
        attributes, ds = self._attributes(priors, names, environment, train)
        means = tuple(tuple(ds[train & (environment == index)].mean(0).tolist()) for index in range(len(names)))
        shape, contexts = (3, self.library.side, self.library.side), self.contexts if len(self.contexts) > 1 else ()
        columns = np.arange(len(y)), y, np.where(test, -1, environment), self.subject, weight.astype(np.float32)
        x, labels, environments, subjects, weights = map(torch.from_numpy, columns)
        context = torch.from_numpy(self.context) if contexts else None
        rows_of = Samples(x, labels, environments, subjects, weights, context, torch.from_numpy(ds).float())
        inventory = self.library.inventory()
        everything = replace(rows_of, store=inventory.store)
        spec = DataSpec(shape, self.classes, contexts, names, attributes, means)
        parts = (everything[splits.shuffled(rows)] for rows in (train, validation, test))
        spare = not self.sampled and "validation" not in self.given[validation]
        return Dataset(
            spec, *parts, priors=priors, notes=tuple(self.notes), inventory=inventory, spare_validation=spare
        )

    def as_test(self) -> Dataset:
        """Every picture, or only the test set if it marks one."""
        named = np.array([name.casefold() == "test" for name in self.environments])[self.environment]
        test = splits.marked_or_all(self.given == "test" if "test" in self.given else named, "pictures", self.notes)
        names = tuple(name or "All" for name in self.environments)
        attributes, ds = self._attributes(None, names, self.environment, test)
        nowhere = np.full(len(test), -1)
        x, y, environment, subject = map(torch.from_numpy, (np.arange(len(test)), self.y, nowhere, self.subject))
        contexts = self.contexts if self.contexts != (NOT_RECORDED,) else ()
        context, inventory = torch.from_numpy(self.context) if contexts else None, self.library.inventory()
        values = torch.from_numpy(ds).float()
        rows = Samples(x, y, environment, subject, torch.ones(len(x)), context, values, store=inventory.store)
        spec = DataSpec(inventory.store.shape, self.classes, contexts, (), attributes, ())
        return Dataset.of_test(spec, rows[splits.shuffled(test)], tuple(self.notes), inventory)

    def _copies(self) -> np.ndarray:
        """One code for each picture and its copies."""
        items, exact = self.library.items, splits.codes(self.library.digests)
        first = np.unique(exact, return_index=True)[1][exact]
        if len(differing := np.flatnonzero(self.y != self.y[first])):
            one, other = items[first[differing[0]]], items[differing[0]]
            self.notes.append(
                f"Identical pictures have different labels, such as {one.name} ({one.label}) and {other.name} "
                f"({other.label}): {np.isin(exact, exact[differing]).sum():,} in all. Correct or exclude them."
            )
        if self.options.near_copies == "apart":
            return exact
        groups, alike = copies.near_groups(self.library.sketches, exact, [item.label for item in items])
        if alike:
            self.notes.append(
                "Most pictures of a class are nearly the same, so its near copies could not be kept in one split."
            )
        return groups

    def _split(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Masks of the training, validation and test pictures."""
        cell = self.y * len(self.contexts) + self.context if self.by_context else self.y
        names, options = self.environments, self.options
        # Random draws go through the environments in the order in which they appear.
        order = splits.codes(self.environment.tolist())
        places = splits.Environments(
            tuple(names[code] for code in dict.fromkeys(self.environment.tolist())),
            order,
            "" if self.sampled or len(names) < 2 else self._usual_test(),
        )
        lots = self._lots() if options.splitting == "stable" else None
        added = np.array([item.row == corrections.ADDED for item in self.library.items])
        splitter = splits.Splitter(
            "Pictures",
            self.subject,
            self.notes,
            self.given,
            ~added,
            by_priors=self.sampled,
            lots=lots,
            units=self._units(),
        )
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
        items, contents = self.library.items, self.library.summaries["content"].tolist()
        longest_first = sorted(range(len(items)), key=lambda row: (len(items[row].name), items[row].name), reverse=True)
        drawer = {self.subject[row]: row for row in longest_first}
        rows = (drawer[subject] for subject in self.subject)
        return splits.draw_lots([self.sources[row].encode(errors="replace") or contents[row] for row in rows])

    def _units(self) -> str:
        if any(item.subject for item in self.library.items):
            return "subjects"
        return "pictures" if len(set(self.subject)) == len(self.subject) else "pictures, in their groups"

    def _check_parted(self, test: np.ndarray) -> None:
        """A split that was drawn picture by picture parts nearly every group, and would leave little to train on."""
        lost = ~test & np.isin(self.subject, self.subject[test]) & ~np.isin(self._known, self._known[test])
        if lost.sum() > (~test).sum() / 2:
            row = lost.argmax()
            other = (test & (self.subject == self.subject[row])).argmax()
            raise InputError(
                f"{lost.sum():,} of its training pictures are related to one in the test set, such as "
                f"{self.library.items[row].name} to {self.library.items[other].name}, so its scores would be too high. "
                "Hold out whole groups instead (test_fold=1/5), or if they are not related, set related=apart"
            )

    def _too_few(self, otherwise: str) -> InputError:
        """With the true cause, where there are pictures enough."""
        count, different, groups = len(self.y), len(set(self.library.digests)), len(set(self.subject))
        if different <= count / 2:
            first = self.library.items[0].name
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
        self, priors: Priors, train: np.ndarray, validation: np.ndarray, test: np.ndarray, weight: np.ndarray, seed: int
    ) -> np.ndarray:
        """Each picture's environment. It also fills in the weights of those that are held out."""
        order = resampling.usual_first(self.y[train], self.context[train], len(self.contexts))
        self.contexts, self.context = tuple(self.contexts[k] for k in order), np.argsort(order)[self.context]
        usual, rng = self.context == usual_context(self.y, len(self.contexts)), np.random.default_rng(seed)
        environment = np.full(len(usual), -1)
        environment[train] = resampling.deal(self.y[train], usual[train], priors, rng)
        environment[validation] = rng.permutation(int(validation.sum())) % len(priors.size)
        for index, agreement in ((-1, priors.test_agreement), *enumerate(priors.agreement)):
            if (rows := (test | validation) & (environment == index)).any():
                weight[rows] = resampling.weights(self.y[rows], usual[rows], agreement)
        self.notes.append(f"The priors use {(environment[train] >= 0).sum():,} of {train.sum():,} training pictures.")
        return environment

    def _attributes(
        self, priors: Priors | None, environments: tuple[str, ...], environment: np.ndarray, train: np.ndarray
    ) -> tuple[tuple[str, ...], np.ndarray]:
        """d_s: the manifest's columns, or else the agreement, or else just which environment it is."""
        if names := self.library.listing.attributes:
            return names, splits.impute_median(np.array([item.ds for item in self.library.items]), train)
        names, table = priors.attributes(self.classes) if priors else (environments, np.eye(len(environments)))
        return names, table[environment]


def few_names(kind: str, values: list[str], most: int) -> tuple[str, ...]:
    if len(names := tuple(sorted(set(values)))) > most:
        raise InputError(f"it has {len(names):,} {kind}, and the limit is {most:,}: check its layout")
    return names
