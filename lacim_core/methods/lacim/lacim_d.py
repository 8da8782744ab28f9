"""LaCIM-d (sections 7.5 and 7.11): it knows only which environment an input came from."""

from copy import deepcopy
from typing import ClassVar, cast

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Step
from lacim_core.methods.lacim.anchoring import Anchoring, AnchoringOptions
from lacim_core.methods.latent import kl_to_unit
from lacim_core.methods.options import LatentOptions, Options
from lacim_core.networks.heads import gaussian


class _Branches(nn.Module):
    """For S or for Z: a posterior head and a map ρ in each branch. All branches begin equal, in one latent space."""

    def __init__(self, head: nn.Module, rho: nn.Module, count: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(deepcopy(head) for _ in range(count))
        self.rhos = nn.ModuleList(deepcopy(rho) for _ in range(count))

    def posteriors(self, hidden: Tensor, environments: int) -> Normal:
        return gaussian(torch.stack([head(hidden) for head in self.heads]).expand(environments, -1, -1))

    def to_shared(self, latents: Tensor) -> Tensor:
        """ρ is the identity plus a network, so that it too begins near the same map everywhere."""
        parts = latents.chunk(len(self.rhos), -3)
        return latents + torch.cat([rho(part) for rho, part in zip(self.rhos, parts, strict=True)], -3)


class LacimD(Anchoring):
    """Each environment has a posterior over (s', z') ~ N(0, I), and maps ρ from there to the shared (s, z)."""

    name = "lacim-d"
    title = "LaCIM-d"
    summary = "The paper's model with a posterior and a prior for each environment."
    options_type: ClassVar[type[Options]] = AnchoringOptions
    shares_s: ClassVar[bool] = False

    def __init__(self, spec: DataSpec, options: LatentOptions) -> None:
        super().__init__(spec, options)

        def branches(size: int, count: int) -> _Branches:
            return _Branches(self.networks.head(self.encoder.width, 2 * size), self.networks.rho(size), count)

        self.s_branches = branches(options.s_dim, 1 if self.shares_s else len(spec.environments))
        self.z_branches = branches(options.z_dim, len(spec.environments))
        self.decoder = self.networks.decoder_named(options.decoder, options.s_dim, options.z_dim)
        self.add_anchor()

    def s_layers(self) -> tuple[list[nn.Linear], list[nn.Linear]]:
        if self.balancer is None:
            return [], []
        return cast(list[nn.Linear], [*self.s_branches.heads]), cast(list[nn.Linear], [*self.s_branches.rhos])

    def posteriors(self, x: Tensor) -> Normal:
        (for_s, for_z), count = self.hidden(x), len(self.spec.environments)
        s, z = self.s_branches.posteriors(for_s, count), self.z_branches.posteriors(for_z, count)
        return Normal(torch.cat([s.loc, z.loc], 2), torch.cat([s.scale, z.scale], 2), validate_args=False)

    def to_shared(self, latents: Tensor) -> Tensor:
        s, z = self.split(latents)
        return torch.cat([self.s_branches.to_shared(s), self.z_branches.to_shared(z)], -1)

    def latent_in_own_environment(self, batch: Samples) -> Tensor:
        return _own(self.to_shared(self.posteriors(batch.x).loc), batch)

    def draw(self, batch: Samples, step: Step) -> tuple[Tensor, Tensor, Tensor]:
        """A latent from each row's own environment, its KL, and the latent that prediction would use."""
        self.let_z_draw_first(step)
        q = self.posteriors(batch.x)
        latent = _own(self.to_shared(step.sample(q)), batch)
        kl = _own(kl_to_unit(q, self.context_mean(batch)), batch)
        with torch.no_grad():
            return latent, kl, self.to_shared(q.loc).mean(0) if self.balancer else latent

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        return self.objective(batch, step, *self.draw(batch, step))


def _own(values: Tensor, batch: Samples) -> Tensor:
    return values[batch.environment, torch.arange(len(batch), device=values.device)]
