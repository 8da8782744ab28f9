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
        self.axes, self.variances = (part[..., :components] for part in principal_axes(self.share.sqrt() * standard))
        self.rotated = standard @ self.axes

    def fit(self, labels: Tensor, classes: int, penalty: float, subject: Tensor | None = None) -> Fit:
        """With `subject`, all of a subject's rows are left out together."""
        targets = functional.one_hot(labels, classes).float()
        mean, shrunk = (self.share * targets).sum(0), 1 / (self.variances + penalty + 1e-6)[:, None]
        slopes = shrunk * (self.rotated.T @ (self.share * (targets - mean)))
        leverage = (self.share * (1 + self.rotated.square() @ shrunk)).clamp_max(0.999)
        held_out = (self.rotated @ slopes + mean - leverage * targets) / (1 - leverage)
        for rows in () if subject is None else together(subject):
            hat = (1 + self.rotated[rows] @ (shrunk * self.rotated[rows].T)) * self.share[rows].T
            errors = targets[rows] - self.rotated[rows] @ slopes - mean
            held_out[rows] = targets[rows] - torch.linalg.solve(1.0001 * torch.eye(len(rows)) - hat, errors)
        weight = self.axes @ slopes / self.scale[:, None]
        return Fit(weight, mean - self.mean @ weight, held_out)


def together(subject: Tensor) -> list[Tensor]:
    """The rows of each subject that has several."""
    sizes = subject.unique(return_counts=True)[1].tolist()
    return [rows for rows in subject.argsort(stable=True).split(sizes) if len(rows) > 1]


def principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    """(D, R) axes and their sums of squares, largest first."""
    if 2 * len(centred) < centred.shape[1] or len(centred) < min(2 * centred.shape[1], 400):
        _, sizes, axes = torch.linalg.svd(centred, full_matrices=False)
        return axes.T, sizes.square()
    # In single precision it can fail to converge when many columns are constant, as those outside a head are.
    squares, axes = (part.to(centred) for part in torch.linalg.eigh((centred.T @ centred).double()))
    return axes.flip(1), squares.flip(0).clamp_min(0)


def spread_of(values: Tensor) -> Tensor:
    """Each column's standard deviation, with a floor so that a nearly constant one is not blown up. The columns must be
    in like units."""
    spread = values.std(0, correction=0)
    return spread + 0.02 * spread.mean() + 1e-8


def own_spread(values: Tensor) -> Tensor:
    """Each column's standard deviation, whatever the others' units. A constant one gets 1."""
    spread = values.std(0, correction=0)
    return torch.where(spread > 1e-6 * values.abs().amax(0), spread, 1.0)
