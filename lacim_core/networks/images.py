"""The compact networks for images of any size."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.networks.heads import mlp


class Encoder(nn.Module):
    """(N, C, H, W) to (N, width). Every method uses it, so that comparisons are fair."""

    width = 128

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        channels, height, width = shape
        self.stages = nn.Sequential()
        while not self.stages or max(height, width) > 4:
            wider, kernel = min(16 * 2 ** len(self.stages), 128), 3 if self.stages else 5
            convolution = nn.Conv2d(channels, wider, kernel, stride=2, padding=kernel // 2, bias=False)
            self.stages.append(nn.Sequential(convolution, nn.BatchNorm2d(wider), nn.SiLU()))
            channels, height, width = wider, math.ceil(height / 2), math.ceil(width / 2)
        self.dense = nn.Sequential(nn.Flatten(), nn.Linear(channels * height * width, self.width), nn.SiLU())

    @property
    def cam_layer(self) -> nn.Module:
        """The stage that Grad-CAM reads. The last one has at most 4 × 4 cells, too few to point at anything."""
        return self.stages[max(len(self.stages) - 2, 0)]

    def forward(self, x: Tensor) -> Tensor:
        return self.dense(self.stages(x.contiguous(memory_format=torch.channels_last)))


class _Painter(nn.Module):
    """(N, inputs) to (N, *shape) logits. The last step unfolds 4 × 4 pixels per cell, so no layer runs at full size."""

    def __init__(self, inputs: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        channels, self.height, self.width = shape
        doublings = max(0, math.ceil(math.log2(max(shape[1:]) / 32)))
        grid = (16, *(math.ceil(side / 4 / 2**doublings) for side in shape[1:]))
        self.body = nn.Sequential(mlp(inputs, math.prod(grid), hidden=128), nn.SiLU(), nn.Unflatten(1, grid))
        self.body.extend([nn.Conv2d(16, 32, 3, padding=1), nn.SiLU()])
        for _ in range(doublings):
            self.body.extend([nn.Upsample(scale_factor=2), nn.Conv2d(32, 32, 3, padding=1), nn.SiLU()])
        self.cells = nn.Conv2d(32, channels * 16, 3, padding=1)

    def start_at(self, logits: Tensor) -> None:
        """Begin by painting each channel flat, at these (C,) values."""
        assert self.cells.bias is not None
        self.cells.bias.data.copy_(logits.repeat_interleave(16))

    def forward(self, latent: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.cells(self.body(latent)), 4)[..., : self.height, : self.width]


class Decoder(nn.Module, ABC):
    """p(x|s,z), a Bernoulli for each pixel. Calling it gives the mean image."""

    @abstractmethod
    def start_from(self, x: Tensor) -> None:
        """Set the output's biases from training images, which saves the first steps from learning the backdrop."""

    @abstractmethod
    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        """-log p(x|s,z) as (N,)."""


class JointDecoder(Decoder):
    """The paper's form: S and Z enter together, and either may draw anything."""

    def __init__(self, s_dim: int, z_dim: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.painter = _Painter(s_dim + z_dim, shape)

    def start_from(self, x: Tensor) -> None:
        self.painter.start_at(x.mean((0, 2, 3)).logit(eps=0.01))

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        return self.painter(torch.cat([s, z], 1)).sigmoid()

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        logits = self.painter(torch.cat([s, z], 1))
        return functional.binary_cross_entropy_with_logits(logits, x, reduction="none").sum((1, 2, 3))


class StencilDecoder(Decoder):
    """S cuts a one-channel stencil; Z picks the colours inside and outside it. Neither can do the other's job."""

    def __init__(self, s_dim: int, z_dim: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.painter = _Painter(s_dim, (1, *shape[1:]))
        self.colours = mlp(z_dim, 2 * shape[0], hidden=32)

    def start_from(self, x: Tensor) -> None:
        self.painter.start_at(torch.tensor([-2.0]))
        backdrop = x.transpose(0, 1).flatten(1).median(1).values
        self.colours.get_parameter("2.bias").data[len(backdrop) :] = backdrop.logit(eps=0.005)

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        inside, outside = self.colours(z).sigmoid()[..., None, None].chunk(2, 1)
        return outside + self.painter(s).sigmoid() * (inside - outside)

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        mean = self(s, z) * (1 - 2e-5) + 1e-5
        return -(x * mean.log() + (1 - x) * (1 - mean).log()).sum((1, 2, 3))
