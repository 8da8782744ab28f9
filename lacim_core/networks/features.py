"""Heads for a frozen backbone's features. The backbone has done the hard part, and a few hundred photos fit no more."""

from torch import nn

from lacim_core.networks.decoders import Decoder, DecoderNetwork, GaussianDecoder
from lacim_core.networks.family import Encoder, Family
from lacim_core.networks.heads import mlp


class OnFeatures(Family):
    def encoder(self) -> Encoder:
        return Encoder([], nn.Identity(), self.shape[0])

    def decoder_network(self, inputs: int, channels: int) -> DecoderNetwork:
        return DecoderNetwork(mlp(inputs, channels, hidden=128), (channels,))

    def joint_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return GaussianDecoder(self.decoder_network(s_dim + z_dim, self.shape[0]), log_scale=-0.5)

    def anchored_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return self._decoder_named("additive", s_dim, z_dim)
