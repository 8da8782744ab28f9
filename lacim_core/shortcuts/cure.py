"""Solve a head on a backbone's features that ignores some rules, and measure what that costs.

There is one cure, in three parts. The groups of class and context count equally. The directions in which the contexts
differ must not change a score. Nor must whatever the surroundings alone explain of the features, which needs no
exceptions. Unasked, only the last is applied, and only as far as it is nearly free.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.shortcuts import heads, labels
from lacim_core.shortcuts.groups import joined, means_by, means_within
from lacim_core.shortcuts.heads import Head, Problem
from lacim_core.shortcuts.parts import Parts
from lacim_core.shortcuts.ridge import own_spread, principal_axes
from lacim_core.shortcuts.rules import Proposal, effects

MOST_PRICE = 0.03  # of left-out balanced accuracy, for a cure that nobody asked for
STRENGTHS = (0.03, 0.01, 0.003)  # that are tried unasked. Nearly all of the gain comes with the first.
# A full cure's penalty, over the classes. It rests on its exceptions, so the fewer they are the more it needs.
_PENALTY_EACH, _LEAST_PENALTY, _MOST_PENALTY = 200.0, 4.0, 16.0
_WITHIN, _BETWEEN, _AS_THEY_ARE, _CONTEXTS = 20.0, 25.0, 5.0, 3.0  # times the weights' penalty, for each kind of null
# For each feature. A heavier penalty leans on the widest direction, which is often the shortcut, and left-out rows that
# share it do not show the harm.
_PLAIN = 5e-5
_LIGHT = 12.0  # what the nulls of an unasked cure are weighed against, whatever the plain head's own penalty
_COMPONENTS, _SHRINKAGE = 48, 10.0  # of the regression on the surroundings, which is to follow only their broad kinds
_Z, _UNSEEN = 1.645, 2.0  # one-sided; subjects that may differ though none was seen to
_SAMPLED = 380  # rows that show how S varies
# Rows. A rarer group counts for less, and much less if it was guessed from one folder, which fills it with errors.
_RARE, _RARE_IF_GUESSED = 1, 8


@dataclass(frozen=True)
class Cured:
    head: Head
    strength: float  # how far the surroundings are ignored, from 0 to 1
    weight: Tensor  # (N,) how much each row counted, with a mean of 1


class Cures:
    """The heads for one training set. Each is solved once."""

    def __init__(self, parts: Parts, y: Tensor, subject: Tensor, classes: int, penalty: float = 0) -> None:
        """`penalty` is the plain head's, for each feature. 0 chooses it."""
        self.mean, self.spread = parts.for_label.mean(0), parts.for_label.std(0, correction=0).clamp_min(1e-3)
        self.x, self.alone = (parts.for_label - self.mean) / self.spread, parts.alone
        self.y, self.subject, self.classes, self._given_penalty = y, subject, classes, penalty
        self._solved: dict[tuple[bytes, float], Cured] = {}

    def standardised(self, features: Tensor) -> Tensor:
        """Other rows of features, as a head reads them."""
        return (features[:, : len(self.mean)] - self.mean) / self.spread

    @cached_property
    def penalty(self) -> float:
        if self._given_penalty:
            return self._given_penalty * self.x.shape[1]
        fold = heads.folds(self.subject, self.y)
        return heads.chosen_penalty(self.x, self.y, self.classes, even_weights(self.y, self.y), fold, self.y, _PLAIN)

    @property
    def plain(self) -> Cured:
        return self.with_strength([], 0)

    def of(self, rules: Sequence[Proposal]) -> Cured:
        """For the rules as they were decided."""
        in_full = [own for own in rules if own.cure == "full"]
        if any(own.basis == "surroundings" for own in in_full):
            return self.with_strength(in_full, 1)
        base = self.with_strength(in_full, 0)
        # The limit is for surroundings that tell the label every time. Weaker evidence buys less.
        limit = MOST_PRICE * max((own.measures["evidence"] for own in rules if own.cure == "free"), default=0)
        for strength in STRENGTHS if limit else ():
            tried = self.with_strength(in_full, strength)
            if self._most_price(tried, base) <= limit:
                return tried
        return base

    def with_strength(self, rules: Sequence[Proposal], strength: float) -> Cured:
        key = b"".join(own.basis.encode() + own.rule.k.numpy().tobytes() for own in rules), strength
        if key not in self._solved:
            self._solved[key] = self._in_full(rules, strength) if rules else self._lightly(strength)
        return self._solved[key]

    def _lightly(self, strength: float) -> Cured:
        """With the plain head's own penalty and weights, so that a strength of 0 is the plain head."""
        gain = strength * _LIGHT / self.classes / self.penalty

        def problem(seen: Tensor) -> Problem:
            return Problem(even_weights(self.y, self.y, seen), self.penalty, self._surroundings(seen, gain))

        head = heads.fitted(self.x, self.y, self.classes, heads.folds(self.subject, self.y), problem)
        return Cured(head, strength, even_weights(self.y, self.y))

    def _in_full(self, rules: Sequence[Proposal], strength: float) -> Cured:
        group = joined(self.y, *(own.grouping(self.y) for own in rules))
        fold = heads.folds(self.subject, group)
        exceptions = max(int(own.rule.exceptions(self.y).sum()) for own in rules)
        rare = _RARE_IF_GUESSED if any(own.basis in ("surroundings", "whole") for own in rules) else _RARE
        penalty = min(max(_PENALTY_EACH / max(exceptions, 1), _LEAST_PENALTY), _MOST_PENALTY)

        def solved(trust: Tensor, believed: Tensor) -> Head:
            def problem(seen: Tensor) -> Problem:
                nulls = [self._contexts(own.rule.k, seen & (trust > 0.5)) for own in rules]
                nulls.append(self._surroundings(seen & believed, strength))
                nulls += [self._usual_surroundings(seen & believed)] if strength == 1 else []
                return Problem(
                    even_weights(self.y, group, seen * trust, rare), penalty / self.classes, torch.cat(nulls)
                )

            return heads.fitted(self.x, self.y, self.classes, fold, problem)

        # A wrong label looks like an exception, and would count many times over. It also brings another class's subject
        # and surroundings into a class together, which ties the two. The plain head doubts true exceptions as well, so
        # it only keeps rows out of the first fit's nulls, and that fit then says which labels to trust.
        believed = labels.trust(self.plain.head.left_out, self.y, self.y) > 0.5
        head = solved(torch.ones(len(self.y)), believed)
        trust = labels.trust(head.left_out, self.y, group)
        if trust.min() < 1 or not believed.all():
            head = solved(trust, trust > 0.5)
        weight = even_weights(self.y, group, trust, rare)
        return Cured(heads.calibrated(head, self.y, weight), strength, weight)

    def _contexts(self, k: Tensor, seen: Tensor) -> Tensor:
        """Nulls: how each context moves the features, among rows of one class."""
        moves = effects(self.x[seen], self.y[seen], k[seen])
        return (moves - moves.mean(0)) * (_CONTEXTS / len(moves)) ** 0.5

    def _surroundings(self, seen: Tensor, gain: float) -> Tensor:
        """Nulls: the ways in which the surroundings vary, and each class's usual ones, as they show in the features.

        How they show is learned within the classes, so the subject has no part in it.
        """
        if not gain:
            return self.x[:0]
        z, y = self._components[seen], self.y[seen]
        class_means = means_within(z, y)
        within = z - class_means
        covariance = within.T @ within / len(y)
        shows = torch.linalg.solve(covariance + _SHRINKAGE * torch.eye(z.shape[1]), within.T @ self.x[seen] / len(y))
        share = even_weights(y, y)[:, None] / len(y)
        class_means = class_means - (share * class_means).sum(0)
        ways = _WITHIN * z.T.cov(correction=0) + _BETWEEN * class_means.T @ (share * class_means)
        sizes, axes = torch.linalg.eigh(gain * ways.view_as(covariance))
        return (axes * sizes.clamp_min(0).sqrt()).T @ shows

    def _usual_surroundings(self, seen: Tensor) -> Tensor:
        """Nulls: each class's usual surroundings, taken as a whole picture and as a subject.

        A backdrop that never varies within a class cannot teach how it shows in the features, so this assumes it.
        """
        assert self.alone is not None
        means = means_by(self.alone[seen], self.y[seen].unique(return_inverse=True)[1])
        means = (means - means.mean(0)) * (_AS_THEY_ARE / len(means)) ** 0.5
        return torch.block_diag(means, means) / self.spread

    @cached_property
    def _components(self) -> Tensor:
        assert self.alone is not None
        standard = (self.alone - self.alone.mean(0)) / own_spread(self.alone)
        return standard @ principal_axes(standard)[0][:, :_COMPONENTS]

    def _most_price(self, tried: Cured, base: Cured) -> float:
        """The upper 95% bound of the loss in left-out accuracy. A few rows that all agree prove little."""
        share = base.weight / base.weight.sum()
        before, after = ((own.head.left_out.argmax(1) == self.y).float() for own in (base, tried))
        losses = self.subject.unique(return_inverse=True)[1].bincount(share * (before - after))
        error = (losses.square().sum() + (_UNSEEN / len(losses)) ** 2).sqrt()
        return float(losses.sum() + _Z * error)

    def reading_of_s(self, head: Head, size: int) -> Tensor:
        """(D, size): the head's scores, and then the widest ways in which what it can see varies within a class."""
        step = len(self.x) // _SAMPLED + 1
        rows, y = self.x[::step], self.y[::step]
        seen = heads.steadied(rows, head.nulls)
        axes = principal_axes(seen - means_within(seen, y))[0][:, : size - self.classes]
        others = heads.steadied(axes.T, head.nulls).T
        # Half as wide as the scores, so that a plot of S shows the classes first.
        others = others * (rows @ head.weight).norm() / (2 * (rows @ others).norm().clamp_min(1e-6))
        return functional.pad(torch.cat([head.weight, others], 1), (0, size - self.classes - others.shape[1]))


def even_weights(y: Tensor, group: Tensor, trust: Tensor | None = None, rare: int = _RARE) -> Tensor:
    """(N,) with a mean of 1, under which the classes count equally, and within each its groups."""
    trust = torch.ones(len(y)) if trust is None else trust.float()
    weight = trust / (group.bincount(trust)[group] + rare)
    weight = weight / y.bincount(weight)[y].clamp_min(1e-12)
    return weight / weight.mean()
