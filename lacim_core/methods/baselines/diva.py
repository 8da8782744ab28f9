"""The domain-invariant variational autoencoder (Ilse et al. 2020; Tables 13-14)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Step
from lacim_core.methods.lacim.lacim_pooled import LacimPooled
from lacim_core.methods.options import LatentOptions
from lacim_core.networks.heads import gaussian, mlp


@dataclass(frozen=True)
class DivaOptions(LatentOptions):
    environment_weight: float = option(
        60.0, "Environment weight", "Weight of the loss that makes z_d tell the environment.", high=1e6
    )


class Diva(LacimPooled):
    """Three latents: z_y for the label, which stands as S; z_d for the environment and z_x for the rest, as Z."""

    name = "diva"
    title = "DIVA"
    summary = "A variational autoencoder with separate latents for the label, the environment and the rest."
    options_type = DivaOptions

    def __init__(self, spec: DataSpec, options: DivaOptions) -> None:
        super().__init__(spec, options)
        self.d_dim = options.z_dim // 2
        self.label_prior = mlp(spec.outputs, 2 * options.s_dim)
        self.environment_prior = mlp(len(spec.environments), 2 * self.d_dim)
        self.environment_classifier = mlp(self.d_dim, len(spec.environments))

    def prior(self, batch: Samples) -> Normal:
        """p(z_y|y) p(z_d|d) p(z_x)."""
        z_y = gaussian(self.label_prior(self.label_vector(batch.y)), start=0)
        z_d = gaussian(self.environment_prior(self.membership(batch)), start=0)
        rest = (0, self.options.z_dim - self.d_dim)
        mean = functional.pad(torch.cat([z_y.loc, z_d.loc], 1), rest)
        return Normal(mean, functional.pad(torch.cat([z_y.scale, z_d.scale], 1), rest, value=1), validate_args=False)

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        q = self.posteriors(batch.x)
        latent = step.sample(q)[0]
        guess = self.environment_classifier(self.split(latent)[1][:, : self.d_dim])
        environment = self.options.environment_weight * functional.cross_entropy(guess, batch.environment)
        return self.elbo(batch, latent, kl_divergence(q, self.prior(batch))[0]) | {"environment": environment}
