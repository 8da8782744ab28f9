"""Whether an easy rule for the label is a shortcut.

A shortcut is right more often in one environment than in another. But so is an honest rule, where one environment is
dimmer, grainier or worse labelled. The other measures here tell those causes apart.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.data.samples import Samples
from lacim_core.data.statistics import agreement_log_p
from lacim_core.shortcuts.groups import means_within
from lacim_core.shortcuts.ridge import Ridge
from lacim_core.shortcuts.rules import Rule

_FEWEST_EXCEPTIONS = 8  # for an environment's to be judged on their own


@dataclass(frozen=True)
class Evidence:
    """The labels and environments of a training set, against which rules are judged."""

    train: Samples
    y: Tensor
    classes: int

    def strength(self, k: Tensor) -> float:
        """Cohen's kappa of k and the label within environments: 0 by chance, and 1 if k is always right."""
        chance = means_within(functional.one_hot(k, self.classes).float(), self.train.environment)
        expected = float(chance.gather(1, self.y[:, None]).mean())
        return (float((k == self.y).float().mean()) - expected) / max(1 - expected, 1e-9)

    def log_p(self, rule: Rule, earlier: list[Rule]) -> float:
        """Of the hypothesis that a rule is right equally often everywhere, given the label and the earlier rules.

        Rows of one subject are not independent, so those that fall in one cell count once.
        """
        strata = self.y
        for other in earlier:
            strata = 2 * strata + other.follows(self.y)
        sizes = int(self.train.environment.max()) + 1, int(strata.max()) + 1, 2
        cell, cells = (self.train.environment * sizes[1] + strata) * 2 + rule.follows(self.y), math.prod(sizes)
        counts = ((self.train.subject * cells + cell).unique() % cells).bincount(minlength=cells)
        return agreement_log_p(counts.view(sizes).numpy())

    def distinctness(self, rule: Rule) -> float:
        """The rule's mean margin where it is wrong, in the environment where that is lowest.

        Near 1, its exceptions show the other context as plainly as any input does. A hazy view of the subject is
        unsure where it errs.
        """
        margin, wrong = rule.margin, ~rule.follows(self.y)
        exceptions = [wrong & (self.train.environment == index) for index in self.train.environment.unique()]
        judged = [rows for rows in exceptions if rows.sum() >= _FEWEST_EXCEPTIONS] or [wrong]
        return min(float(margin[rows].clamp_max(1).mean().nan_to_num(0)) for rows in judged)

    def compensation(self, k: Tensor, values: Tensor, weight: Tensor) -> float:
        """A z-score: do the (N, D) `values` add more to k in the environments where k is wrong more often?

        Where a shortcut fails, the subject still tells the label. Where labels are wrong, nothing does.
        """
        y, wrong = self.y, (k != self.y).float()[:, None]
        scores = _centred(Ridge(_centred(values, k), weight).fit(y, self.classes, 0.1).held_out, k)
        gain = wrong * (scores.gather(1, y[:, None]) - scores.gather(1, k[:, None]))
        terms = _centred(gain, y) * _centred(means_within(wrong, self.train.environment * self.classes + y), y)
        return float(terms.sum() / terms.square().sum().sqrt().clamp_min(1e-12))

    def difference_in_look(self, k: Tensor, values: Tensor) -> float:
        """The correlation of the environment with a held-out guess of it, among inputs with the same k and label.

        It is 0 if environments differ only in how often each pair of k and label occurs, as LaCIM assumes.
        """
        cell, environment = k * self.classes + self.y, self.train.environment
        count = int(environment.max()) + 1
        guess = Ridge(_centred(values, cell), torch.ones(len(k))).fit(environment, count, 0.3).held_out
        truth = _centred(functional.one_hot(environment, count).float(), cell)
        return float(functional.cosine_similarity(_centred(guess, cell).flatten(), truth.flatten(), 0))


def _centred(values: Tensor, group: Tensor) -> Tensor:
    return values - means_within(values, group)
