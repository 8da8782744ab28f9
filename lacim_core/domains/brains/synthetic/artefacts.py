"""Synthetic scanner effects that are no change of contrast, so that the scanner decoder cannot draw them."""

import zlib

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.domains.brains.registration import template

KINDS = ("noise", "sharpness", "ghosting")
_NOISE = (0.0, 0.04, 0.08)  # of full brightness
_BLUR_MM, _SHARPENING = 2.4, 1.0
_GHOST, _GHOST_MM = 0.15, 24


def apply(x: Tensor, scanner: int, kind: str) -> Tensor:
    """One (D, D, D) head as that scanner sees it. The first adds nothing, and what was blacked out stays so."""
    if not scanner:
        return x
    if kind == "noise":  # Rician, and another draw for each head
        seed = zlib.crc32(x.contiguous().numpy().tobytes()) + scanner
        real, imaginary = _NOISE[scanner] * torch.randn(2, *x.shape, generator=torch.Generator().manual_seed(seed))
        seen = torch.hypot(x + real, imaginary)
    elif kind == "sharpness":
        seen = _blurred(x) if scanner == 1 else x + _SHARPENING * (x - _blurred(x))
    else:  # Faint copies along the phase axis: front to back, or left to right.
        shift, axis = round(_GHOST_MM * len(x) / template.BOX_MM), 2 - scanner
        seen = x.lerp((x.roll(shift, axis) + x.roll(-shift, axis)) / 2, _GHOST)
    return seen.clamp(0, 1) * (x > 0)


def recognise(x: Tensor, usual: Tensor, kind: str, count: int) -> Tensor:
    """For each of (N, D, D, D), the scanner that makes a `usual` head most like it: in its grain, or by its ghosts."""

    def signs(heads: Tensor) -> Tensor:
        if kind == "ghosting":
            return heads.flatten(1)
        return torch.stack([(head - _blurred(head)).abs().mean() for head in heads])[:, None].clamp_min(1e-9).log()

    return torch.cdist(signs(x), signs(torch.stack([apply(usual, scanner, kind) for scanner in range(count)]))).argmin(
        1
    )


def _blurred(x: Tensor) -> Tensor:
    sigma = _BLUR_MM * len(x) / template.BOX_MM
    reach = round(2 * sigma)
    weights = (-0.5 * (torch.arange(-reach, reach + 1) / sigma).square()).softmax(0)
    for _ in range(3):
        x = (functional.pad(x, (reach, reach)).unfold(2, len(weights), 1) @ weights).permute(2, 0, 1)
    return x.contiguous()
