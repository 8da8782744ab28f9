"""The parts that a method asks for. Every method gets the same ones, so that comparisons are fair."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from lacim_core.errors import InputError
from lacim_core.networks.decoders import AdditiveDecoder, Decoder, DecoderNetwork, JointDecoder, StencilDecoder
from lacim_core.networks.film import FilmDecoder
from lacim_core.networks.heads import mlp
from lacim_core.networks.layers import LayeredDecoder
from lacim_core.networks.units import InUnits, Standardiser
from lacim_core.system.transfer import layout

DECODERS = ("joint", "film", "additive", "stencil", "layered", "scanner")


class Encoder(nn.Module):
    """(N, *shape) to (N, width), through `stages` that keep the input's layout and then a `dense` part."""

    trains_in_bf16 = False
    is_solved = False  # whether its weights are set before the first step, so that no loss can teach it
    has_exact_cam = False  # whether its features are sums over places, which Grad-CAM then shows one by one

    def __init__(self, stages: list[nn.Module], dense: nn.Module, width: int) -> None:
        super().__init__()
        self.stages, self.dense, self.width = nn.Sequential(*stages), dense, width

    def start_from(self, x: Tensor) -> None:
        """See some training inputs before the first step."""
        if len(self.stages) and isinstance(first := self.stages[0], Standardiser):
            first.start_from(x)

    def noise(self, x: Tensor) -> Tensor:
        """(D,) the unit of the training noise on each of (N, D) features. A linear head feels it as a ridge penalty."""
        return x.std(0)

    def describe(self, x: Tensor) -> Tensor | None:
        """(N, D) numbers that tell an unfamiliar input, if it has better ones than an input's plain statistics."""
        return None

    @property
    def cam_layer(self) -> nn.Module:
        """The stage that Grad-CAM reads. The last one has too few cells to point at anything."""
        return self.stages[max(len(self.stages) - 2, 0)]

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=layout(x.device)) if x.dim() == 4 else x
        if not (self.trains_in_bf16 and self.training):
            return self.dense(self.stages(x))
        with torch.autocast(x.device.type, torch.bfloat16):  # The losses sum over pixels, and need fp32.
            return self.dense(self.stages(x)).float()


class Family(ABC):
    """Builds networks for inputs of one shape: (D), (C, H, W) or (C, D, H, W)."""

    outputs = 0  # of the classifier
    in_own_units = False  # whether the inputs are vectors that nobody has standardised

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    @abstractmethod
    def encoder(self) -> Encoder: ...

    @abstractmethod
    def decoder_network(self, inputs: int, channels: int) -> DecoderNetwork: ...

    def decoder_named(self, form: str, s_dim: int, z_dim: int) -> Decoder:
        """One of `DECODERS` that suits this family."""
        decoder = self._decoder_named(form, s_dim, z_dim)
        return InUnits(decoder, self.shape[0]) if self.in_own_units else decoder

    def _decoder_named(self, form: str, s_dim: int, z_dim: int) -> Decoder:
        if form == "film":
            return FilmDecoder(s_dim, z_dim, self.shape)
        if form == "additive":
            return AdditiveDecoder(s_dim, z_dim, self.shape[0])
        if form == "stencil":
            return StencilDecoder(self.decoder_network(s_dim, 1), z_dim, self.shape)
        if form == "layered":
            return LayeredDecoder(self.decoder_network(s_dim, self.shape[0] + 1), z_dim, self.shape)
        return self.scanner_decoder(s_dim, z_dim) if form == "scanner" else self.joint_decoder(s_dim, z_dim)

    def scanner_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        raise InputError("option decoder: scanner is for volumes")

    def joint_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return JointDecoder(self.decoder_network(s_dim + z_dim, self.shape[0]))

    def head(self, inputs: int, outputs: int) -> nn.Module:
        """From the encoder's features to a latent's parameters."""
        return nn.Linear(inputs, outputs)

    def classifier(self, inputs: int, outputs: int, generative: bool) -> nn.Module:
        return mlp(inputs, outputs)

    def adversary(self, inputs: int, outputs: int) -> nn.Module:
        return mlp(inputs, outputs)

    def rho(self, size: int) -> nn.Module:
        return mlp(size, size)

    def attributes(self, inputs: int) -> tuple[nn.Module, int]:
        """An embedding of d_s, and its width."""
        return nn.Sequential(mlp(inputs, 32), nn.SiLU()), 32


def convolution(axes: int, inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = True) -> nn.Module:
    """A convolution over two or three axes that keeps the size, apart from its stride."""
    return (nn.Conv2d, nn.Conv3d)[axes - 2](inputs, outputs, kernel, stride, kernel // 2, bias=bias)


def batch_norm(axes: int, channels: int) -> nn.Module:
    return (nn.BatchNorm2d, nn.BatchNorm3d)[axes - 2](channels)
