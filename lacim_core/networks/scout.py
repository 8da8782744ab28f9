"""A shallow network that sees what an image holds but hardly where, and so learns a shortcut before the subject."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.networks.family import batch_norm, convolution
from lacim_core.system.transfer import layout

_WIDTHS = (16, 24, 32)
_MOST_VALUES = {2: 64**2, 3: 16**3}  # for each channel, by the number of axes


class Scout(nn.Module):
    """Describes (N, *shape) at three depths, by the mean and the largest value of each filter, and classifies each."""

    COLUMNS = tuple(slice(2 * sum(_WIDTHS[:i]), 2 * sum(_WIDTHS[: i + 1])) for i in range(3))  # of the depths, joined

    def __init__(self, shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        axes, (first, second, third) = len(shape) - 1, _WIDTHS
        self.factor = shrinking(shape)
        side = max(shape[1:]) // self.factor
        halve = (nn.MaxPool2d, nn.MaxPool3d)[axes - 2](2, ceil_mode=True)
        self.stages = nn.ModuleList(
            [
                nn.Sequential(convolution(axes, shape[0], first, 9 - 2 * axes, stride=1 + (side > 40)), nn.ReLU()),
                nn.Sequential(halve, convolution(axes, first, second, 3, 2), batch_norm(axes, second), nn.ReLU()),
                nn.Sequential(convolution(axes, second, third, 3), batch_norm(axes, third), nn.ReLU()),
            ]
        )
        self.heads = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(2 * width, affine=False), nn.Linear(2 * width, outputs)) for width in _WIDTHS
        )

    def describe(self, x: Tensor) -> list[Tensor]:
        x, descriptions = shrunk(x, self.factor), []
        x = x.contiguous(memory_format=layout(x.device, x.dim() - 2))
        largest = functional.max_pool2d if x.dim() == 4 else functional.max_pool3d
        for stage in self.stages:
            x = stage(x)
            # Summed with the channels last, so that its gradient has the layout of `x` and need not be transposed.
            mean = x.movedim(1, -1).flatten(1, -2).sum(1) / math.prod(x.shape[2:])
            descriptions.append(torch.cat([mean, largest(x, x.shape[2:]).flatten(1)], 1))
        return descriptions

    def forward(self, x: Tensor) -> Tensor:
        """(depths, N, outputs)."""
        return torch.stack([head(values) for head, values in zip(self.heads, self.describe(x), strict=True)])


def shrinking(shape: tuple[int, ...]) -> int:
    """By how much a scout shrinks each side of its input."""
    axes = len(shape) - 1
    return math.ceil((math.prod(shape[1:]) / _MOST_VALUES[axes]) ** (1 / axes) - 1e-6)


def shrunk(x: Tensor, factor: int) -> Tensor:
    """Images or volumes, averaged over blocks of `factor` a side."""
    if factor <= 1:
        return x
    kernel: Any = tuple(min(factor, side) for side in x.shape[2:])
    return (functional.avg_pool2d if x.dim() == 4 else functional.avg_pool3d)(x, kernel, ceil_mode=True)
