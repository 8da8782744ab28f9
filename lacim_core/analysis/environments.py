"""What a set of priors can teach, known before any training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lacim_core.data.priors import Priors
from lacim_core.data.statistics import SIGNIFICANCE, difference_log_p


@dataclass(frozen=True)
class Diagnosis:
    too_alike: bool  # a sample of this size would not show that the environments differ
    test_outside: bool  # no mixture of the training priors gives the test prior
    shortcut_accuracy: float  # of the best rule that sees only the context, in training
    shortcut_test_accuracy: float  # of that same rule under the test prior
    rule_breakers: int  # training images on which that rule is wrong
    chance: float


def diagnose(priors: Priors, sizes: Sequence[int], contexts: int) -> Diagnosis:
    """Classes are taken to be equally common."""
    tables = np.stack([priors.table(rates, contexts) for rates in priors.agreement])
    test = priors.table(priors.test_agreement, contexts)
    classes = len(test)
    counts = tables * np.array(sizes)[:, None, None] / classes
    usual_or_not = np.stack([priors.agreement, 1 - priors.agreement], 2) * counts.sum(2, keepdims=True)
    pooled = counts.sum(0)
    rule = (pooled.argmax(0), np.arange(contexts))
    return Diagnosis(
        too_alike=bool(difference_log_p(usual_or_not) > np.log(SIGNIFICANCE)),
        test_outside=not in_convex_hull(test.ravel(), tables.reshape(len(tables), -1)),
        shortcut_accuracy=float(pooled[rule].sum() / pooled.sum()),
        shortcut_test_accuracy=float(test[rule].sum() / classes),
        rule_breakers=round(float(pooled.sum() - pooled[rule].sum())),
        chance=1 / classes,
    )


def in_convex_hull(point: np.ndarray, corners: np.ndarray) -> bool:
    """Whether weights of at least 0 that sum to 1 mix the rows of `corners` into `point`."""
    from scipy.optimize import nnls

    return bool(nnls(np.vstack([corners.T, np.ones(len(corners))]), np.append(point, 1))[1] < 1e-6)
