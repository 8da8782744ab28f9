"""The networks of the paper's Table 14: its CMNIST column up to 32 px, NICO's above that, and ADNI's for volumes."""

import math
from itertools import pairwise

from torch import Tensor, nn

from lacim_core.networks.decoders import DecoderNetwork
from lacim_core.networks.family import Encoder, Family, batch_norm, convolution


class Paper(Family):
    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        self.axes = len(shape) - 1
        self.small = self.axes == 2 and max(shape[1:]) <= 32
        self.width = 256 if self.small else 1024

    def encoder(self) -> Encoder:
        def pooled(*blocks: nn.Module) -> nn.Module:
            return nn.Sequential((nn.MaxPool2d, nn.MaxPool3d)[self.axes - 2](2), *blocks)

        block, channels = self._block, self.shape[0]
        if self.small:
            stages = [block(channels, 64), pooled(block(64, 128)), pooled(block(128, 256)), pooled(block(256, 256))]
        else:
            unpadded = (nn.Conv2d, nn.Conv3d)[self.axes - 2](128, 256, 3, stride=2)
            stages = [nn.Sequential(block(channels, 128), unpadded, batch_norm(self.axes, 256), nn.ReLU())]
            stages += [pooled(block(a, a), block(a, b)) for a, b in pairwise((256, 512, 512, 1024))]
        average = (nn.AdaptiveAvgPool2d, nn.AdaptiveAvgPool3d)[self.axes - 2](1)
        return Encoder(stages, nn.Sequential(average, nn.Flatten()), self.width)

    def decoder_network(self, inputs: int, channels: int) -> DecoderNetwork:
        widths = (128, 64, 32, 16) if self.small else (256, 128, 64, 32)[: 6 - self.axes]
        start = tuple(math.ceil(side / 2 ** len(widths)) for side in self.shape[1:])
        body = nn.Sequential(nn.Unflatten(1, (inputs, *[1] * self.axes)), nn.Upsample(start))
        for narrow, wide in pairwise((inputs, *widths)):
            doubling = (nn.ConvTranspose2d, nn.ConvTranspose3d)[self.axes - 2](narrow, wide, 2, stride=2)
            body.extend([doubling, batch_norm(self.axes, wide), nn.ReLU()])
            if not self.small:
                body.append(self._block(wide, wide))
        return DecoderNetwork(body.append(convolution(self.axes, widths[-1], channels, 3)), (channels, *self.shape[1:]))

    def head(self, inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(inputs, self.width), nn.ReLU(), nn.Linear(self.width, outputs))

    def classifier(self, inputs: int, outputs: int, generative: bool) -> nn.Module:
        hidden = (512, 256) if generative or self.small or self.axes == 3 else (1024, 2048)
        return _normed(inputs, *hidden).append(nn.Linear(hidden[-1], outputs))

    def adversary(self, inputs: int, outputs: int) -> nn.Module:
        hidden = 32 if self.small else 2048 if self.axes == 2 else 1024
        return _normed(inputs, hidden).append(nn.Linear(hidden, outputs))

    def rho(self, size: int) -> nn.Module:
        return self.head(size, size)

    def attributes(self, inputs: int) -> tuple[nn.Module, int]:
        widths = (128, 256) if self.small else (256, 512, 512)
        return _normed(inputs, *widths), widths[-1]

    def _block(self, inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(convolution(self.axes, inputs, outputs, 3), batch_norm(self.axes, outputs), nn.ReLU())


class _LastAxisNorm(nn.BatchNorm1d):
    """Batch normalisation of (..., features), whatever axes come first."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.reshape(-1, input.shape[-1])).view(input.shape)


def _normed(*widths: int) -> nn.Sequential:
    return nn.Sequential(
        *(layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), _LastAxisNorm(b), nn.ReLU()))
    )
