"""A decoder for a subject in a scene: Z paints a backdrop, and S paints a cut-out that lies over it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.networks.decoders import Decoder, DecoderNetwork
from lacim_core.networks.heads import mlp

_BACKDROP = (32, 2)  # cells down and across: too few across to draw a subject, enough down for a horizon
# The cut-out is the vaguer of the two, so a pixel that both could explain goes to the backdrop.
_BACKDROP_NOISE, _SUBJECT_NOISE = 0.08, 0.14
_UNKNOWN_COVER = -1.0  # the log-odds that a pixel is subject, while S is held back
_UNKNOWN_AT_SIDES = -100.0


class LayeredDecoder(Decoder):
    """Each pixel is a mixture of the two layers. No mask is ever given to it."""

    held = False

    def __init__(self, cutout: DecoderNetwork, z_dim: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.cutout, self.shape = cutout, shape
        self.scene = mlp(z_dim, shape[0] * math.prod(_BACKDROP))

    def start_from(self, x: Tensor) -> None:
        self.scene.get_parameter("2.bias").data.copy_(functional.adaptive_avg_pool2d(x, _BACKDROP).mean(0).flatten())
        self.cutout.level[:-1], self.cutout.level[-1] = 0.5, _UNKNOWN_COVER

    def hold_back_s(self, held: bool) -> None:
        self.held = held

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        painted = self.cutout(s)
        return self._backdrop(z).lerp(painted[:, :-1], painted[:, -1:].sigmoid()).clamp(0, 1)

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return -torch.logaddexp(*self._evidence(s, z, x)).flatten(1).sum(1)

    def counterfactual(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """The pixels that the cut-out explains stay as they are, over the other backdrop."""
        subject, backdrop = self._evidence(s, z, x)
        return self._backdrop(other_z).clamp(0, 1).lerp(x, (subject - backdrop).sigmoid()[:, None])

    def _backdrop(self, z: Tensor) -> Tensor:
        return functional.interpolate(self.scene(z).view(len(z), -1, *_BACKDROP), self.shape[1:], mode="bilinear")

    def _evidence(self, s: Tensor, z: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """log p(pixel, layer) as (N, H, W), for the cut-out and for the backdrop."""
        behind = _log_density(x, self._backdrop(z), _BACKDROP_NOISE)
        if self.held and self.training:
            # Any colour is as likely for the subject, so the backdrop learns to ignore it instead of smearing it.
            # The two sides count as backdrop, or it could take a wide subject's colour and leave the scene to S.
            unknown, side = torch.full_like(behind, _UNKNOWN_COVER), max(self.shape[2] // 10, 1)
            unknown[..., :side] = unknown[..., -side:] = _UNKNOWN_AT_SIDES
            return unknown, behind
        painted = self.cutout(s)
        cover = painted[:, -1]
        uncovered = functional.logsigmoid(-cover)
        return uncovered + cover + _log_density(x, painted[:, :-1], _SUBJECT_NOISE), uncovered + behind


def _log_density(x: Tensor, mean: Tensor, noise: float) -> Tensor:
    return (x - mean).square().sum(1) * (-0.5 / noise**2) - x.shape[1] * math.log(noise * math.sqrt(2 * math.pi))
