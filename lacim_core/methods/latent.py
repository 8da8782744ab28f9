"""A method that also models the input, through S and Z."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor
from torch.distributions import Normal

from lacim_core.data.samples import Samples
from lacim_core.methods.base import Method, Step
from lacim_core.methods.options import LatentOptions, Options
from lacim_core.networks.decoders import Decoder
from lacim_core.networks.features import PartsEncoder
from lacim_core.networks.heads import gaussian
from lacim_core.networks.ridge import RidgeEncoder


class LatentMethod(Method):
    """A method that also models the input, by p(x|s,z). A latent is S followed by Z.

    Give it a `decoder` and `posteriors`, and its models can encode, decode, swap and search.

    >>> @lacim.register
    ... class Vae(lacim.LatentMethod):
    ...     name = "vae"
    ...     def __init__(self, spec, options):
    ...         super().__init__(spec, options)
    ...         self.head = torch.nn.Linear(self.encoder.width, options.s_dim + options.z_dim)
    ...         self.decoder = self.networks.decoder_named(options.decoder, options.s_dim, options.z_dim)
    ...     def posteriors(self, x):
    ...         return torch.distributions.Normal(self.head(self.encoder(x))[None], 0.1)
    ...     def losses(self, batch, step):
    ...         q = self.posteriors(batch.x)
    ...         return self.elbo(batch, step.sample(q)[0], kl=0.5 * q.loc[0].square())
    >>> lacim.train(lacim.Recipe("simulation", "vae", options={"steps": 5})).has_latents
    True
    """

    options_type: ClassVar[type[Options]] = LatentOptions
    generative = True
    decoder: Decoder

    def let_z_draw_first(self, step: Step, wanted: bool = True) -> None:
        """Z draws alone for a tenth of training and so claims the backdrop, which S would otherwise take."""
        self.decoder.hold_back_s(wanted and step.progress < 0.1)

    def start_from(self, x: Tensor) -> None:
        super().start_from(x)
        self.decoder.start_from(x)

    @abstractmethod
    def posteriors(self, x: Tensor) -> Normal:
        """(P, N, s_dim + z_dim): a new input's environment is unknown, so there is a posterior for each candidate."""

    def hidden(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """What S is read from, and what Z is. They differ on parts, where Z has the surroundings for the subject."""
        if isinstance(self.encoder, RidgeEncoder):
            return self.encoder.for_s_and_z(x)
        hidden = self.encoder(x)
        return hidden, self.encoder.for_z(x) if isinstance(self.encoder, PartsEncoder) else hidden

    def posterior(self, head: Callable[[Tensor], Tensor], hidden: tuple[Tensor, Tensor]) -> Normal:
        """From a head that gives the means of S and Z, and then their log-variances."""
        parameters = head(hidden[0])
        if hidden[1] is not hidden[0]:
            place = torch.arange(parameters.shape[-1], device=parameters.device) % (parameters.shape[-1] // 2)
            parameters = torch.where(place < self.options.s_dim, parameters, head(hidden[1]))
        return gaussian(parameters)

    def to_shared(self, latents: Tensor) -> Tensor:
        """Map (..., P, N, D) draws from `posteriors` into the space that the decoder and classifier read."""
        return latents

    def readout(self, latent: Tensor) -> Tensor:
        """The part of a latent that the classifier sees."""
        return self.split(latent)[0]

    def classify(self, latent: Tensor) -> Tensor:
        return self.classifier(self.readout(latent))

    def split(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        return latent[..., : self.options.s_dim], latent[..., self.options.s_dim :]

    def latent(self, x: Tensor) -> Tensor:
        """One pass, with the environment unknown: the mean of the posteriors' means."""
        return self.to_shared(self.posteriors(x).loc).mean(0)

    def latent_in_own_environment(self, batch: Samples) -> Tensor:
        """One pass over rows of the training environments, using what the method may know of each."""
        return self.latent(batch.x)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.split(self.latent(x))

    def features(self, x: Tensor) -> Tensor:
        return self.readout(self.latent(x))

    def elbo(self, batch: Samples, latent: Tensor, kl: Tensor, offset: Tensor | float = 0) -> dict[str, Tensor]:
        """The negative ELBO of p(x|s,z) p(y|s) at one draw, given each dimension's KL and an offset to the logits."""
        options = self.options
        return {
            "label": options.label_weight * self.label_loss(self.classify(latent) + offset, batch.y).mean(),
            "reconstruction": options.reconstruction_weight * self.decoder.nll(*self.split(latent), batch.x).mean(),
            "KL": options.kl_weight * kl.sum(1).mean(),
        }


class AttributeMethod(LatentMethod):
    """A latent method whose prior is a learned function of the attributes d_s."""

    @abstractmethod
    def prior(self, ds: Tensor) -> Normal:
        """p(s,z|d_s): (N, A) to (N, s_dim + z_dim)."""


def kl_to_unit(q: Normal, mean: Tensor | float = 0.0) -> Tensor:
    """KL(q ‖ N(mean, I)) in each dimension."""
    return 0.5 * (q.scale.square() + (q.loc - mean).square() - 1) - q.scale.log()
