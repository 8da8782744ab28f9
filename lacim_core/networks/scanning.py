"""What a scanner does to a registered head, as a few numbers: how to apply them, draw them, and measure their traces.

A scanner shades the head, bends its contrast, distorts it, spreads each point along each axis (blur, ringing and
ghosts), and adds noise. Nothing here knows of any one scanner or dataset.
"""

from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SIDE = 48  # voxels, of 4 mm, at which a scan is measured
_POWERS = [powers for total in range(4) for powers in product(range(4), repeat=3) if sum(powers) == total]
_CURVES, _BENDS, _LAGS, _LEVELS, _BANDS = 4, 10, 16, 12, 8
SETTINGS = {"shading": len(_POWERS), "contrast": _CURVES, "distortion": 3 * _BENDS, "spread": 3 * _LAGS, "noise": 1}
TRACES = {"shading": len(_POWERS), "distortion": 3 * _BENDS, "ghosts": 3 * _LAGS, "contrast": _LEVELS}
TRACES |= {"grain": 3 * _BANDS}
PATTERNS = len(_POWERS) + 3 * _BENDS + 3 * _LAGS
_NOISE = 0.05  # of full brightness, at a setting of 1. Settings add up as variances.


def drawn(count: int, generator: torch.Generator) -> Tensor:
    """(count, settings) simulated scanners. Each has about half of the kinds of fault, at a random strength."""

    def normal(*shape: int) -> Tensor:
        return torch.randn(count, *shape, generator=generator)

    def sometimes(values: Tensor) -> Tensor:
        return values.flatten(1) * (normal(1) > 0)

    degree = torch.tensor([max(sum(powers), 1) for powers in _POWERS])
    lag = torch.randint(3 * _LAGS, (count,), generator=generator)
    blur = (0.08 * normal(1, 1) + 0.05 * normal(3, 1)) * 0.2 ** torch.arange(_LAGS)
    kinds = (
        sometimes(0.12 * normal(len(_POWERS)) / degree),
        sometimes(0.06 * normal(_CURVES) / torch.arange(1, _CURVES + 1)),
        sometimes(0.15 * normal(3, _BENDS)),
        sometimes(blur) + sometimes(0.06 * normal(1) * functional.one_hot(lag, 3 * _LAGS)),
        sometimes(normal(1).abs()),
    )
    return torch.cat(kinds, 1)


def scanned(x: Tensor, settings: Tensor, generator: torch.Generator) -> Tensor:
    """(N, 1, D, D, D) heads through (N, settings) scanners. Zeros change nothing, and a negative noise smooths."""
    shading, contrast, distortion, spread, noise = settings.split(list(SETTINGS.values()), 1)
    side, seen = x.shape[-1], x[:, 0]
    fields = _polynomials(side, x)
    moves = torch.tensordot(distortion.unflatten(1, (3, -1)), fields[:_BENDS], 1) * side / SIDE
    seen = seen + sum(moves[:, axis] * _slope(seen, axis) for axis in range(3))
    seen = seen + sum(own.view(-1, 1, 1, 1) * (torch.pi * n * seen).sin() for n, own in enumerate(contrast.T, 1))
    seen = seen * torch.tensordot(shading, fields, 1).exp()
    taps = spread.unflatten(1, (3, -1)).clone()
    taps[:, :, 0] += 0.08 * (-noise).clamp(0, 1.5)
    for along in taps.unbind(1):
        seen = seen.movedim(1, -1)
        seen = seen + (seen.flatten(1, 2) @ torch.tensordot(along, _echoes(side, x), 1)).view(seen.shape)
    grain = torch.randn(2, 1, *seen.shape[1:], generator=generator).to(x.device)
    real, imaginary = grain * _NOISE * noise.clamp_min(0).sqrt().view(-1, 1, 1, 1)
    return torch.hypot(seen.clamp_min(0) + real, imaginary).clamp(0, 1)[:, None] * (x > 0)


def likeness(change: Tensor, head: Tensor) -> Tensor:
    """(N, PATTERNS): the product of (N, SIDE, SIDE, SIDE) with what each setting of shading, distortion and spread
    does to `head`."""
    change, fields = change * (head > 0.02), _polynomials(SIDE, head).flatten(1)
    bent = [(change * _slope(head[None], axis)).flatten(1) @ fields[:_BENDS].T for axis in range(3)]
    pairs = [change.movedim(axis + 1, 1).flatten(2) @ head.movedim(axis, 0).flatten(1).T for axis in range(3)]
    echoed = [own.flatten(1) @ _echoes(SIDE, head).flatten(1).T for own in pairs]
    return torch.cat([(change * head).flatten(1) @ fields.T, *bent, *echoed], 1)


def statistics(x: Tensor, inside: Tensor) -> Tensor:
    """For (N, SIDE, SIDE, SIDE): the share of `inside` that is under each level, and each axis's power by band."""
    levels, share = torch.linspace(0.05, 0.9, _LEVELS, device=x.device), inside.flatten() / inside.sum().clamp_min(1)
    under = [torch.sub(25 * level, x.flatten(1), alpha=25).sigmoid_() @ share for level in levels]
    at = torch.arange(SIDE, device=x.device)
    waves = (torch.pi * (at[:, None] + 0.5) * at / SIDE).cos()
    power = [
        (x.movedim(axis, -1) @ waves).square().mean((1, 2)).unflatten(1, (_BANDS, -1)).mean(2) for axis in (1, 2, 3)
    ]
    return torch.cat([torch.stack(under, 1), (torch.cat(power, 1) + 1e-8).log()], 1)


def _slope(x: Tensor, axis: int) -> Tensor:
    return (x.roll(-1, axis + 1) - x.roll(1, axis + 1)) / 2


def _polynomials(side: int, like: Tensor) -> Tensor:
    return torch.from_numpy(_legendre(side)).to(like.device)


@cache
def _legendre(side: int) -> np.ndarray:
    along = np.polynomial.legendre.legvander(np.linspace(-1.15, 1.15, side).clip(-1, 1), 3).T
    return np.stack([np.einsum("a,b,c->abc", *along[list(powers)]) for powers in _POWERS]).astype(np.float32)


def _echoes(side: int, like: Tensor) -> Tensor:
    """(lags, side, side): each takes brightness from a point, and lays it that far away on both sides."""
    apart, lags = np.abs(np.arange(side)[:, None] - np.arange(side)), np.rint(np.arange(1, _LAGS + 1) * side / SIDE)
    return torch.from_numpy((apart == lags[:, None, None]) - 2 * np.eye(side, dtype=np.float32)).to(like.device)
