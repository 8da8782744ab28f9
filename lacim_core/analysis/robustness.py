"""Accuracy under FGSM (Goodfellow et al. 2015) and PGD (Madry et al. 2018).

Attacks follow the encoder's gradient. The search has none, so its figures are an upper bound on its robustness.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lacim_core.analysis.metrics import measure_of
from lacim_core.analysis.saliency import log_odds_gradient
from lacim_core.data.samples import Samples
from lacim_core.errors import InputError, unknown
from lacim_core.models.model import Model

ATTACK_STEPS = {"FGSM": 1, "PGD": 10}


def attack(model: Model, x: Tensor, y: Tensor, budget: float, how: str) -> Tensor:
    """Images that differ from (N, *shape) `x` by at most `budget` in each value, chosen to raise the loss."""
    if how not in ATTACK_STEPS:
        raise unknown("attack", how, ATTACK_STEPS)
    if len(model.spec.shape) == 1:
        raise InputError(f"attacks need a model of images, and this is one of {model.recipe.dataset}")
    steps = ATTACK_STEPS[how] if budget else 0
    stride = budget if how == "FGSM" else 2.5 * budget / ATTACK_STEPS[how]
    low, high, attacked = (x - budget).clamp_min(0), (x + budget).clamp_max(1), x
    for _ in range(steps):
        attacked = (attacked - stride * log_odds_gradient(model, attacked, y).sign()).clamp(low, high)
    return attacked


def curve(
    model: Model, samples: Samples, budgets: Sequence[float], how: str, search: bool = False
) -> list[dict[str, Any]]:
    """For each budget: the `encoder`'s score and, if asked for, the `search`'s on the same attacked images."""
    points, size = [], max(1, min(256, 2_000_000 // samples.x[0].numel()))
    for budget in budgets:
        batches = zip(samples.x.split(size), samples.y.split(size), strict=True)
        attacked = torch.cat([attack(model, x, y, budget, how) for x, y in batches])
        point = {"budget": budget, "encoder": measure_of(model.logits(attacked), samples)}
        points.append(point | ({"search": measure_of(model.logits(attacked, search=True), samples)} if search else {}))
    return points
