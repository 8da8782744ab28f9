"""Networks for vectors: the three-layer MLPs of section 7.8, and a compact form with a linear path beside each."""

import torch
from torch import Tensor, nn

from lacim_core.networks.decoders import Decoder, DecoderNetwork, GaussianDecoder
from lacim_core.networks.family import Encoder, Family

_WIDTH = 64
_DAMPING = 0.1  # on the MLP beside a linear path, so that it adds only the bends that the data asks for


class PaperVectors(Family):
    def hidden(self, inputs: int) -> tuple[nn.Module, int]:
        """The first two layers, and their width."""
        layers = [nn.Linear(inputs, _WIDTH), nn.LeakyReLU(0.2), nn.Linear(_WIDTH, _WIDTH), nn.LeakyReLU(0.2)]
        return nn.Sequential(*layers), _WIDTH

    def encoder(self) -> Encoder:
        layers, width = self.hidden(self.shape[0])
        return Encoder([layers], nn.Identity(), width)

    def decoder_network(self, inputs: int, channels: int) -> DecoderNetwork:
        return DecoderNetwork(self.classifier(inputs, channels, generative=True), (channels,))

    def joint_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return GaussianDecoder(self.decoder_network(s_dim + z_dim, self.shape[0]))

    def classifier(self, inputs: int, outputs: int, generative: bool) -> nn.Module:
        layers, width = self.hidden(inputs)
        return nn.Sequential(layers, nn.Linear(width, outputs))

    def attributes(self, inputs: int) -> tuple[nn.Module, int]:
        return self.hidden(inputs)


class CompactVectors(PaperVectors):
    """A plain MLP is free to lay far-apart environments anywhere in its latent space. With a linear path the simplest
    fit keeps them in line."""

    def hidden(self, inputs: int) -> tuple[nn.Module, int]:
        layers, width = super().hidden(inputs)
        return _WithInput(layers), width + inputs


class _WithInput(nn.Module):
    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, _DAMPING * self.layers(x)], -1)
