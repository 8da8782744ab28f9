"""Small networks for images and volumes of any size, made to train on a laptop's CPU."""

import math

from torch import Tensor, nn

from lacim_core.networks.decoders import DecoderNetwork
from lacim_core.networks.family import Encoder, Family, batch_norm, convolution
from lacim_core.networks.heads import mlp

_WIDTH = 128
_CELL = 4


class Compact(Family):
    def encoder(self) -> Encoder:
        (channels, *sides), axes = self.shape, len(self.shape) - 1
        stages: list[nn.Module] = []
        while not stages or max(sides) > 4:
            wider, kernel = min(16 * 2 ** len(stages), _WIDTH), 3 if stages else 5
            halve = convolution(axes, channels, wider, kernel, stride=2, bias=False)
            stages.append(nn.Sequential(halve, batch_norm(axes, wider), nn.SiLU()))
            channels, sides = wider, [math.ceil(side / 2) for side in sides]
        dense = nn.Sequential(nn.Flatten(), nn.Linear(channels * math.prod(sides), _WIDTH), nn.SiLU())
        return Encoder(stages, dense, _WIDTH)

    def decoder_network(self, inputs: int, channels: int) -> DecoderNetwork:
        """The last layer paints cells of 4 pixels a side, so that no layer runs at full size."""
        sides, axes = self.shape[1:], len(self.shape) - 1
        doublings = max(0, math.ceil(math.log2(max(sides) / 32)))
        grid = (16, *(math.ceil(side / _CELL / 2**doublings) for side in sides))
        body = nn.Sequential(mlp(inputs, math.prod(grid), hidden=_WIDTH), nn.SiLU(), nn.Unflatten(1, grid))
        body.extend([convolution(axes, 16, 32, 3), nn.SiLU()])
        for _ in range(doublings):
            body.extend([nn.Upsample(scale_factor=2), convolution(axes, 32, 32, 3), nn.SiLU()])
        body.extend([convolution(axes, 32, channels * _CELL**axes, 3), _UnfoldCells()])
        return DecoderNetwork(body, (channels, *sides))


class _UnfoldCells(nn.Module):
    """A pixel shuffle for any number of axes: (N, C·4^A, *grid) to (N, C, *(4·grid))."""

    def forward(self, x: Tensor) -> Tensor:
        grid, axes = x.shape[2:], x.dim() - 2
        order = [position for axis in range(axes) for position in (2 + axes + axis, 2 + axis)]
        cells = x.unflatten(1, (-1, *[_CELL] * axes)).permute(0, 1, *order)
        return cells.reshape(len(x), -1, *(side * _CELL for side in grid))
