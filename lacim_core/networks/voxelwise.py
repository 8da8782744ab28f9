"""An encoder for small cohorts of registered scans: two fixed maps of each head, and a weight for each place in them.

A convolutional encoder must learn what to measure as well as where, and a hundred scans are too few for that.
"""

import torch
from torch import Tensor, nn

from lacim_core.networks.family import Encoder
from lacim_core.networks.volumes import Volumes

_WIDTH = 12  # as many numbers as S and Z hold on brains
CELLS, _SHADING_CELLS = 24, 12  # a side of the maps, and of the shading that is divided out
_MM = 1 / 192  # of the side of the cube that scans are registered to
_IN_HEAD = 0.3  # of the mean head's brightest cell


class _Blur(nn.Module):
    """A Gaussian blur of cubes, sampled at so many cells a side. Three products are far faster than a convolution."""

    kernel: Tensor

    def __init__(self, side: int, spread: float, cells: int) -> None:
        """`spread` is its standard deviation, as a share of the cube's side."""
        super().__init__()
        voxels, centres = ((torch.arange(count) + 0.5) / count for count in (side, cells))
        weights = (-0.5 * ((voxels[:, None] - centres) / spread).square()).softmax(0)
        # The far tails would give denormal numbers, which slow a CPU down.
        self.register_buffer("kernel", weights * (weights > 1e-6))

    def forward(self, x: Tensor) -> Tensor:
        x = self.kernel.T @ (x @ self.kernel)
        return (self.kernel.T @ x.flatten(3)).unflatten(3, x.shape[3:])


class TissueMaps(nn.Module):
    """(N, 1, D, D, D) to (N, 2, 24, 24, 24): each place's brightness, and how much it differs from its neighbours.

    The first shows where fluid has replaced tissue, and the second how wide the sulci are and how sharp the borders.
    Both are in standard deviations over the training scans, and 0 outside the head.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.shading = _Blur(side, 14 * _MM, _SHADING_CELLS)
        self.enlarged = _Blur(_SHADING_CELLS, 8 * _MM, side)
        self.neighbours = _Blur(side, 4 * _MM, side)
        self.level, self.detail = _Blur(side, 2.4 * _MM, CELLS), _Blur(side, 4.4 * _MM, CELLS)
        self.register_buffer("mean", torch.zeros(2, CELLS, CELLS, CELLS))
        self.register_buffer("scale", torch.ones_like(self.mean))

    def start_from(self, x: Tensor) -> None:
        maps = torch.cat([self.measured(part) for part in x.split(8)])
        self.mean, spread = maps.mean(0), maps.std(0, correction=0)
        inside = self.mean[0] >= _IN_HEAD * self.mean[0].max()
        floor = 0.1 * spread[:, inside].mean(1).view(2, 1, 1, 1) + 1e-4
        self.scale = inside / (spread + floor)

    def forward(self, x: Tensor) -> Tensor:
        return (self.measured(x) - self.mean) * self.scale

    def measured(self, x: Tensor) -> Tensor:
        """Half the input gives half the maps, so integrated gradients from a black image add up."""
        even = x * self.enlarged(self._gain(x))
        level, detail = self.level(even), self.detail((even - self.neighbours(even)).abs())
        # A scan's overall sharpness comes from its scanner and its resampling, so only the detail's share is kept.
        return torch.cat([level, detail * (_overall(level) / _overall(detail))], 1)

    def _gain(self, x: Tensor) -> Tensor:
        """What evens out smooth shading: the brightness of bright tissue over the head, against that nearby."""
        weights, sums = self.shading(weight := x * x), self.shading(weight * x.abs())  # Noise can dip below 0.
        # A little of the whole head stands in where there is no tissue nearby.
        near = (sums + 1e-3 * _overall(sums)) / (weights + 1e-3 * _overall(weights))
        return _overall(sums) / _overall(weights) / near


def _overall(x: Tensor) -> Tensor:
    """Each cube's mean, kept above 0 so that a black one can be divided by it."""
    return x.mean((2, 3, 4), keepdim=True).clamp_min(1e-15)


class _Contributions(nn.Module):
    """What each place adds to each feature. Their sum is the feature, so Grad-CAM here is exact.

    Adam gives every weight about the same size. A squared gate that starts nearly shut opens fastest where the scans
    agree, so a small lesion stands out in a saliency map.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(2, _WIDTH, CELLS, CELLS, CELLS))
        self.gate = nn.Parameter(torch.full((1, 2, CELLS, CELLS, CELLS), 0.02))

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps * (5 * self.gate).square()
        return (maps[:, :1] * self.weight[0]).addcmul(maps[:, 1:], self.weight[1])


class _Total(nn.Module):
    def forward(self, contributions: Tensor) -> Tensor:
        return 0.01 * contributions.sum((2, 3, 4))  # about one over the root of the number of places in a head


class _VoxelwiseEncoder(Encoder):
    has_exact_cam = True

    def start_from(self, x: Tensor) -> None:
        maps = self.stages[0]
        assert isinstance(maps, TissueMaps)
        maps.start_from(x)

    def describe(self, x: Tensor) -> Tensor:
        """Its features, and how far each map lies from the training scans'. Shading and sharpness do not count."""
        maps = self.stages[0](x)
        return torch.cat([self.dense(self.stages[1](maps)), maps.square().mean((2, 3, 4)).sqrt()], 1)

    @property
    def cam_layer(self) -> nn.Module:
        return self.stages[-1]


class Voxelwise(Volumes):
    """Its decoders are those of `compact`."""

    def encoder(self) -> Encoder:
        return _VoxelwiseEncoder([TissueMaps(self.shape[-1]), _Contributions()], _Total(), _WIDTH)
