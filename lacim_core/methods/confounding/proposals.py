"""Rules that go with the label, found without environments. Nothing here knows what a shortcut looks like."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lacim_core.methods.confounding.ridge import Fit, Ridge, own_spread, principal_axes
from lacim_core.methods.confounding.rules import Description, Rule, effects
from lacim_core.methods.groups import means_within
from lacim_core.networks.describing import PARTS

PENALTY = 30.0  # So heavy that a fit sees only the few widest directions of a description.
_REFITS = 15
_SETTLING = ((PENALTY, _REFITS), (5.0, 6), (1.0, 6))  # Once the sides are found, lighter ones sharpen them.
_AT_MOST_FROM_EXCEPTIONS = 1.4
_WITHIN_CLASSES = 6  # principal components
_MOST_SIDES, _MOST_CLUSTERED = 32, 1500


def from_label(description: Description, ridge: Ridge, y: Tensor) -> Rule | None:
    """Fit the label, cut the scores where they part, and fit again to those sides until they settle."""
    scores = ridge.fit(y, int(y.max()) + 1, PENALTY).held_out
    return settled(description, ridge, _clusters(scores, y), y)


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


def outwardness(x: Tensor, k: Tensor, y: Tensor) -> float:
    """How many times more the sides differ in the surroundings than in the subject, over all rows and within classes.

    A subject colours the description of every patch around it. So the surroundings can tell the label even where they
    have nothing to do with it, but then the subject tells it more plainly.
    """
    _, subject, around = ((x - x.mean(0)) / own_spread(x)).chunk(len(PARTS), 1)
    overall = means_within(around, k).square().sum() / means_within(subject, k).square().sum().clamp_min(1e-9)
    within = effects(around, y, k).norm() / effects(subject, y, k).norm().clamp_min(1e-9)
    # Exceptions that are mere noise in the surroundings differ there alone, so they cannot carry it by themselves.
    return min(float((overall * within).sqrt()), _AT_MOST_FROM_EXCEPTIONS * float(overall))


def settled(description: Description, ridge: Ridge, k: Tensor, y: Tensor) -> Rule | None:
    """Each row goes to the side whose mean score is nearest."""
    for penalty, refits in _SETTLING:
        for _ in range(refits):
            k = k.unique(return_inverse=True)[1]
            if (sides := int(k.max()) + 1) < 2:
                return None
            fit = by_nearest_mean(ridge.fit(k, sides, penalty), k)
            if torch.equal(k, k := fit.held_out.argmax(1)):
                break
    return Rule.of(description, fit, y) if len(k.unique()) == sides else None


def by_nearest_mean(fit: Fit, k: Tensor) -> Fit:
    """A heavy penalty shrinks every score towards the commonest side. Here a side's typical row has a margin of 1."""
    centres = _centres(fit.held_out, k)
    scale = 2 / torch.pdist(centres).square().min().clamp_min(1e-20)
    weight, bias = scale * centres.T, -scale * centres.square().sum(1) / 2
    return Fit(fit.weight @ weight, fit.bias @ weight + bias, fit.held_out @ weight + bias)


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    """k-means from these centres."""
    k = torch.cdist(points, centres).argmin(1)
    for _ in range(_REFITS):
        k = k.unique(return_inverse=True)[1]
        k = torch.cdist(points, _centres(points, k)).argmin(1)
    return k.unique(return_inverse=True)[1]


def _centres(points: Tensor, k: Tensor) -> Tensor:
    return points.new_zeros(int(k.max()) + 1, points.shape[1]).index_add(0, k, points) / k.bincount()[:, None]


def _clusters(scores: Tensor, y: Tensor) -> Tensor:
    """Classes may share a context. So the nearest of their mean scores are joined, until the sides part best."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.metrics import silhouette_score

    means = _centres(scores, y.unique(return_inverse=True)[1])
    if len(means) < 3:
        return nearest(scores, means)
    tree, some, best = linkage(means.numpy(), "ward"), scores[:: math.ceil(len(y) / _MOST_CLUSTERED)], (-2.0, means)
    for sides in range(2, min(len(means), _MOST_SIDES) + 1):
        joined = torch.from_numpy(fcluster(tree, sides, "maxclust")).long().unique(return_inverse=True)[1]
        if 0 < (k := nearest(some, _centres(means, joined))).max() < len(k) - 1:
            best = max(best, (silhouette_score(some, k), _centres(some, k)), key=lambda cut: cut[0])
    return nearest(scores, best[1])
