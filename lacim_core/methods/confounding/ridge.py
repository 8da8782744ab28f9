"""Ridge classifiers whose answers on their own training rows are held-out ones, at the cost of one decomposition."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Fit:
    weight: Tensor  # (D, classes)
    bias: Tensor
    held_out: Tensor  # (N, classes): each row's scores from a fit to all the other rows

    def scores(self, values: Tensor) -> Tensor:
        return values @ self.weight + self.bias


class Ridge:
    """Least squares on standardised (N, D) `values`, or on only their first principal `components`."""

    def __init__(self, values: Tensor, weight: Tensor, components: int | None = None) -> None:
        self.share = (weight / weight.sum())[:, None]
        self.mean = (self.share * values).sum(0)
        self.scale = spread_of(values)
        standard = (values - self.mean) / self.scale
        _, sizes, axes = torch.linalg.svd(self.share.sqrt() * standard, full_matrices=False)
        self.axes, self.variances = axes[:components].T, sizes[:components].square()
        self.rotated = standard @ self.axes

    def fit(self, labels: Tensor, classes: int, penalty: float) -> Fit:
        targets = functional.one_hot(labels, classes).float()
        mean, shrunk = (self.share * targets).sum(0), 1 / (self.variances + penalty + 1e-6)[:, None]
        slopes = shrunk * (self.rotated.T @ (self.share * (targets - mean)))
        leverage = (self.share * (1 + self.rotated.square() @ shrunk)).clamp_max(0.999)
        held_out = (self.rotated @ slopes + mean - leverage * targets) / (1 - leverage)
        weight = self.axes @ slopes / self.scale[:, None]
        return Fit(weight, mean - self.mean @ weight, held_out)


def spread_of(values: Tensor) -> Tensor:
    """Each column's standard deviation, with a floor so that a nearly constant one is not blown up."""
    spread = values.std(0, correction=0)
    return spread + 0.02 * spread.mean() + 1e-8
