"""An encoder for small cohorts whose weights are solved and not stepped: a ridge regression on `TissueMaps`.

A solved fit can say what it would have answered for each subject without them. That is what lets a handful of
exceptions fix the scanner's share of the answer, which a stepped network cannot do: it learns them by heart.
`shortcuts/scanners/` does the solving.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.networks.decoders import Decoder, DecoderNetwork
from lacim_core.networks.family import Encoder
from lacim_core.networks.scanners import MOST_SCANNERS, Scanners
from lacim_core.networks.volumes import ScannerDecoder, Volumes
from lacim_core.networks.voxelwise import CELLS, TissueMaps

WIDTH = MOST_SCANNERS  # a score for each class, or a place for each scanner
_PLAIN = 4.0  # how loudly Z is told the scanner
_KEY_SIDE = 12


class Contributions(nn.Module):
    """What each place adds to each class's score."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2, classes, CELLS, CELLS, CELLS), requires_grad=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (maps[:, :1] * self.weight[0]).addcmul(maps[:, 1:], self.weight[1])


class RidgeEncoder(Encoder):
    """Each class's score, less what the scan's scanner adds to it.

    In training it gives each scan the scores of the fit that left its subject out, so that the heads learn from such
    scores as new scans will get.
    """

    has_exact_cam = is_solved = True
    offsets: Tensor  # (MOST_SCANNERS, classes), with the intercept
    discounts: Tensor  # whether they differ between scanners
    _keys: Tensor
    _held_out: Tensor
    _readings: Tensor

    def __init__(self, side: int, classes: int, scanners: Scanners) -> None:
        maps, contributions = TissueMaps(side), Contributions(classes)
        super().__init__([maps, contributions], nn.Identity(), WIDTH)
        self.scanners = scanners
        self.register_buffer("offsets", torch.zeros(MOST_SCANNERS, classes))
        self.register_buffer("discounts", torch.tensor(False))

    @property
    def maps(self) -> TissueMaps:
        maps = self.stages[0]
        assert isinstance(maps, TissueMaps)
        return maps

    @property
    def cam_layer(self) -> nn.Module:
        return self.stages[-1]

    def start_from(self, x: Tensor) -> None:
        self.maps.start_from(x)
        self.scanners.traces.start_from(x)

    def remember(self, keys: Tensor, held_out: Tensor, readings: Tensor) -> None:
        """Of the training scans, and never saved."""
        for name, values in (("_keys", keys), ("_held_out", held_out), ("_readings", readings)):
            self.register_buffer(name, values, persistent=False)

    @staticmethod
    def key(x: Tensor) -> Tensor:
        """Enough voxels to know a head by, through any augmentation."""
        return functional.interpolate(x, _KEY_SIDE).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        return self.for_s_and_z(x)[0]

    def reading(self, x: Tensor) -> Tensor:
        return self._readings[self._row(x)] if self.training else self.scanners(x)

    def for_s_and_z(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Z is read from the scanner if that is discounted, and otherwise from the scores too."""
        reading = self.reading(x)
        scores = (
            self._held_out[self._row(x)] if self.training else self.stages(x).sum((2, 3, 4)) - reading @ self.offsets
        )
        scores = functional.pad(scores, (0, WIDTH - scores.shape[1]))
        return scores, torch.where(self.discounts, _PLAIN * reading, scores)

    def describe(self, x: Tensor) -> Tensor:
        """Its scores, and how far each map lies from the training scans'."""
        return torch.cat([self(x)[:, : self.offsets.shape[1]], self.maps(x).square().mean((2, 3, 4)).sqrt()], 1)

    def _row(self, x: Tensor) -> Tensor:
        return torch.cdist(self.key(x), self._keys).argmin(1)


class SwappingDecoder(ScannerDecoder):
    """Z says which scanner it is, and a swap puts the scan itself through that scanner."""

    draws_little = True
    homes: Tensor  # (MOST_SCANNERS, z_dim): the running mean of each scanner's Z

    def __init__(self, anatomy: DecoderNetwork, z_dim: int, encoder: RidgeEncoder) -> None:
        super().__init__(anatomy, z_dim)
        self._encoder = (encoder,)  # It is the method's, and is saved there.
        self.register_buffer("homes", torch.zeros(MOST_SCANNERS, z_dim))

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        if self.training:
            reading = self._encoder[0].reading(x)
            self.homes += (reading.T @ z.detach() - reading.sum(0)[:, None] * self.homes) / (2 * len(x))
        return super().nll(s, z, x)

    def counterfactual(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        scanners = self._encoder[0].scanners
        if scanners.count < 2 or not self._encoder[0].discounts:
            return super().counterfactual(x, s, z, other_z)
        homes = self.homes[: scanners.count]
        nearness = -8 * torch.cdist(other_z, homes).square() / torch.pdist(homes).square().min().clamp_min(1e-9)
        return scanners.swapped(x, functional.pad(nearness.softmax(1), (0, MOST_SCANNERS - len(homes))))


class Ridge(Volumes):
    """Its heads are linear, so that a hundred scores cannot bend them."""

    _encoder: RidgeEncoder

    def encoder(self) -> Encoder:
        self._encoder = RidgeEncoder(self.shape[-1], self.outputs, Scanners())
        return self._encoder

    def scanner_decoder(self, s_dim: int, z_dim: int) -> Decoder:
        return SwappingDecoder(self.decoder_network(s_dim, self.shape[0]), z_dim, self._encoder)

    def classifier(self, inputs: int, outputs: int, generative: bool) -> nn.Module:
        return nn.Linear(inputs, outputs)

    def rho(self, size: int) -> nn.Module:
        return nn.Linear(size, size)
