"""Maps of groups of people. Each subject counts once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lacim_core.analysis import saliency
from lacim_core.data.samples import Samples
from lacim_core.domains.brains.registration import template
from lacim_core.errors import InputError
from lacim_core.models.model import Model

PERMUTATIONS = 1000
LEVEL = 0.05
_TINY = 1e-9


def one_for_each_subject(samples: Samples) -> Samples:
    """Of a subject's several rows they take turns, so that the phantom's scanners are evenly used in every class."""
    rows: dict[int, list[int]] = {}
    for row, subject in enumerate(samples.subject.tolist()):
        rows.setdefault(subject, []).append(row)
    turns, chosen = dict.fromkeys(samples.y.tolist(), 0), []
    for own in rows.values():
        label = int(samples.y[own[0]])
        chosen.append(own[turns[label] % len(own)])
        turns[label] += 1
    return samples[chosen]


def subject_maps(model: Model, samples: Samples, how: str = "gradient") -> Tensor:
    """(N, D, D, D) maps. Each has a mean of 1, so that none outweighs the rest."""

    def explained(x: Tensor) -> Tensor:
        if how == "gradient":
            return saliency.gradient_maps(model, x)
        return torch.stack([saliency.explain(model, one, how).values.abs() for one in x])

    maps = samples.mapped(explained)[0]
    return maps.div_(maps.mean((1, 2, 3), keepdim=True).clamp_min(1e-30))


@dataclass(frozen=True)
class Difference:
    t: np.ndarray  # in the brain, and 0 outside it
    threshold: float  # that the largest |t| passes in at most 5% of draws when the groups' means are equal

    @property
    def passing(self) -> np.ndarray:
        return np.where(np.abs(self.t) > self.threshold, self.t, 0)


def difference(first: Tensor, second: Tensor) -> Difference:
    """Of two groups' (N, D, D, D) maps."""
    inside = torch.from_numpy(template.brain(first.shape[-1]))
    t, threshold = welch_test(first[:, inside], second[:, inside])
    return Difference(torch.zeros(inside.shape).masked_scatter(inside, t).numpy(), threshold)


def welch_test(first: Tensor, second: Tensor) -> tuple[Tensor, float]:
    """Welch's t for each column of two (N, V) groups, and a threshold that holds for all the columns at once.

    The threshold is the higher of two. Shuffling the groups is exact for maps of any shape, if the groups spread alike
    (Nichols and Holmes 2002). Drawing each group again from itself, less its mean, keeps its own spread and skew.
    """
    sizes = len(first), len(second)
    if min(sizes) < 2:
        raise InputError("a difference needs at least two subjects in each group")
    values = torch.cat([first, second])
    values = torch.nn.functional.normalize(values - values.mean(0), dim=0)
    generator, in_first = torch.Generator().manual_seed(0), (torch.arange(len(values)) < sizes[0]).float()

    def shuffled(chosen: Tensor) -> Tensor:
        sums, squares = chosen @ values, chosen @ values.square()
        return _welch((sums, values.sum(0) - sums), (squares, values.square().sum(0) - squares), sizes)

    residuals = [group - group.mean(0) for group in values.split(sizes)]

    def redrawn(counts: Tensor) -> Tensor:
        pairs = list(zip(counts.split(sizes, 1), residuals, strict=True))
        return _welch([own @ rest for own, rest in pairs], [own @ rest.square() for own, rest in pairs], sizes)

    shuffles = in_first[torch.rand(PERMUTATIONS, len(values), generator=generator).argsort(1)]
    picks = [torch.randint(n, (PERMUTATIONS, n), generator=generator) for n in sizes]
    counts = torch.cat([torch.zeros(own.shape).scatter_add(1, own, torch.ones(own.shape)) for own in picks], 1)
    largest = [
        torch.cat([statistic(part).abs().amax(1) for part in draws.split(20)])
        for statistic, draws in ((shuffled, shuffles), (redrawn, counts))
    ]
    threshold = max(float(own.quantile(1 - LEVEL, interpolation="higher")) for own in largest)
    return shuffled(in_first), 1.001 * threshold  # A draw that equals the groups themselves differs by rounding.


def _welch(sums: Sequence[Tensor], squares: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    means = [total / n for total, n in zip(sums, sizes, strict=True)]
    errors = [(own / n - mean.square()) / (n - 1) for own, mean, n in zip(squares, means, sizes, strict=True)]
    return (means[0] - means[1]) / (errors[0] + errors[1]).clamp_min(_TINY).sqrt()
