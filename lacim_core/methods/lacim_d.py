"""LaCIM-d (sections 7.5 and 7.11): it knows only which environment an image came from."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.methods.base import LatentMethod, LatentOptions, Step, standard_normal
from lacim_core.networks.heads import gaussian, mlp
from lacim_core.networks.images import JointDecoder


@dataclass(frozen=True)
class LacimDOptions(LatentOptions):
    pass


class LacimD(LatentMethod):
    """Each environment has a posterior over (s', z') ~ N(0, I), and maps ρ from there to the shared (s, z)."""

    name = "lacim-d"
    title = "LaCIM-d"
    summary = "The paper's model with a posterior and a prior for each environment."
    options_type = LacimDOptions

    def __init__(self, spec: DataSpec, options: LacimDOptions) -> None:
        super().__init__(spec, options)
        s_dim, z_dim = options.s_dim, options.z_dim
        self.heads = nn.ModuleList(nn.Linear(self.encoder.width, 2 * (s_dim + z_dim)) for _ in spec.environments)
        self.rho_s = nn.ModuleList(mlp(s_dim, s_dim) for _ in spec.environments)
        self.rho_z = nn.ModuleList(mlp(z_dim, z_dim) for _ in spec.environments)
        self.decoder = JointDecoder(s_dim, z_dim, spec.shape)
        # Equal heads and maps near the identity: the environments begin in one latent space and part only as needed.
        for head in self.heads[1:]:
            head.load_state_dict(self.heads[0].state_dict())

    def posteriors(self, x: Tensor) -> Normal:
        hidden = self.encoder(x)
        return gaussian(torch.stack([head(hidden) for head in self.heads]))

    def to_shared(self, latents: Tensor) -> Tensor:
        moves = []
        for rho_s, rho_z, latent in zip(self.rho_s, self.rho_z, latents.unbind(-3), strict=True):
            s, z = self.split(latent)
            moves.append(torch.cat([rho_s(s), rho_z(z)], -1))
        return latents + torch.stack(moves, -3)

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        q = self.posteriors(batch.x)
        own = (batch.environment, torch.arange(len(batch), device=batch.x.device))
        return self.elbo(batch, self.to_shared(step.sample(q))[own], kl_divergence(q, standard_normal(q.loc))[own])
