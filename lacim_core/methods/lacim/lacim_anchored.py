"""Anchored LaCIM: this project's extension on a single posterior, with decoders that are made for the data."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.balancing import Balancer, BalancingOptions
from lacim_core.methods.base import Step
from lacim_core.methods.lacim import anchoring
from lacim_core.methods.latent import kl_to_unit
from lacim_core.methods.options import LatentOptions
from lacim_core.networks.decoders import StencilDecoder


@dataclass(frozen=True)
class AnchoredOptions(BalancingOptions, LatentOptions):
    z_dim: int = 4
    z_kl_weight: float = anchoring.z_kl_option()
    swap_weight: float = anchoring.swap_option()
    invariance_weight: float = anchoring.invariance_option()
    obedience_weight: float = anchoring.obedience_option()


class LacimAnchored(anchoring.Anchoring):
    name = "lacim-anchored"
    title = "Anchored LaCIM"
    summary = "This project's extension. It ties Z to each training image's context, and learns from its own swaps."
    options_type = AnchoredOptions

    prior_means: Tensor
    z_draws_first = False

    def __init__(self, spec: DataSpec, options: AnchoredOptions) -> None:
        super().__init__(spec, options)
        self.balancer = Balancer(spec, options.balance, options.margin)
        self.head = self.networks.head(self.encoder.width, 2 * (options.s_dim + options.z_dim))
        self.decoder = self.networks.decoder_named(options.decoder, options.s_dim, options.z_dim)
        # p(s,z|k) = N((0, mean_k), I), for exact contexts. Learned means would be free to merge, so they are fixed.
        count = max(len(spec.contexts), 1)
        means = torch.zeros(count, options.s_dim + options.z_dim)
        if not means.is_meta:  # A saved model needs none, and maths on that device imports for over a second.
            z_means = functional.normalize(nn.init.orthogonal_(torch.empty(count, options.z_dim)), dim=1)
            means[:, options.s_dim :] = anchoring.SEPARATION * z_means
        self.register_buffer("prior_means", means, persistent=False)

    def fit(self, train: Samples, generator: torch.Generator) -> Samples:
        self.decoder_is_trusted = self.contexts.exact and self.options.decoder != "film"
        # Holding S back costs accuracy under label noise, and a tint has no backdrop for Z to claim.
        is_tint = self.contexts.exact and isinstance(self.decoder, StencilDecoder) and _is_tint(train)
        self.z_draws_first = not is_tint
        return super().fit(train, generator)

    def posteriors(self, x: Tensor) -> Normal:
        return self.posterior(lambda hidden: self.head(hidden)[None], self.hidden(x))

    def context_mean(self, batch: Samples) -> Tensor | float:
        return self.prior_means[batch.context] if self.decoder_is_trusted else super().context_mean(batch)

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        self.let_z_draw_first(step, self.z_draws_first)
        q = self.posteriors(batch.x)
        return self.objective(batch, step, step.sample(q)[0], kl_to_unit(q, self.context_mean(batch))[0], q.loc[0])


def _is_tint(train: Samples) -> bool:
    """Whether an image's overall hue is enough to tell its context."""
    if train.context is None or len(train.shape) < 3:
        return False
    (hues,) = train.mapped(lambda x: functional.normalize(x.flatten(2).sum(2), p=1, dim=1))
    contexts = train.context.unique()
    nearest = torch.cdist(hues, torch.stack([hues[train.context == index].mean(0) for index in contexts])).argmin(1)
    return bool((contexts[nearest] == train.context).float().mean() > 0.95)
