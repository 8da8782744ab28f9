"""Small networks for registered brains, where each voxel is the same place in everyone."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.networks.decoders import Decoder, Painter
from lacim_core.networks.family import Encoder, Family, convolution
from lacim_core.networks.heads import mlp

_WIDTH = 64
_COARSE = 24  # the most cells a side of what is learned for each place
_NOISE = 0.1


class _Attention(nn.Module):
    """Takes away the mean head, and learns how much each place counts. Weight decay closes those that do not."""

    mean: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.gate = nn.Parameter(torch.full((1, 1, *(min(side, _COARSE) for side in shape[1:])), 0.05))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) * functional.interpolate(20 * self.gate, x.shape[2:], mode="trilinear")


class _VolumeEncoder(Encoder):
    def start_from(self, x: Tensor) -> None:
        self.get_buffer("stages.0.mean").copy_(x.mean(0))


class _Places(nn.Module):
    """A linear map to a coarse volume, enlarged."""

    def __init__(self, inputs: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.sides, self.coarse = shape[1:], (shape[0], *(min(side, _COARSE) for side in shape[1:]))
        self.weight = nn.Parameter(torch.zeros(math.prod(self.coarse), inputs))

    def forward(self, latent: Tensor) -> Tensor:
        coarse = 0.1 * functional.linear(latent, self.weight).unflatten(1, self.coarse)
        return functional.interpolate(coarse, self.sides)


class ScannerDecoder(Decoder):
    """S gives the anatomy. Z can only bend its contrast and shade it smoothly, so a swap cannot shrink a hippocampus."""

    held = False

    def __init__(self, anatomy: Painter, z_dim: int) -> None:
        super().__init__()
        self.anatomy, self.scanner = anatomy, mlp(z_dim, 1 + 3**3, hidden=32)

    def start_from(self, x: Tensor) -> None:
        self.anatomy.level.copy_(x.mean(0))

    def hold_back_s(self, held: bool) -> None:
        self.held = held

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        gamma, shading = self._effect(z)
        anatomy = self.anatomy.level if self.held and self.training else self.anatomy(s)
        return (anatomy.clamp(1e-3, 1).log() * gamma + self._enlarged(shading)).exp()

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return (x - self(s, z)).square().flatten(1).sum(1) / (2 * _NOISE**2)

    def counterfactual(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """Undo one scanner on the scan itself, and apply the other."""
        (gamma, shading), (other_gamma, other_shading) = self._effect(z), self._effect(other_z)
        ratio = other_gamma / gamma
        return (x.clamp_min(1e-6).log() * ratio + self._enlarged(other_shading - ratio * shading)).exp().clamp(0, 1)

    def _effect(self, z: Tensor) -> tuple[Tensor, Tensor]:
        raw = 0.1 * self.scanner(z)
        return raw[:, 0].exp().view(-1, 1, 1, 1, 1), raw[:, 1:].view(-1, 1, 3, 3, 3)

    def _enlarged(self, shading: Tensor) -> Tensor:
        """Trilinear, one axis at a time, which is many times faster to differentiate than torch's own."""
        for side in self.anatomy.shape[1:]:
            along = torch.linspace(0, 2, side, device=shading.device)
            shading = shading.movedim(2, -1) @ (1 - (along - along.new_tensor([[0], [1], [2]])).abs()).relu()
        return shading


class Volumes(Family):
    def encoder(self) -> Encoder:
        channels, *sides = self.shape
        stages: list[nn.Module] = [_Attention(self.shape)]
        while len(stages) == 1 or max(sides) > 4:
            wider = min(4 * 2 ** len(stages), 32)
            halve = convolution(3, channels, wider, 3, stride=2, bias=False)
            stages.append(nn.Sequential(halve, nn.BatchNorm3d(wider), nn.SiLU()))
            channels, sides = wider, [math.ceil(side / 2) for side in sides]
        dense = nn.Sequential(nn.Flatten(), nn.Linear(channels * math.prod(sides), _WIDTH), nn.SiLU())
        return _VolumeEncoder(stages, dense, _WIDTH)

    def painter(self, inputs: int, channels: int) -> Painter:
        shape = (channels, *self.shape[1:])
        return Painter(_Places(inputs, shape), shape, level_shape=shape)

    def anchored_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return ScannerDecoder(self.painter(s_dim, self.shape[0]), z_dim)
