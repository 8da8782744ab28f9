"""Maps of groups of people. Each subject counts once."""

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
    threshold: float  # that the largest |t| passes in 5% of shuffles of the groups

    @property
    def passing(self) -> np.ndarray:
        return np.where(np.abs(self.t) > self.threshold, self.t, 0)


def difference(first: Tensor, second: Tensor) -> Difference:
    """Student's t for two groups' maps, with a threshold that holds for the whole brain (Nichols and Holmes 2002)."""
    if min(len(first), len(second)) < 2:
        raise InputError("a difference needs at least two subjects in each group")
    inside = torch.from_numpy(template.brain(first.shape[-1]))
    values = torch.cat([first[:, inside], second[:, inside]])
    values = torch.nn.functional.normalize(values - values.mean(0), dim=0)
    group = (torch.arange(len(values)) < len(first)).float()
    group, generator = (group - group.mean()) / (group - group.mean()).norm(), torch.Generator().manual_seed(0)
    shuffled = torch.stack([group[torch.randperm(len(group), generator=generator)] for _ in range(PERMUTATIONS)])
    largest = torch.cat([(part @ values).abs().amax(1) for part in shuffled.split(100)])

    def as_t(correlation: Tensor) -> Tensor:
        return correlation * ((len(values) - 2) / (1 - correlation.square()).clamp_min(1e-9)).sqrt()

    t = torch.zeros(inside.shape).masked_scatter(inside, as_t(group @ values))
    return Difference(t.numpy(), float(as_t(largest.quantile(1 - LEVEL, interpolation="higher") + 1e-6)))
