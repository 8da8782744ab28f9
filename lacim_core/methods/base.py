"""What every method is: networks and an objective. The optimiser, files and devices belong to the training loop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.networks.heads import mlp
from lacim_core.networks.images import Decoder, Encoder
from lacim_core.options import option

SELECTION_RULES = {"last": "last step", "worst-group": "best worst-group validation accuracy"}


@dataclass(frozen=True)
class Options:
    steps: int = option(1200, "Steps", "Optimiser steps.", low=1, high=1_000_000)
    batch_size: int = option(64, "Batch size", "Images in each step.", low=4, high=1024)
    learning_rate: float = option(0.005, "Learning rate", "The peak of AdamW's one-cycle schedule.", low=1e-6, high=1)
    weight_decay: float = option(0.01, "Weight decay", "AdamW's weight decay.", high=10)
    selection: str = option(
        "last",
        "Checkpoint to keep",
        "The last step, or the one with the best worst-group validation accuracy. Test data is never used.",
        choices=tuple(SELECTION_RULES),
    )
    network: str = option("compact", "Network", "The family of encoder and decoder.", choices=("compact",))
    s_dim: int = option(16, "Size of S", "How many numbers the label is predicted from.", low=2, high=256)


@dataclass(frozen=True)
class LatentOptions(Options):
    z_dim: int = option(16, "Size of Z", "How many numbers hold the context.", low=2, high=256)
    label_weight: float = option(60.0, "Label weight", "Weight of the label's loss; reconstruction has 1.", high=1e6)
    kl_weight: float = option(0.3, "KL weight", "How strongly the latents are pulled to their prior.", high=1000)


@dataclass(frozen=True)
class Step:
    """What one training step may depend on, besides its batch."""

    generator: torch.Generator  # on the CPU, so that every device sees the same noise
    progress: float  # 0 to 1

    def sample(self, distribution: Normal) -> Tensor:
        noise = torch.randn(distribution.loc.shape, generator=self.generator)
        return distribution.loc + distribution.scale * noise.to(distribution.loc.device)


class Method(nn.Module, ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    options_type: ClassVar[type[Options]]

    def __init__(self, spec: DataSpec, options: Any) -> None:
        super().__init__()
        self.spec = spec
        self.options = options
        self.encoder = Encoder(spec.shape)
        self.classifier = mlp(options.s_dim, len(spec.classes))

    def adapt(self, train: Samples) -> Samples:
        """See the training set once, before the first step, and return it as it should be sampled."""
        return train

    @abstractmethod
    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        """Named, weighted scalars. The loop minimises their sum."""

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """(N, s_dim): all that the classifier sees. In a latent method this is S."""

    def forward(self, x: Tensor) -> Tensor:
        """(N, classes) logits by one pass of the encoder."""
        return self.classifier(self.features(x))


class LatentMethod(Method):
    """A method that also models the image, by p(x|s,z). A latent is S followed by Z."""

    decoder: Decoder

    def adapt(self, train: Samples) -> Samples:
        self.decoder.start_from(train.x[:: len(train) // 1000 + 1])
        return train

    @abstractmethod
    def posteriors(self, x: Tensor) -> Normal:
        """(P, N, s_dim + z_dim): a new image's environment is unknown, so there is a posterior for each candidate."""

    def to_shared(self, latents: Tensor) -> Tensor:
        """Map (..., P, N, D) draws from `posteriors` into the space that the decoder and classifier read."""
        return latents

    def split(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        return latent[..., : self.options.s_dim], latent[..., self.options.s_dim :]

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """S and Z in one pass: the mean of the posteriors' means."""
        return self.split(self.to_shared(self.posteriors(x).loc).mean(0))

    def features(self, x: Tensor) -> Tensor:
        return self.encode(x)[0]

    def elbo(self, batch: Samples, latent: Tensor, kl: Tensor, offset: Tensor | float = 0) -> dict[str, Tensor]:
        """The negative ELBO of p(x|s,z) p(y|s) at one draw, given each dimension's KL and an offset to the logits."""
        s, z = self.split(latent)
        return {
            "label": self.options.label_weight * functional.cross_entropy(self.classifier(s) + offset, batch.y),
            "reconstruction": self.decoder.nll(s, z, batch.x).mean(),
            "KL": self.options.kl_weight * kl.sum(1).mean(),
        }


class AttributeMethod(LatentMethod):
    """A latent method whose prior is a learned function of the attributes d_s."""

    @abstractmethod
    def prior(self, ds: Tensor) -> Normal:
        """p(s,z|d_s): (N, A) to (N, s_dim + z_dim)."""


def standard_normal(like: Tensor) -> Normal:
    return Normal(torch.zeros_like(like), torch.ones_like(like), validate_args=False)
