"""Splits of the user's data. They keep each subject whole, and never depend on a run's seed."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from lacim_core.config.options import option
from lacim_core.errors import InputError


def codes(values: Sequence[Hashable], names: Sequence[Hashable] | None = None) -> np.ndarray:
    """Each value's place in `names`, which by default are the values in order of appearance. -1 if it has none."""
    place = {name: index for index, name in enumerate(dict.fromkeys(values) if names is None else names)}
    return np.array([place.get(value, -1) for value in values], dtype=np.int64)


def linked(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One code for rows that share either code, directly or through other rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = int(first.max() + second.max()) + 2
    graph = coo_array((np.ones(len(first)), (first, second + first.max() + 1)), (size, size))
    return connected_components(graph, directed=False)[1][first].astype(np.int64)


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


def fold_option() -> str:
    help = "Such as 2/5: hold out the second of five folds of the subjects, and train on every environment."
    return option("", "Test fold", help, kind=str, pattern=r"([1-9]\d?/[1-9]\d?)?")


def in_fold(
    among: np.ndarray, subject: np.ndarray, cell: np.ndarray, test_fold: str, test_environment: str
) -> np.ndarray:
    """A mask of one fold, written "2/5", of the rows in the mask `among`. A cell's subjects are dealt in turn."""
    fold, folds = map(int, test_fold.split("/"))
    if not fold <= folds or folds < 2:
        raise InputError(f"option test_fold: there is no fold {fold} of {folds}")
    if test_environment:
        raise InputError("option test_fold: give it or test_environment, not both")
    subjects, first = np.unique(subject[among], return_index=True)
    order = np.lexsort((np.random.default_rng(0).random(len(subjects)), cell[among][first]))
    return among & np.isin(subject, subjects[order][fold - 1 :: folds])


def impute_median(values: np.ndarray, train: np.ndarray) -> np.ndarray:
    """(N, A) attributes with each gap filled by the median of the training rows, so that no row is dropped."""
    known = [column[train & ~np.isnan(column)] for column in values.T]
    return np.where(np.isnan(values), [np.median(column) if len(column) else 0.0 for column in known], values)


def shuffled(mask: np.ndarray) -> Tensor:
    """The rows in a fixed random order, so that the first few of a split are a fair sample of it."""
    return torch.from_numpy(np.random.default_rng(0).permutation(np.flatnonzero(mask)))
