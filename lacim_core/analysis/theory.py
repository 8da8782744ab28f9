"""The paper's bound on the error between environments (Theorem 7.1) and its diversity condition (Theorem 7.6)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lacim_core.data.priors import Priors


@dataclass(frozen=True)
class OneDimension:
    """S is Gaussian in each environment, X = S + Gaussian noise, and E[Y|S] = sigmoid(slope · S)."""

    train: NormalDist
    test: NormalDist
    noise: float
    slope: float

    def posterior(self, prior: NormalDist, x: float) -> NormalDist:
        variance = 1 / (1 / prior.variance + 1 / self.noise**2)
        return NormalDist(variance * (prior.mean / prior.variance + x / self.noise**2), math.sqrt(variance))

    def gap(self, x: float) -> float:
        """|E_train[Y|x] - E_test[Y|x]|."""
        nodes = np.linspace(-8, 8, 801)
        weights = np.exp(-0.5 * nodes**2)

        def expected(prior: NormalDist) -> float:
            s = self.posterior(prior, x)
            return float(np.average(0.5 + 0.5 * np.tanh(self.slope * (s.mean + s.stdev * nodes) / 2), weights=weights))

        return abs(expected(self.train) - expected(self.test))

    def bound(self, x: float) -> float:
        """‖g'‖∞ ‖π'‖∞ Var(S|x), where π is the test posterior over the training one.

        π is a Gaussian bump if the test prior is the narrower. Otherwise it grows without limit in a tail, and the
        bound is infinite unless the priors are equal.
        """
        if self.train == self.test:
            return 0.0
        first, second = self.posterior(self.train, x), self.posterior(self.test, x)
        if second.variance >= first.variance:
            return math.inf
        width = (1 / second.variance - 1 / first.variance) ** -0.5
        log_peak = math.log(first.stdev / second.stdev) + (second.mean - first.mean) ** 2 / (
            2 * (first.variance - second.variance)
        )
        steepest = math.exp(min(log_peak - 0.5, 600)) / width  # a bump is steepest one width from its peak
        return self.slope / 4 * steepest * first.variance


@dataclass(frozen=True)
class Diversity:
    rank: int
    needed: int
    strengths: tuple[float, ...]  # the singular values, one for each needed direction

    @property
    def holds(self) -> bool:
        return self.rank == self.needed

    @property
    def environments_needed(self) -> int:
        return self.needed + 1


def diversity(natural: np.ndarray) -> Diversity:
    """Whether the (environments, parameters) natural parameters, less the first row, have full column rank."""
    needed = natural.shape[1]
    values = np.linalg.svd(natural - natural[0], compute_uv=False)
    values = np.pad(values, (0, needed))[:needed]
    return Diversity(int((values > 1e-6 * max(values[0], 1)).sum()), needed, tuple(values.tolist()))


def context_log_odds(priors: Priors, sizes: Sequence[int], contexts: int) -> np.ndarray:
    """The natural parameters of P(context | label) that the editor can move: one log-odds for each class.

    A rate of 0 or 1 has none, so it counts as half an image from the edge.
    """
    margin = 0.5 * priors.agreement.shape[1] / max(sizes)
    rates = np.clip(priors.agreement, margin, 1 - margin)
    return np.log(rates * (contexts - 1) / (1 - rates))
