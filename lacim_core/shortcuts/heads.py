"""Logistic regressions on standardised features, with the scores that each row gets from a fit that left it out.

A head can be told that some differences between inputs must not change its scores. Each is a *null*: one more row,
whose scores should be 0. Ridge regressions on scans take their simulated scanners in the same way.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.shortcuts.groups import turns
from lacim_core.shortcuts.solver import Lbfgs

FOLDS = 5
_PENALTIES = (3e-2, 3e-3, 3e-4, 3e-5, 3e-6)  # for each feature
_ITERATIONS = 60
_BELIEVED = 0.5  # of an offset, since it rests on a few exceptions
_MOST_SCORES = 20_000_000  # that are solved for at once
_MOST_VALUES = 8_000_000  # of the rows that choose a penalty


@dataclass(frozen=True)
class Head:
    weight: Tensor  # (D, classes)
    bias: Tensor
    left_out: Tensor  # (N, classes) logits
    nulls: Tensor  # (R, D)


@dataclass(frozen=True)
class Problem:
    weight: Tensor  # (N,) how much each row counts; 0 leaves it out
    penalty: float  # on the squares of the weights
    nulls: Tensor  # (R, D). The squares of their scores are penalised as the weights' are


def folds(subject: Tensor, group: Tensor) -> Tensor:
    """(N,) each group's subjects are dealt in turn, so that every fit has its share of a rare one."""
    who = subject.unique(return_inverse=True)[1]
    own = torch.zeros(int(who.max()) + 1, dtype=torch.long).scatter_reduce(0, who, group, "amax")
    return ((turns(own) + own) % FOLDS)[who]


def fitted(x: Tensor, y: Tensor, classes: int, fold: Tensor, problem: Callable[[Tensor], Problem]) -> Head:
    """`problem` is given a mask of the rows that a fit may see, and must learn nothing from the others."""
    masks = [fold != index for index in fold.unique() if (fold != index).any()]
    problems = [problem(mask) for mask in (torch.ones_like(y, dtype=torch.bool), *masks)]
    weights, biases = solve(x, y, classes, problems)
    left_out = torch.zeros(len(y), classes)
    for mask, weight, bias in zip(masks, weights[1:], biases[1:], strict=True):
        left_out[~mask] = x[~mask] @ weight + bias
    return Head(weights[0], biases[0], left_out, problems[0].nulls)


def chosen_penalty(
    x: Tensor, y: Tensor, classes: int, weight: Tensor, fold: Tensor, group: Tensor, usual: float = 0
) -> float:
    """The mean of the penalties' logs, each weighted by how near the best its left-out accuracy is.

    Picking the best alone would jump tenfold on a few rows. Accuracy is the mean over the groups. Penalties far
    from a `usual` one, for each feature, must be that much better.
    """
    rows = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))[: _MOST_VALUES // x.shape[1]]
    x, y, weight, fold, group = (values[rows] for values in (x, y, weight, fold, group))
    penalties, held = [x.shape[1] * own for own in _PENALTIES], [fold == index for index in fold.unique()]
    hits = torch.zeros(len(penalties), len(y))
    for row, penalty in zip(hits, penalties, strict=True) if len(held) > 1 else ():
        solved = solve(x, y, classes, [Problem(weight * ~mask, penalty, x[:0]) for mask in held], _ITERATIONS // 2)
        for mask, slopes, bias in zip(held, *solved, strict=True):
            row[mask] = ((x[mask] @ slopes + bias).argmax(1) == y[mask]).float()
    share = 1 / group.bincount()[group] / len(group.unique())
    scores = hits @ share
    error = ((hits[scores.argmax()] - scores.max()).square() @ share.square()).sqrt() + 1 / len(y)
    decades = (torch.tensor(_PENALTIES) / usual).log10() if usual else torch.zeros(len(penalties))
    nearness = (-0.5 * (((scores - scores.max()) / error).square() + decades.square())).softmax(0)
    return float(f"{math.exp(nearness @ torch.tensor(penalties).log()):.2g}")


def steadied(values: Tensor, nulls: Tensor, power: float = 1) -> Tensor:
    """(N, D) `values` times (I + nullsᵀ nulls) to the minus `power`, which shrinks them along the nulls."""
    axes, shrinking = _shrinking(nulls, power)
    return values - (values @ axes.T * shrinking) @ axes


def solve(
    x: Tensor, y: Tensor, classes: int, problems: Sequence[Problem], iterations: int = _ITERATIONS
) -> tuple[Tensor, Tensor]:
    """Each problem's (D, classes) weights and its biases. They share their passes over the rows."""
    if len(problems) > (most := max(_MOST_SCORES // (len(y) * classes), 1)):
        parts = [solve(x, y, classes, problems[at : at + most], iterations) for at in range(0, len(problems), most)]
        return torch.cat([part[0] for part in parts]), torch.cat([part[1] for part in parts])
    shares = torch.stack([own.weight / own.weight.sum() for own in problems])[:, None]
    shrinkings = [_shrinking(own.nulls, 0.5) for own in problems]
    axes, shrinking = (torch.nn.utils.rnn.pad_sequence(list(part), True) for part in zip(*shrinkings, strict=True))
    scale = torch.tensor([own.penalty**-0.5 for own in problems])[:, None, None]
    targets = functional.one_hot(y, classes).T.float()

    def rescaled(values: Tensor) -> Tensor:
        """(problems, classes, D). In these units the whole penalty is a sum of squares."""
        return scale * (values - (values @ axes.mT * shrinking[:, None]) @ axes)

    def loss() -> Tensor:
        free, biases = unknown[..., 1:], unknown[..., :1]
        logs = (rescaled(free) @ x.T + biases).log_softmax(1)
        errors = shares * (logs.exp() - targets)
        unknown.grad = torch.cat([errors.sum(2, keepdim=True), rescaled(errors @ x) + free], 2)
        return 0.5 * free.square().sum() - (shares * targets * logs).sum()

    unknown = torch.zeros(len(problems), classes, 1 + x.shape[1])
    settings = {"max_iter": iterations, "history_size": 10, "tolerance_change": 1e-5}
    Lbfgs([unknown], line_search_fn="strong_wolfe", **settings).step(loss)  # type: ignore[arg-type]
    return rescaled(unknown[..., 1:]).mT, unknown[..., 0]


def calibrated(head: Head, y: Tensor, weight: Tensor) -> Head:
    """With the temperature and the classes' offsets that suit the left-out scores.

    A heavy penalty makes a head too unsure, and it learns a rare group by heart, which new inputs will not enjoy.
    """
    scale, offsets = torch.zeros((), requires_grad=True), torch.zeros_like(head.bias, requires_grad=True)
    solver = Lbfgs([scale, offsets], max_iter=25, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        losses = functional.cross_entropy(head.left_out * scale.exp() + offsets, y, reduction="none")
        doubt = (scale.square() + offsets.square().sum()) / len(y)  # so that a perfect fit stays finite
        total = losses @ weight / weight.sum() + doubt
        total.backward()
        return total

    solver.step(loss)
    gain, offset = scale.detach().exp(), _BELIEVED * offsets.detach()
    return Head(head.weight * gain, head.bias * gain + offset, head.left_out * gain + offset, head.nulls)


def _shrinking(nulls: Tensor, power: float) -> tuple[Tensor, Tensor]:
    """(R, D) orthonormal axes, and the share that is lost along each."""
    squares, turned = torch.linalg.eigh((nulls @ nulls.T).double())
    squares = squares.clamp_min(1e-9)
    return (turned / squares.sqrt()).T.float() @ nulls, (1 - (1 + squares) ** -power).float()
