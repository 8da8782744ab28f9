"""Small networks for registered brains, where each voxel is the same place in everyone."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.networks.decoders import Decoder, DecoderNetwork
from lacim_core.networks.family import Encoder, Family, convolution
from lacim_core.networks.heads import mlp
from lacim_core.system.transfer import to_device

_WIDTH = 64
_COARSE = 24  # the most cells a side of what is learned for each place
_NOISE = 0.1


class _Attention(nn.Module):
    """Takes away the mean head, reads blocks of 2³ voxels, and learns how much each block counts.

    Weight decay closes the blocks that do not help. The blocks become channels: a convolution over one channel at full
    size would take longer than the rest of the network.
    """

    mean: Tensor
    used: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.gate = nn.Parameter(torch.full((1, 1, *(math.ceil(side / 2) for side in shape[1:])), 0.05))
        self.register_buffer("used", torch.ones_like(self.gate))

    def forward(self, x: Tensor) -> Tensor:
        x = x - self.mean
        if any(odd := [side % 2 for side in x.shape[2:]]):
            x = functional.pad(x, [amount for extra in reversed(odd) for amount in (0, extra)])
        order = to_device(torch.from_numpy(_by_blocks(tuple(x.shape[1:]))), x.device)
        gate = (20 * self.gate * self.used).view(-1, 1).expand(-1, 8 * x.shape[1]).flatten()
        blocks = x.flatten(1).index_select(1, order) * gate
        return blocks.unflatten(1, (*self.gate.shape[2:], -1)).permute(0, 4, 1, 2, 3)


@cache
def _by_blocks(shape: tuple[int, ...]) -> np.ndarray:
    """The voxels' places, block after block. Picking them out is ten times as fast as permuting axes of length 2."""
    halves = [length for side in shape[1:] for length in (side // 2, 2)]
    return np.arange(math.prod(shape)).reshape(-1, *halves).transpose(1, 3, 5, 0, 2, 4, 6).flatten()


class _VolumeEncoder(Encoder):
    def start_from(self, x: Tensor) -> None:
        self.get_buffer("stages.0.mean").copy_(x.mean(0))
        # Adam would open the gates of nearly empty blocks on noise alone, and they would fill every saliency map.
        level = functional.max_pool3d(x.mean((0, 1))[None, None], 2, ceil_mode=True)
        self.get_buffer("stages.0.used").copy_(level > 0.1 * level.max())


class _CoarseVolume(nn.Module):
    """A linear map to a coarse volume, enlarged."""

    def __init__(self, inputs: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.sides, self.coarse = shape[1:], (shape[0], *(min(side, _COARSE) for side in shape[1:]))
        self.weight = nn.Parameter(torch.zeros(math.prod(self.coarse), inputs))

    def forward(self, latent: Tensor) -> Tensor:
        return functional.interpolate(self.coarse_volume(latent), self.sides)

    def coarse_volume(self, latent: Tensor) -> Tensor:
        return 0.1 * functional.linear(latent, self.weight).unflatten(1, self.coarse)

    def pooled(self, x: Tensor) -> Tensor:
        factors = [side // cells for side, cells in zip(self.sides, self.coarse[1:], strict=True)]
        if all(side % cells == 0 for side, cells in zip(self.sides, self.coarse[1:], strict=True)):
            return functional.avg_pool3d(x, factors)  # several times faster than the general form
        for side, cells in zip(self.sides, self.coarse[1:], strict=True):  # MPS has no `adaptive_avg_pool3d`.
            at, cell = torch.arange(side, device=x.device)[:, None], torch.arange(cells, device=x.device)
            within = ((at + 1) * cells > cell * side) & (at * cells < (cell + 1) * side)
            x = x.movedim(2, -1) @ (within / within.sum(0))
        return x


class ScannerDecoder(Decoder):
    """S gives the anatomy. Z only bends its contrast and shades it, so a swap cannot shrink a hippocampus."""

    held = False

    def __init__(self, anatomy: DecoderNetwork, z_dim: int) -> None:
        super().__init__()
        self.anatomy, self.scanner = anatomy, mlp(z_dim, 1 + 3**3, hidden=32)

    def start_from(self, x: Tensor) -> None:
        self.anatomy.level.copy_(x.mean(0))

    def hold_back_s(self, held: bool) -> None:
        self.held = held

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        return self._scanned(self.anatomy(s), z)

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        """Judged on the coarse grid, since nothing finer depends on S or Z."""
        coarse, level = self.anatomy.body, self.anatomy.level[None]
        assert isinstance(coarse, _CoarseVolume)
        anatomy = coarse.pooled(level) + (0 if self.held and self.training else coarse.coarse_volume(s))
        error = (coarse.pooled(x) - self._scanned(anatomy, z)).square().flatten(1).mean(1)
        return error * x[0].numel() / (2 * _NOISE**2)

    def counterfactual(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """Undo one scanner on the scan itself, and apply the other."""
        (gamma, shading), (other_gamma, other_shading) = self._effect(z), self._effect(other_z)
        ratio = other_gamma / gamma
        return (x.clamp_min(1e-6).log() * ratio + _enlarged(other_shading - ratio * shading, x)).exp().clamp(0, 1)

    def _scanned(self, anatomy: Tensor, z: Tensor) -> Tensor:
        gamma, shading = self._effect(z)
        return (anatomy.clamp(1e-3, 1).log() * gamma + _enlarged(shading, anatomy)).exp()

    def _effect(self, z: Tensor) -> tuple[Tensor, Tensor]:
        raw = 0.1 * self.scanner(z)
        return raw[:, 0].exp().view(-1, 1, 1, 1, 1), raw[:, 1:].view(-1, 1, 3, 3, 3)


def _enlarged(shading: Tensor, like: Tensor) -> Tensor:
    """Trilinear, one axis at a time, which is many times faster to differentiate than torch's own."""
    for side in like.shape[2:]:
        along = torch.linspace(0, 2, side, device=shading.device)
        knots = torch.arange(3, device=shading.device)[:, None]
        shading = shading.movedim(2, -1).contiguous() @ (1 - (along - knots).abs()).relu()
    return shading


class Volumes(Family):
    def encoder(self) -> Encoder:
        channels, sides = 8 * self.shape[0], [math.ceil(side / 2) for side in self.shape[1:]]
        stages: list[nn.Module] = [_Attention(self.shape)]
        while len(stages) < 3 or max(sides) > 4:
            wider = min(8 * 2 ** len(stages), 32)
            halve = convolution(3, channels, wider, 3, stride=2, bias=False)
            stages.append(nn.Sequential(halve, nn.BatchNorm3d(wider), nn.SiLU()))
            channels, sides = wider, [math.ceil(side / 2) for side in sides]
        dense = nn.Sequential(nn.Flatten(), nn.Linear(channels * math.prod(sides), _WIDTH), nn.SiLU())
        return _VolumeEncoder(stages, dense, _WIDTH)

    def decoder_network(self, inputs: int, channels: int) -> DecoderNetwork:
        shape = (channels, *self.shape[1:])
        return DecoderNetwork(_CoarseVolume(inputs, shape), shape, level_shape=shape)

    def scanner_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return ScannerDecoder(self.decoder_network(s_dim, self.shape[0]), z_dim)
