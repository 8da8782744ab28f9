"""The forms of p(x|s,z)."""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from lacim_core.networks.heads import mlp


class DecoderNetwork(nn.Module):
    """(N, inputs) to (N, *shape): a network's output, cropped, plus a fixed level for each channel or each place."""

    level: Tensor

    def __init__(self, body: nn.Module, shape: tuple[int, ...], level_shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.body, self.shape = body, shape
        self.register_buffer("level", torch.zeros(level_shape or (shape[0], *[1] * len(shape[1:]))))

    def forward(self, latent: Tensor) -> Tensor:
        return cropped(self.body(latent), self.shape) + self.level


def cropped(x: Tensor, sides: tuple[int, ...]) -> Tensor:
    """The start of each of the last axes. Even a slice that keeps everything would copy its gradient."""
    for axis, side in enumerate(sides, -len(sides)):
        if x.shape[axis] > side:
            x = x.narrow(axis, 0, side)
    return x


class Decoder(nn.Module, ABC):
    """Calling it with S and Z gives the mean of x."""

    draws_little = False  # whether a plain decoding would not show the same subject, so that a swap keeps the detail

    def start_from(self, x: Tensor) -> None:
        """Set the output's level from training inputs, which saves the first steps from learning it."""

    def hold_back_s(self, held: bool) -> None:
        """While `held`, leave the drawing to Z, if this form can tell their work apart."""

    @abstractmethod
    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        """-log p(x|s,z) as (N,)."""

    def counterfactual(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """`x` had its Z been `other_z`. Unlike a plain decoding, it keeps the detail that S and Z do not hold."""
        changed = x + self(s, other_z) - self(s, z)
        return changed.clamp(0, 1) if x.dim() > 2 else changed

    def training_swap(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """The swap that the anchored model trains on."""
        return self.counterfactual(x, s, z, other_z)


class JointDecoder(Decoder):
    """The paper's form, with a Bernoulli for each pixel: S and Z enter together, and either may draw anything."""

    def __init__(self, painter: DecoderNetwork) -> None:
        super().__init__()
        self.painter = painter

    def start_from(self, x: Tensor) -> None:
        level = self.painter.level
        level.copy_(
            (x.mean(0) if level.shape == x.shape[1:] else x.flatten(2).mean((0, 2))).logit(eps=0.01).view_as(level)
        )

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        return self.painter(torch.cat([s, z], 1)).sigmoid()

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return _BernoulliNllOfLogits.apply(self.painter(torch.cat([s, z], 1)), x)


class GaussianDecoder(Decoder):
    """The joint form for real-valued vectors, with a learned noise level for each coordinate."""

    def __init__(self, painter: DecoderNetwork, log_scale: float = -2.0) -> None:
        super().__init__()
        self.painter = painter
        self.log_scale = nn.Parameter(torch.full(painter.shape, log_scale))

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        return self.painter(torch.cat([s, z], 1))

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return (0.5 * ((x - self(s, z)) / self.log_scale.exp()).square() + self.log_scale).sum(1)

    def training_swap(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        return self(s, other_z)


class AdditiveDecoder(Decoder):
    """For a backbone's features: one linear part from S and one from Z, so that a swap moves only the second."""

    held = False

    def __init__(self, s_dim: int, z_dim: int, width: int) -> None:
        super().__init__()
        self.subject, self.context = nn.Linear(s_dim, width, bias=False), nn.Linear(z_dim, width)

    def start_from(self, x: Tensor) -> None:
        self.context.bias.data.copy_(x.mean(0))

    def hold_back_s(self, held: bool) -> None:
        self.held = held

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        return self.context(z) + (0 if self.held and self.training else self.subject(s))

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return 2 * (x - self(s, z)).square().sum(1)  # Gaussian noise of spread 0.5


class StencilDecoder(Decoder):
    """S cuts a one-channel stencil. Z gives the flat colour inside it and the backdrop outside."""

    def __init__(self, stencil: DecoderNetwork, z_dim: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.stencil, self.shape = stencil, shape
        self.inside = mlp(z_dim, shape[0], hidden=32)
        self.outside = mlp(z_dim, math.prod(shape), hidden=32)

    def start_from(self, x: Tensor) -> None:
        level = x.transpose(0, 1).flatten(1).median(1).values.logit(eps=0.005)
        self.outside.get_parameter("2.bias").data.copy_(level.repeat_interleave(math.prod(self.shape[1:])))

    def hold_back_s(self, held: bool) -> None:
        self.stencil.level.fill_(-10 if held else -2)

    def forward(self, s: Tensor, z: Tensor) -> Tensor:
        inside = self.inside(z).sigmoid().view(-1, self.shape[0], *[1] * len(self.shape[1:]))
        return self.outside(z).sigmoid().view(-1, *self.shape).lerp(inside, self.stencil(s).sigmoid())

    def nll(self, s: Tensor, z: Tensor, x: Tensor) -> Tensor:
        return bernoulli_nll(self(s, z), x)

    def training_swap(self, x: Tensor, s: Tensor, z: Tensor, other_z: Tensor) -> Tensor:
        """What the stencil misses of a stroke would keep its old colour."""
        return self(s, other_z)


def bernoulli_nll(mean: Tensor, x: Tensor) -> Tensor:
    return _BernoulliNll.apply(mean, x)


class _BernoulliNll(torch.autograd.Function):
    """The summed cross-entropy of (N, ...) means. Torch's own is several times slower on a CPU, and infinite at 0."""

    @staticmethod
    def forward(context: Any, mean: Tensor, x: Tensor) -> Tensor:
        on = mean.clamp(1e-5, 1 - 1e-5)
        off = 1 - on
        context.save_for_backward((on - x).div_(on * off))
        return -off.log_().lerp_(on.log_(), x).flatten(1).sum(1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (slope,) = context.saved_tensors
        return slope * gradient.view(-1, *[1] * (slope.dim() - 1)), None


class _BernoulliNllOfLogits(_BernoulliNll):
    @staticmethod
    def forward(context: Any, logits: Tensor, x: Tensor) -> Tensor:
        context.save_for_backward(logits.sigmoid().sub_(x))
        log_likelihood = logits.abs().sigmoid_().log_().sub_(logits.relu()).addcmul_(logits, x)
        return -log_likelihood.flatten(1).sum(1)
