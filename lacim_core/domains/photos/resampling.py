"""Environments made by choosing among pictures whose context is fixed, as the paper does with NICO."""

import numpy as np

from lacim_core.data.priors import Priors
from lacim_core.errors import InputError


def usual_first(y: np.ndarray, context: np.ndarray, contexts: int) -> np.ndarray:
    """An order of the contexts in which class c's usual one, at place c, is as common for it as can be."""
    from scipy.optimize import linear_sum_assignment

    counts = np.zeros((contexts, contexts))
    np.add.at(counts, (y % contexts, context), 1)
    return linear_sum_assignment(counts + 1e-6 * np.eye(contexts), maximize=True)[1]


def deal(y: np.ndarray, usual: np.ndarray, priors: Priors, rng: np.random.Generator) -> np.ndarray:
    """Each row's environment, or -1 if it is left over. Every class fills as much as its rarer kind allows."""
    asked, environment = np.array(priors.sizes(len(y)), float), np.full(len(y), -1)
    for label in np.unique(y):
        rates, sizes = priors.agreement[:, label], asked * (y == label).mean()
        pools = [rng.permutation(np.flatnonzero((y == label) & (usual == kind))) for kind in (True, False)]
        wanted = [sizes * rates, sizes * (1 - rates)]
        # A class that has pictures of only one kind cannot follow a prior, and is dealt out as it is.
        if not all(map(len, pools)):
            pools, wanted = [np.concatenate(pools)], [sizes]
        fit = min(1.0, *(len(pool) / max(counts.sum(), 1e-9) for pool, counts in zip(pools, wanted, strict=True)))
        for pool, counts in zip(pools, wanted, strict=True):
            for index, rows in enumerate(np.split(pool, (counts * fit).cumsum().round().astype(int))[:-1]):
                environment[rows] = index
    if len(np.unique(environment[environment >= 0])) < len(asked):
        raise InputError("option agreement: there are too few pictures to fill every environment; ask for fewer")
    return environment


def weights(y: np.ndarray, usual: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """How much each held-out row counts, for class c to have its usual context at the rate `agreement[c]`."""
    cell, rate = 2 * y + usual, np.where(usual, agreement[y], 1 - agreement[y])
    return np.maximum(rate, 1e-6) * np.bincount(y)[y] / np.bincount(cell)[cell]
