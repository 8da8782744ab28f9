"""Heads for a frozen backbone's features. The backbone has done the hard part, and a few hundred photos fit no more."""

import torch
from torch import Tensor, nn

from lacim_core.networks.decoders import Decoder, DecoderNetwork, GaussianDecoder
from lacim_core.networks.family import Encoder, Family
from lacim_core.networks.heads import mlp

_ON_THE_WHOLE = 1.5  # times the subject's noise, since the whole holds more of the surroundings


class OnFeatures(Family):
    def encoder(self) -> Encoder:
        return Encoder([], nn.Identity(), self.shape[0])

    def decoder_network(self, inputs: int, channels: int) -> DecoderNetwork:
        return DecoderNetwork(mlp(inputs, channels, hidden=128), (channels,))

    def joint_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return GaussianDecoder(self.decoder_network(s_dim + z_dim, self.shape[0]), log_scale=-0.5)


class PartsEncoder(Encoder):
    """Standardises the features. The label is read from the whole and the subject."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, parts: int) -> None:
        self.each = features // parts
        super().__init__([], nn.Identity(), self.each * min(parts, 2))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))

    def start_from(self, x: Tensor) -> None:
        self.mean, self.spread = x.mean(0), x.std(0, correction=0).clamp_min(1e-3)

    def noise(self, x: Tensor) -> Tensor:
        return super().noise(x) * torch.where(torch.arange(x.shape[1]) < self.width - self.each, _ON_THE_WHOLE, 1.0)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.spread)[:, : self.width]

    def for_z(self, x: Tensor) -> Tensor:
        """The whole and the surroundings."""
        standard = (x - self.mean) / self.spread
        return torch.cat([standard[:, : self.each], standard[:, self.width :]], 1)


class OnParts(OnFeatures):
    """For features of the whole, subject and surroundings. Every head is linear, so a map by patches is exact."""

    def __init__(self, shape: tuple[int, ...], parts: int) -> None:
        super().__init__(shape)
        self.parts = parts

    def encoder(self) -> Encoder:
        return PartsEncoder(self.shape[0], self.parts)

    def classifier(self, inputs: int, outputs: int, generative: bool) -> nn.Module:
        return nn.Linear(inputs, outputs)

    def rho(self, size: int) -> nn.Module:
        return nn.Linear(size, size)
