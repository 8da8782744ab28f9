"""Find a shortcut without context labels.

Each view is too weak to see the subject well. If the label that a view suggests is right more often in one
environment than in another, then what the view sees is not a stable cause of the label.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.data.samples import Samples
from lacim_core.data.statistics import SIGNIFICANCE, difference_log_p
from lacim_core.methods.confounding import scouts
from lacim_core.methods.confounding.confounder import Confounder, judged, obstacle
from lacim_core.methods.confounding.evidence import Evidence
from lacim_core.methods.confounding.ridge import Ridge
from lacim_core.methods.groups import label_codes

View = Callable[[Tensor], Tensor]  # (N, *shape) to (N, few)


def pooled(x: Tensor, cells: int) -> Tensor:
    return (functional.adaptive_avg_pool2d if x.dim() == 4 else functional.adaptive_avg_pool3d)(x, cells)


def colour(x: Tensor) -> Tensor:
    return functional.normalize(x.flatten(2).sum(2), p=1, dim=1)


def texture(x: Tensor) -> Tensor:
    """How much neighbouring pixels differ along each axis."""
    grey = x.mean(1)
    return torch.stack([grey.diff(dim=axis).abs().flatten(1).mean(1) for axis in range(1, grey.dim())], 1)


def border(x: Tensor) -> Tensor:
    """The outermost cells of a grid of seven a side."""
    cells = pooled(x, 7)
    edges = [cells.select(axis, end) for axis in range(2, x.dim()) for end in (0, -1)]
    return torch.cat([edge.flatten(1) for edge in edges], 1)


def histogram(x: Tensor) -> Tensor:
    bins = (x.mean(1).flatten(1) * 8).long().clamp(0, 7)
    return torch.zeros(len(x), 8).scatter_add(1, bins, torch.ones(bins.shape)) / bins.shape[1]


def thumbnail(x: Tensor) -> Tensor:
    return pooled(x, 4).flatten(1)


def bank(shape: tuple[int, ...]) -> dict[str, View]:
    if len(shape) == 1:
        return {f"coordinate {i + 1}": partial(torch.narrow, dim=1, start=i, length=1) for i in range(shape[0])}
    return {view.__name__: view for view in (colour, texture, border, histogram, thumbnail)}


@dataclass(frozen=True)
class Finding:
    view: str | None  # None: these environments reveal no shortcut
    context: Tensor  # (N,) the label as that view guesses it; all 0 if there is none
    p_values: dict[str, float]  # corrected for the number of views


def find_shortcut(train: Samples) -> Finding:
    """The view whose relation to the label differs most surely between the environments."""
    y = label_codes(train.y)
    views, guesses, log_p = bank(train.shape), {}, {}
    for name, seen in zip(views, train.mapped(*views.values()), strict=True):
        guesses[name] = _nearest_class(seen, y)
        counts = torch.zeros(int(train.environment.max()) + 1, int(y.max()) + 1, 2)
        counts.index_put_((train.environment, y, (guesses[name] == y).long()), torch.ones(len(y)), accumulate=True)
        log_p[name] = min(0.0, difference_log_p(counts.numpy()) + math.log(len(views)))
    best = min(log_p, key=log_p.__getitem__)
    p_values = {name: math.exp(value) for name, value in log_p.items()}
    if p_values[best] > SIGNIFICANCE:
        return Finding(None, torch.zeros_like(y), p_values)
    return Finding(best, guesses[best], p_values)


def checked(train: Samples, finding: Finding, classes: int) -> Confounder:
    """Put a view through the checks that a learned rule gets, so that a result says only what can be believed."""
    if (why := obstacle(train)) or finding.view is None:
        return Confounder(obstacle=why)
    view = bank(train.shape)[finding.view]
    (seen,) = train.mapped(view)
    fit = Ridge(seen, torch.ones(len(train))).fit(finding.context, classes, 0.03)
    rule = scouts.Rule(scouts.Description(finding.view, view, slice(None), seen), fit)
    evidence = Evidence(train, label_codes(train.y), classes)
    return Confounder((judged(evidence, rule, [], len(finding.p_values)),))


def is_tint(train: Samples) -> bool:
    """Whether an image's overall hue is enough to tell its context."""
    if train.context is None or len(train.shape) < 3:
        return False
    (hues,) = train.mapped(colour)
    return bool((_nearest_class(hues, train.context) == train.context).float().mean() > 0.95)


def _nearest_class(seen: Tensor, y: Tensor) -> Tensor:
    """The nearest class mean. A stronger predictor would read the subject too, and hide the rule's exceptions."""
    labels = y.unique()
    return labels[torch.cdist(seen, torch.stack([seen[y == label].mean(0) for label in labels])).argmin(1)]
