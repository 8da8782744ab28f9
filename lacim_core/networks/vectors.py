"""Three-layer MLPs with LeakyReLU, for vectors (section 7.8)."""

from torch import nn

from lacim_core.networks.decoders import Decoder, GaussianDecoder, Painter
from lacim_core.networks.family import Encoder, Family

_WIDTH = 64


class Vectors(Family):
    def encoder(self) -> Encoder:
        return Encoder([_layer(self.shape[0]), _layer(_WIDTH)], nn.Identity(), _WIDTH)

    def painter(self, inputs: int, channels: int) -> Painter:
        return Painter(_three_layers(inputs, channels), (channels,))

    def decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return GaussianDecoder(self.painter(s_dim + z_dim, self.shape[0]))

    def anchored_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        """A vector has no figure and ground for a stencil to part."""
        return self.decoder(s_dim, z_dim)

    def classifier(self, inputs: int, outputs: int, generative: bool) -> nn.Module:
        return _three_layers(inputs, outputs)


def _layer(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, _WIDTH), nn.LeakyReLU(0.2))


def _three_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_layer(inputs), _layer(_WIDTH), nn.Linear(_WIDTH, outputs))
