"""Intervals and tests that several layers share."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from torch import Tensor

SIGNIFICANCE = 0.01
_LEAST_LOG_P = -700.0
_Z = 1.959964


def wilson(share: float, count: float) -> list[float]:
    """The 95% Wilson interval of a share of `count` independent trials."""
    centre = share + _Z**2 / (2 * count)
    half = _Z * math.sqrt(max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2))
    low, high = (edge / (1 + _Z**2 / count) for edge in (centre - half, centre + half))
    return [max(min(low, share), 0.0), min(max(high, share), 1.0)]  # Rounding could leave out a share of 0 or 1.


def scores_by(group: Tensor, hits: Tensor, subject: Tensor, weight: Tensor) -> dict[int, dict[str, Any]]:
    """For each value of (N,) `group`: the weighted share of `hits`, its interval, and the number of subjects."""
    (groups, place), (subjects, who) = group.unique(return_inverse=True), subject.unique(return_inverse=True)
    weight, (pairs, pair) = weight.double(), (place * len(subjects) + who).unique(return_inverse=True)
    total, owner = place.bincount(weight), pairs // len(subjects)
    shares, trials = place.bincount(hits * weight) / total, total**2 / owner.bincount(pair.bincount(weight) ** 2)
    return {
        value: {"accuracy": share, "interval": wilson(share, size), "count": count}
        for value, share, size, count in zip(
            *(column.tolist() for column in (groups, shares, trials, owner.bincount())), strict=True
        )
    }


def mean_score(scores: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The mean `accuracy` of independent scores, with an `interval` from their own (Zou and Donner's MOVER)."""
    shares, low, high = np.array([(own["accuracy"], *own["interval"]) for own in scores]).T
    below, above = (float(np.linalg.norm(end - shares)) / len(shares) for end in (low, high))
    mean = float(shares.mean())
    return {"accuracy": mean, "interval": [mean - below, mean + above]}


def difference_log_p(counts: np.ndarray) -> float:
    """A G-test that P(context | label) is the same in every environment, on (environments, classes, contexts).

    Returns the logarithm of the p-value, since a real shortcut can take the value itself below the smallest float.
    """
    from scipy.special import chdtrc, xlogy

    statistic, freedom = 0.0, 0
    for table in counts.swapaxes(0, 1).astype(float):
        table = table[table.sum(1) > 0][:, table.sum(0) > 0]
        if table.size:
            expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
            statistic += 2 * xlogy(table, table / expected).sum()
            freedom += (table.shape[0] - 1) * (table.shape[1] - 1)
    if not freedom:
        return 0.0
    if (p := chdtrc(freedom, max(statistic, 0))) > 0:
        return math.log(p)
    return (freedom / 2 - 1) * math.log(statistic / 2) - statistic / 2 - math.lgamma(freedom / 2)  # the tail's limit


def agreement_log_p(counts: np.ndarray) -> float:
    """Test that a rule is right equally often in every environment, on (environments, strata, [wrong, right]).

    The Mantel-Haenszel test pools the strata, and holds however small they are. The G-test also sees strata that
    differ in opposite directions, but holds only for well-filled ones. The smaller p-value is doubled.
    """
    from scipy.stats import chi2

    sizes, wrong = counts.sum(2).astype(float), counts[:, :, 0]
    total = sizes.sum(0)
    shares, rate = sizes / total.clip(1), wrong.sum(0) / total.clip(1)
    variance = rate * (1 - rate) * total**2 / (total - 1).clip(1)
    covariance = np.diag(shares @ variance) - (shares * variance) @ shares.T
    excess, freedom = (wrong - sizes * rate).sum(1), np.linalg.matrix_rank(covariance, 1e-6)
    pooled = float(chi2.logsf(excess @ np.linalg.pinv(covariance, 1e-9) @ excess, freedom)) if freedom else 0.0
    filled = ((sizes == 0) | (sizes * np.minimum(rate, 1 - rate) >= 2)).all(0)
    return min(0.0, max(min(pooled, difference_log_p(counts[:, filled])), _LEAST_LOG_P) + math.log(2))
