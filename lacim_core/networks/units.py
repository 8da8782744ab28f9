"""Networks for vectors in the user's own units, so that a model takes and gives them as they are."""

import torch
from torch import Tensor, nn

from lacim_core.networks.decoders import Decoder


class Standardiser(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def start_from(self, x: Tensor) -> None:
        spread = x.std(0, correction=0)
        self.mean, self.scale = x.mean(0), torch.where(spread > 1e-6 * x.abs().mean(0), spread, 1.0)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.scale

    def undo(self, x: Tensor) -> Tensor:
        return x * self.scale + self.mean


class InUnits(Decoder):
    """Another decoder, which works on standardised values."""

    def __init__(self, standard: Decoder, width: int) -> None:
        super().__init__()
        self.standard, self.units = standard, Standardiser(width)

    def start_from(self, x: Tensor) -> None:
        self.units.start_from(x)

    def hold_back_s(self, held: bool) -> None:
        self.standard.hold_back_s(held)

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        return self.units.undo(self.standard(s, z))

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return self.standard.nll(s, z, self.units(x))
