"""Intervals and tests that several layers share."""

import math
from collections.abc import Sequence

import numpy as np

SIGNIFICANCE = 0.01
_Z = 1.959964


def wilson(share: float, count: float) -> list[float]:
    """The 95% Wilson interval of a share of `count` independent trials."""
    centre = share + _Z**2 / (2 * count)
    half = _Z * math.sqrt(max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2))
    return [min(max(edge / (1 + _Z**2 / count), 0.0), 1.0) for edge in (centre - half, centre + half)]


def mean_interval(shares: Sequence[tuple[float, float, float]]) -> list[float]:
    """The interval of the mean of independent shares, each given with its own two ends (Zou and Donner's MOVER)."""
    share, low, high = np.array(shares).T
    below, above = (float(np.linalg.norm(end - share)) / len(share) for end in (low, high))
    return [float(share.mean()) - below, float(share.mean()) + above]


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
