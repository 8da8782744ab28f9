"""Synthetic scanner effects: by default each scanner bends the contrast and shades the head in its own way."""

from functools import cache

import torch
from torch import Tensor

from lacim_core.domains.brains.synthetic import artefacts

NAMES = ("scanner A", "scanner B", "scanner C")
SHADING = "shading"
EFFECTS = (SHADING, *artefacts.KINDS)
_GAMMA = torch.tensor([1.0, 0.75, 1.3])
_SHADING = torch.tensor([[0.0, 0.0, 0.0], [0.0, 0.22, 0.0], [0.0, 0.0, 0.25]])  # towards the right, front and top


@cache
def _fields(side: int) -> Tensor:
    along = torch.linspace(-1, 1, side)
    return torch.einsum(
        "ka,a...->k...", _SHADING, torch.stack(torch.meshgrid(along, along, along, indexing="ij"))
    ).exp()


def apply(x: Tensor, scanner: Tensor, effect: str = SHADING) -> Tensor:
    """(N, 1, D, D, D) as scanner A saw them, to what each of (N,) scanners would."""
    if effect != SHADING:
        heads = zip(x[:, 0], scanner.tolist(), strict=True)
        return torch.stack([artefacts.apply(head, own, effect) for head, own in heads])[:, None]
    return (x ** _GAMMA[scanner].view(-1, 1, 1, 1, 1) * _fields(x.shape[-1])[scanner, None]).clamp(0, 1)


def undo(x: Tensor, scanner: Tensor) -> Tensor:
    return (x / _fields(x.shape[-1])[scanner, None]) ** (1 / _GAMMA[scanner].view(-1, 1, 1, 1, 1))


def recognise(x: Tensor, typical: Tensor) -> Tensor:
    """Which scanner makes the `typical` (1, D, D, D) head most like each of `x`."""
    seen = apply(typical.expand(len(NAMES), *typical.shape), torch.arange(len(NAMES)))
    return torch.cdist(x.flatten(1), seen.flatten(1)).argmin(1)
