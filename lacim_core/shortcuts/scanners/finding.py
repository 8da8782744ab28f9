"""Find scanners with no label. Their technical traces part a cohort far more cleanly than anatomy does."""

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.networks import scanning

_FEWEST = 6  # subjects of a scanner
_MOST = 8
_STARTS, _COMPONENTS, _REFITS, _PENALTY = 8, 6, 10, 0.03
_MOST_ROWS = 1500


def clusters(traces: Tensor, subject: Tensor) -> tuple[Tensor, float]:
    """Each row's scanner, the commonest first, and the narrowest gap between two, in standard deviations.

    Each group is cut in two for as long as the gap is wider than any that one scanner's heads leave by chance.
    """
    k, gaps, scanner = torch.zeros(len(traces), dtype=torch.long), [], 0
    while scanner <= int(k.max()) < _MOST - 1:
        rows = (k == scanner).nonzero()[:, 0]
        gap, side = _best_cut(traces[rows], subject[rows])
        if gap:
            k[rows[side]] = int(k.max()) + 1
            gaps.append(gap)
        else:
            scanner += 1
    return by_size(k), min(gaps, default=0.0)


def by_size(k: Tensor) -> Tensor:
    """Renumbered, with the commonest first."""
    return k.bincount().argsort(descending=True, stable=True).argsort()[k]


def _best_cut(traces: Tensor, subject: Tensor) -> tuple[float, Tensor]:
    """From the likeliest starts, cut the held-out scores of a fit to the sides until they settle. 0 if none is wide."""
    people = subject.unique(return_inverse=True)[1]  # One person's many scans would make a cluster of their own.
    first = torch.zeros(int(people.max()) + 1, dtype=torch.long).scatter_reduce(
        0, people, torch.arange(len(people)), "amin", include_self=False
    )
    first = first[:: -(-len(first) // _MOST_ROWS)]
    best, side = 4.8 + 60 / len(first), None
    if len(first) < 2 * _FEWEST:
        return 0.0, first
    standard = ((traces - traces[first].mean(0)) / traces[first].std(0).clamp_min(1e-9)).clamp(-4, 4).double()
    for values in (
        *(standard := standard - standard[first].mean(0)).split(list(scanning.TRACES.values()), 1),
        standard,
    ):
        left, sizes, right = torch.linalg.svd(values[first], full_matrices=False)
        shrunk = sizes / (sizes.square() + _PENALTY * len(first))
        hat = (left * sizes * shrunk) @ left.T + 1 / len(first)
        k, gaps = _cut(torch.cat([values[first], left[:, :_COMPONENTS]], 1))
        k, own = k[:, gaps.topk(_STARTS).indices], hat.diag()[:, None]
        for _ in range(_REFITS):
            k, gaps = _cut((hat @ k - own * k) / (1 - own))
        if gaps.max() > best:
            best, target = float(gaps.max()), k[:, gaps.argmax()]
            scores = values @ (right.T @ (shrunk * (left.T @ target)))
            side = scores > (scores[first][target > 0].mean() + scores[first][target == 0].mean()) / 2
    return (best, side) if side is not None and side.any() and not side.all() else (0.0, first)


def _cut(scores: Tensor) -> tuple[Tensor, Tensor]:
    """2-means for each column: the sides, and the gap between their means."""
    count, sums = len(scores), scores.sort(0).values.cumsum(0)
    below = torch.arange(_FEWEST, count - _FEWEST + 1)
    low, high = sums[below - 1] / below[:, None], (sums[-1] - sums[below - 1]) / (count - below[:, None])
    between, at = ((below * (count - below) / count)[:, None] * (high - low).square()).max(0, keepdim=True)
    within = (scores.var(0) * (count - 1) - between[0]) / (count - 2)
    return (scores > ((low + high) / 2).gather(0, at)).double(), (high - low).gather(0, at)[0] / (within + 1e-12).sqrt()


def discriminant(standard: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """Fisher's (D, scanners) weights, and their biases."""
    sides = functional.one_hot(k).double()
    values, sizes = standard.double(), sides.sum(0).clamp_min(1)
    centres = sides.T @ values / sizes[:, None]
    rest = values - centres[k]
    within = rest.T @ rest / len(k)
    # So many traces need more scans than a small cohort has, and then count more as if they were independent.
    share = min(max(values.shape[1] / (2 * len(k)), 0.05), 0.9)
    weight = torch.linalg.solve(within.lerp(within.diag().diag(), share) + 1e-3 * torch.eye(len(within)), centres.T)
    bias = -(centres * weight.T).sum(1) / 2
    return weight.float(), bias.float()


def readings(standard: Tensor, k: Tensor, subject: Tensor) -> Tensor:
    """(N, scanners) probabilities, each from a discriminant that did not see the subject."""
    fold, found = subject.unique(return_inverse=True)[1] % 10, torch.zeros(len(k), int(k.max()) + 1)
    for held in (fold == index for index in fold.unique()):
        if not held.all():
            weight, bias = discriminant(standard[~held], k[~held])
            found[held, : len(bias)] = (standard[held] @ weight + bias).softmax(1)
    return found
