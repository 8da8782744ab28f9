"""Rules that go with the label, found without environments. Nothing here knows what a shortcut looks like."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lacim_core.data.statistics import mean_score, scores_by
from lacim_core.shortcuts.groups import counts, means_by, means_within
from lacim_core.shortcuts.parts import Parts
from lacim_core.shortcuts.ridge import Fit, Ridge, principal_axes
from lacim_core.shortcuts.rules import FEWEST, LEAST_STRENGTH, Description, Rule, strength, usual_contexts

PENALTY = 30.0  # So heavy that a fit sees only the few widest directions of a description.
_REFITS = 15
_SETTLING = ((PENALTY, _REFITS), (5.0, 6), (1.0, 6))  # Once the contexts are found, lighter ones sharpen them.
_MOST_IN_THE_WHOLE = 3
_KEPT = 0.75  # of the rows must keep their context, when the surroundings' rule is sharpened
_FEWEST_EXCEPTIONS = 4  # for a rule in the whole picture. With none, it is the label under another name.
_ALONE = 3.0  # the penalty of the fit that says how well a part tells the label
_WITHIN_CLASSES = 6  # principal components
_MOST_CONTEXTS, _MOST_CLUSTERED = 32, 1500


def told_by(values: Tensor, y: Tensor, subject: Tensor) -> tuple[Tensor, dict[str, Any]]:
    """Left-out scores for the label from (N, D) `values` alone, and their balanced accuracy with its interval."""
    classes = int(y.max()) + 1
    scores = Ridge(values, 1 / y.bincount()[y]).fit(y, classes, _ALONE, subject).held_out
    by_class = scores_by(y, scores.argmax(1) == y, subject, torch.ones(len(y))).values()
    judged = [own for own in by_class if own["count"] >= FEWEST]
    if len(judged) < 2:
        return scores, {}
    return scores, mean_score(judged) | {"chance": 1 / len(by_class)}


def in_surroundings(parts: Parts, scores: Tensor, y: Tensor) -> tuple[Rule, float]:
    """The contexts, and the strength that they have by the `scores` of the surroundings alone.

    The rest of the picture may sharpen them, but not lead them off to something else, such as the subject.
    """
    start = _clusters(scores, y)
    start = start if start.any() else y.unique(return_inverse=True)[1]
    description = parts.description("surroundings")
    # From each class's usual context, since a fit to the first guesses would learn their errors too.
    usual = usual_contexts(start, y, int(start.max()) + 1)[y]
    rule = settled(description, Ridge(description.values, torch.ones(len(y))), usual, y)
    if rule is None or counts(rule.k, start, rule.contexts).amax(0).sum() < _KEPT * len(y):
        description = parts.description("surroundings alone")
        fit = Ridge(description.values, torch.ones(len(y))).fit(start, int(start.max()) + 1, _ALONE)
        rule = Rule.of(description, by_nearest_mean(fit, start), y)
    return rule, strength(start, y)


def in_the_whole(descriptions: list[Description], y: Tensor, known: list[Rule]) -> list[Rule]:
    """One folder cannot tell these from the subject. But a hazy view of the subject is unsure where it errs, and a
    shortcut is not, so strong rules with plain exceptions come first."""
    found = []
    for description in descriptions:
        ridge = Ridge(description.values, torch.ones(len(y)))
        from_label = _clusters(ridge.fit(y, int(y.max()) + 1, PENALTY).held_out, y)
        found += [*within_classes(description, ridge, y), settled(description, ridge, from_label, y)]
    strong = [rule for rule in found if rule and strength(rule.k, y) >= LEAST_STRENGTH]
    strong = [rule for rule in strong if (~rule.follows(y)).sum() >= _FEWEST_EXCEPTIONS]
    strong.sort(key=lambda rule: -strength(rule.k, y) * float(rule.margin[~rule.follows(y)].clamp_max(1).mean()))
    distinct: list[Rule] = []
    for rule in strong:
        if not any(_are_alike(rule, other, y) for other in (*known, *distinct)):
            distinct.append(rule)
    return distinct[:_MOST_IN_THE_WHOLE]


def _are_alike(first: Rule, second: Rule, y: Tensor) -> bool:
    one, other = ~first.follows(y), ~second.follows(y)
    return bool(2 * (one & other).sum() >= (one | other).sum())


def from_known(description: Description, known: Tensor, y: Tensor) -> Rule:
    """A rule that keeps the (N,) `known` contexts, and reads those that are -1."""
    rows, contexts = known >= 0, int(known.max()) + 1
    ridge = Ridge(description.values[rows], torch.ones(int(rows.sum())))
    fit = by_nearest_mean(ridge.fit(known[rows], contexts, 1.0), known[rows])
    rule = Rule.of(description, replace(fit, held_out=fit.scores(description.values)), y)
    k = torch.where(rows, known, rule.k)
    return replace(rule, k=k, usual=usual_contexts(k, y, contexts))


def within_classes(description: Description, ridge: Ridge, y: Tensor) -> Iterator[Rule]:
    """From the ways in which the members of one class differ most. A shortcut's exceptions make one of them.

    A fit to the label would find the subject, wherever that is the easier cue.
    """
    standard = ridge.rotated
    for axis in principal_axes(standard - means_within(standard, y))[0][:, :_WITHIN_CLASSES].T:
        scores = (standard @ axis)[:, None]
        start = nearest(scores, scores.std() * torch.tensor([[-1.0], [1.0]]))
        if rule := settled(description, ridge, start, y):
            yield rule


def settled(description: Description, ridge: Ridge, k: Tensor, y: Tensor) -> Rule | None:
    """Each row goes to the context whose mean score is nearest."""
    for penalty, refits in _SETTLING:
        for _ in range(refits):
            k = k.unique(return_inverse=True)[1]
            if (contexts := int(k.max()) + 1) < 2:
                return None
            fit = by_nearest_mean(ridge.fit(k, contexts, penalty), k)
            before, k = k, fit.held_out.argmax(1)
            if torch.equal(before, k):
                break
    return Rule.of(description, fit, y) if len(k.unique()) == contexts else None


def by_nearest_mean(fit: Fit, k: Tensor) -> Fit:
    """A heavy penalty shrinks every score towards the commonest context. Here a context's typical row has a margin
    of 1."""
    centres = means_by(fit.held_out, k)
    scale = 2 / torch.cdist(centres, centres).fill_diagonal_(torch.inf).square().min().clamp_min(1e-20)
    weight, bias = scale * centres.T, -scale * centres.square().sum(1) / 2
    return Fit(fit.weight @ weight, fit.bias @ weight + bias, fit.held_out @ weight + bias)


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    """k-means from these centres."""
    k = torch.cdist(points, centres).argmin(1)
    for _ in range(_REFITS):
        k = k.unique(return_inverse=True)[1]
        k = torch.cdist(points, means_by(points, k)).argmin(1)
    return k.unique(return_inverse=True)[1]


def _clusters(scores: Tensor, y: Tensor) -> Tensor:
    """Classes may share a context. So the nearest of their mean scores are joined, until the contexts part best."""
    means = means_by(scores, y.unique(return_inverse=True)[1])
    if len(means) < 3:
        return nearest(scores, means)

    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(means.numpy(), "ward")
    some = scores[:: math.ceil(len(y) / _MOST_CLUSTERED)]
    distances, best = torch.cdist(some, some), (-2.0, means)
    for contexts in range(2, min(len(means), _MOST_CONTEXTS) + 1):
        joined = torch.from_numpy(fcluster(tree, contexts, "maxclust")).long().unique(return_inverse=True)[1]
        k = nearest(some, means_by(means, joined))
        if 0 < k.max() < len(k) - 1:
            best = max(best, (_silhouette(distances, k), means_by(some, k)), key=lambda cut: cut[0])
    return nearest(scores, best[1])


def _silhouette(distances: Tensor, k: Tensor) -> float:
    """Rousseeuw's, from the (N, N) distances between the rows."""
    members, sizes = torch.nn.functional.one_hot(k).float(), k.bincount()
    totals = distances @ members
    own = totals.gather(1, k[:, None])[:, 0] / (sizes[k] - 1).clamp_min(1)
    other = (totals / sizes).masked_fill(members > 0, torch.inf).amin(1)
    return float(((other - own) / own.maximum(other).clamp_min(1e-12) * (sizes[k] > 1)).mean())
