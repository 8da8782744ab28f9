"""The scanners of a training set: which one took a scan, and how another would have seen it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.networks import scanning
from lacim_core.networks.scanning import PATTERNS, SIDE

MOST_SCANNERS = 20
TRACES, SETTINGS = sum(scanning.TRACES.values()), sum(scanning.SETTINGS.values())
NEVER = -1e4  # the score of a place that holds no scanner
_FURTHEST = 5.0  # standard deviations. A lesion or an occlusion can throw a trace further, and must not decide.


class Traces(nn.Module):
    """(N, 1, D, D, D) to (N, TRACES) technical measures, taken against the mean head. No label goes into them."""

    head: Tensor
    unmixing: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("head", torch.zeros(SIDE, SIDE, SIDE))
        self.register_buffer("unmixing", torch.zeros(PATTERNS, PATTERNS))

    def start_from(self, x: Tensor) -> None:
        self.head = head = _at_side(x).mean(0)
        patterns = torch.autograd.functional.jacobian(lambda change: scanning.likeness(change[None], head)[0], head)
        overlap = scanning.likeness(patterns, head).double()
        self.unmixing = (overlap + (1e-3 * overlap.diag() + 1e-9).diag()).inverse().float().contiguous()

    def forward(self, x: Tensor) -> Tensor:
        x, inside = _at_side(x), (self.head > 0.3 * self.head.max()).float()
        return torch.cat(
            [scanning.likeness(x - self.head, self.head) @ self.unmixing, scanning.statistics(x, inside)], 1
        )


class Scanners(nn.Module):
    """It holds one scanner until more are set."""

    mean: Tensor
    spread: Tensor
    weight: Tensor
    bias: Tensor
    settings: Tensor  # (scanners, scanners, SETTINGS) that turn the first's scans into the second's

    def __init__(self) -> None:
        super().__init__()
        self.traces = Traces()
        self.register_buffer("mean", torch.zeros(TRACES))
        self.register_buffer("spread", torch.ones(TRACES))
        self.register_buffer("weight", torch.zeros(TRACES, MOST_SCANNERS))
        self.register_buffer("bias", torch.tensor([0.0, *[NEVER] * (MOST_SCANNERS - 1)]))
        self.register_buffer("settings", torch.zeros(MOST_SCANNERS, MOST_SCANNERS, SETTINGS))

    @property
    def count(self) -> int:
        return int((self.bias > NEVER).sum())

    def standardise_by(self, traces: Tensor) -> Tensor:
        self.mean, self.spread = traces.mean(0), traces.std(0, correction=0).clamp_min(1e-6)
        return self.standardised(traces)

    def standardised(self, traces: Tensor) -> Tensor:
        return ((traces - self.mean) / self.spread).clamp(-_FURTHEST, _FURTHEST)

    def forward(self, x: Tensor) -> Tensor:
        """(N, MOST_SCANNERS) probabilities. They pass no gradient, so that a map shows the anatomy's part alone."""
        return (self.standardised(self.traces(x.detach())) @ self.weight + self.bias).softmax(1)

    def swapped(self, x: Tensor, other: Tensor) -> Tensor:
        """Each scan as the (N, MOST_SCANNERS) mixture of `other` scanners would have seen it."""
        settings = torch.einsum("na,nb,abs->ns", self(x), other, self.settings)
        return scanning.scanned(x, settings, torch.Generator().manual_seed(0))


def _at_side(x: Tensor) -> Tensor:
    """By picking voxels, since an average would hide the grain."""
    return (x if x.shape[-1] == SIDE else functional.interpolate(x, SIDE))[:, 0]
