"""Splits of the user's data. They keep each subject whole, and never depend on a run's seed."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lacim_core.errors import InputError, unknown

TEST_SHARE, VALIDATION_SHARE = 0.2, 0.15
GIVEN_TEST = "The test set is the one that the data gives."
_NOT_TRAINED_ON = "they are for validation and their environment is not trained on"
_ENOUGH = 5  # subjects of a class; a split that has drawn so many is given no more


@dataclass(frozen=True)
class Environments:
    """The groups of rows that a test set may be chosen from."""

    names: tuple[str, ...]
    codes: np.ndarray  # each row's place in `names`
    usual: str = ""  # the one to hold out if the user names none; with "" it is a random fifth
    title: str = "the environment"
    if_alone: str = "option test_environment: the data has no environments to choose from"


@dataclass(frozen=True)
class Splitter:
    """Pictures, scans and arrays are all split here. Each array has an entry for every row, and results are masks.

    `rows` is what they are called in `notes`, which this adds to. `given` names the split that the data gives a row.
    `by_priors` says that the test set will be shifted afterwards. With `lots`, from `draw_lots`, a subject's
    split does not depend on the other subjects. `units` is what the notes call the subjects.
    """

    rows: str
    subject: np.ndarray
    notes: list[str]
    given: np.ndarray
    used: np.ndarray
    by_priors: bool = False
    lots: np.ndarray | None = None
    units: str = "subjects"

    @property
    def _caveat(self) -> str:
        return "" if self.by_priors else ", so it shares any shortcut, which is looked for in other ways"

    def test(self, places: Environments, cell: np.ndarray, named: str = "", fold: str = "") -> np.ndarray:
        """The first that applies: a fold, the `named` environment, the data's own, the usual one, a random fifth.

        A fifth takes its share of each `cell`, and a fold of each cell in each environment.
        """
        if fold:
            return self.fold(cell * len(places.names) + places.codes, fold, named)
        if not named and (test := self.used & (self.given == "test")).any():
            self.notes.append(GIVEN_TEST)
            return test
        if not (chosen := named or places.usual):
            self.notes.append(f"The test set is about a fifth of all {self.units}, drawn at random{self._caveat}.")
            return self._share(self.used, cell, TEST_SHARE, 0)
        if len(places.names) < 2:
            raise InputError(places.if_alone)
        if chosen not in places.names:
            raise unknown("test_environment", chosen, places.names)
        self.notes.append(f"The test set is {places.title} {chosen}.")
        return self.used & (places.codes == places.names.index(chosen))

    def fold(self, cell: np.ndarray, fold: str, named: str = "") -> np.ndarray:
        """One fold, written "2/5". A cell's subjects are dealt in turn."""
        number, folds = map(int, fold.split("/"))
        if not number <= folds or folds < 2:
            raise InputError(f"option test_fold: there is no fold {number} of {folds}")
        if named:
            raise InputError("option test_fold: give it or test_environment, not both")
        self.notes.append(f"The test set is fold {fold} of the {self.units}{self._caveat}.")
        subjects, first = np.unique(self.subject[self.used], return_index=True)
        order = np.lexsort((np.random.default_rng(0).random(len(subjects)), cell[self.used][first]))
        return self.used & np.isin(self.subject, subjects[order][number - 1 :: folds])

    def rest(
        self, test: np.ndarray, cell: np.ndarray, environment: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The training and validation rows that go with a test set.

        The data's own validation rows serve, unless none of them is in an `environment` that is trained on.
        """
        free = self.used & ~np.isin(self.subject, self.subject[test])
        validation = own = free & (self.given == "validation")
        place = np.zeros(len(free), int) if environment is None else environment
        if not np.isin(place[own], place[free & ~own]).any():
            self._say_left_out(own, _NOT_TRAINED_ON)
            validation = self._share(free & ~own, cell, VALIDATION_SHARE, 1)
        train = free & ~own & ~np.isin(self.subject, self.subject[validation])
        self._say_left_out(self.used & ~(train | validation | own | test), "a copy or the same subject is held out")
        return train, validation

    def trained_environments(
        self, names: Sequence[str], environment: np.ndarray, train: np.ndarray, validation: np.ndarray
    ) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
        """Those that have training rows; each row's place among them, or -1; and the validation rows that have one."""
        trained = np.unique(environment[train]).tolist()
        place = codes(environment.tolist(), trained)
        self._say_left_out(validation & (place < 0), _NOT_TRAINED_ON)
        return tuple(names[code] for code in trained), place, validation & (place >= 0)

    def _say_left_out(self, rows: np.ndarray, why: str) -> None:
        if rows.any():
            self.notes.append(f"{self.rows} left out, since {why}: {rows.sum()}.")

    def _share(self, among: np.ndarray, cell: np.ndarray, share: float, draw: int) -> np.ndarray:
        if self.lots is None:
            return held_out(among, self.subject, cell, share)
        return held_out_by_lot(among, self.subject, cell, share, self.lots[:, draw])


def codes(values: Sequence[Hashable], names: Sequence[Hashable] | None = None) -> np.ndarray:
    """Each value's place in `names`, which by default are the values in order of appearance. -1 if it has none."""
    place = {name: index for index, name in enumerate(dict.fromkeys(values) if names is None else names)}
    return np.array([place.get(value, -1) for value in values], dtype=np.int64)


def connected(count: int, pairs: np.ndarray) -> np.ndarray:
    """One code for those of `count` things that the (N, 2) `pairs` join, directly or through others."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def linked(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One code for rows that share either code, directly or through other rows."""
    pairs = np.stack([first, second + first.max() + 1], 1)
    return connected(int(pairs.max()) + 1, pairs)[first]


def held_out(among: np.ndarray, subject: np.ndarray, cell: np.ndarray, share: float) -> np.ndarray:
    """A mask of about `share` of the subjects in each cell of the rows in the mask `among`.

    A subject belongs to the cell of its first row. A cell always keeps one subject, and gives one if it has two.
    """
    subjects, first = np.unique(subject[among], return_index=True)
    cells, rng, chosen = cell[among][first], np.random.default_rng(0), []
    for value in np.unique(cells):
        own = rng.permutation(subjects[cells == value])
        chosen += own[: min(max(round(share * len(own)), 1), len(own) - 1)].tolist()
    return among & np.isin(subject, chosen)


def draw_lots(keys: Sequence[bytes]) -> np.ndarray:
    """(N, 2) numbers in 0-1, for the test and for validation. Each pair follows from its own key alone."""
    digests = b"".join(hashlib.sha256(key).digest()[:8] for key in keys)
    return np.frombuffer(digests, "<u4").reshape(-1, 2) / 2**32


def held_out_by_lot(
    among: np.ndarray, subject: np.ndarray, cell: np.ndarray, share: float, lot: np.ndarray
) -> np.ndarray:
    """As `held_out`, but a subject is taken if its `lot` is under `share`, whatever other subjects come or go.

    Chance can give a small cell under half or over twice its share. Only then are the nearest lots moved across.
    """
    subjects, first = np.unique(subject[among], return_index=True)
    cells, lots, chosen = cell[among][first], lot[among][first], []
    for value in np.unique(cells):
        own = np.flatnonzero(cells == value)
        due, drawn = share * len(own), int((lots[own] < share).sum())
        fewest, most = min(max(int(due / 2), 1), _ENOUGH), min(max(int(2 * due), 1), len(own) - 1)
        chosen += subjects[own[lots[own].argsort(kind="stable")][: min(max(drawn, fewest), most)]].tolist()
    return among & np.isin(subject, chosen)


def impute_median(values: np.ndarray, train: np.ndarray) -> np.ndarray:
    """(N, A) attributes with each gap filled by the median of the training rows, so that no row is dropped."""
    known = [column[train & ~np.isnan(column)] for column in values.T]
    return np.where(np.isnan(values), [np.median(column) if len(column) else 0.0 for column in known], values)


def shuffled(mask: np.ndarray) -> Tensor:
    """The rows in a fixed random order, so that the first few of a split are a fair sample of it."""
    return torch.from_numpy(np.random.default_rng(0).permutation(np.flatnonzero(mask)))
