"""An encoder with nothing to learn, for a linear model."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from lacim_core.networks.family import Encoder

_MOST_VALUES = 16_384


class FlatEncoder(Encoder):
    """Standardises each value, and scales rows to a length of about 1. Large inputs are first averaged over blocks."""

    mean: Tensor
    scale: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        channels, *sides = shape
        factor = math.ceil((math.prod(shape) / _MOST_VALUES) ** (1 / len(sides))) if sides else 1
        kernel: Any = tuple(min(factor, side) for side in sides)
        stages = [(nn.AvgPool2d, nn.AvgPool3d)[len(sides) - 2](kernel, ceil_mode=True)] if sides else []
        super().__init__([*stages], nn.Flatten(), channels * math.prod(math.ceil(side / factor) for side in sides))
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("scale", torch.ones(self.width))

    def start_from(self, x: Tensor) -> None:
        values = super().forward(x)
        spread = values.std(0, correction=0)
        if x.dim() > 2:  # Pixels share a unit, so a nearly constant one need not be blown up. Columns may not.
            spread = spread + 0.1 * spread.mean()
        spread = torch.where(spread > 1e-6 * values.abs().amax(0), spread, 1.0)
        self.mean, self.scale = values.mean(0), spread * math.sqrt(self.width)

    def forward(self, x: Tensor) -> Tensor:
        return (super().forward(x) - self.mean) / self.scale
