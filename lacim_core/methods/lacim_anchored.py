"""Anchored LaCIM: this project's extension, not the paper's.

Nothing in the ELBO sends the shortcut to Z. Here Z's prior is tied to the context, the decoder gives S no way to
draw it, and the classifier also learns from the model's own swaps, in which the context says nothing of the label.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.methods.anchor import Anchor, AnchorOptions
from lacim_core.methods.base import LatentMethod, LatentOptions, Step, kl_to_unit
from lacim_core.methods.views import is_tint
from lacim_core.networks.heads import gaussian
from lacim_core.options import option

_SEPARATION = 4.0  # how far each context's mean of Z lies from the origin, in standard deviations
_SWAPS_FROM = 0.2  # of training; by then decoded images are good enough to learn from


@dataclass(frozen=True)
class AnchoredOptions(AnchorOptions, LatentOptions):
    z_dim: int = 4
    z_kl_weight: float = option(
        9.0, "KL weight of Z", "High, so that Z can afford the context but not the subject.", high=1000
    )
    swap_weight: float = option(
        60.0, "Swap weight", "Weight of the label's loss on images decoded with another image's Z.", high=1e6
    )
    invariance_weight: float = option(
        1.0, "Invariance weight", "How strongly S must stay the same when Z is swapped.", high=1000
    )


class LacimAnchored(LatentMethod):
    name = "lacim-anchored"
    title = "Anchored LaCIM"
    summary = "This project's extension. It ties Z to each training image's context, and learns from its own swaps."
    options_type = AnchoredOptions

    prior_means: Tensor
    z_draws_first = False

    def __init__(self, spec: DataSpec, options: AnchoredOptions) -> None:
        super().__init__(spec, options)
        self.anchor = Anchor(spec, options)
        self.told_context = self.anchor.recorded
        self.head = self.networks.head(self.encoder.width, 2 * (options.s_dim + options.z_dim))
        self.decoder = self.networks.anchored_decoder(options.s_dim, options.z_dim)
        # p(s,z|k) = N((0, mean_k), I). Learned means would be free to merge, so they are fixed.
        means = torch.zeros(self.anchor.count, options.s_dim + options.z_dim)
        if not means.is_meta:  # A saved model brings its own, and maths on that device imports for over a second.
            z_means = functional.normalize(nn.init.orthogonal_(torch.empty(self.anchor.count, options.z_dim)), dim=1)
            means[:, options.s_dim :] = _SEPARATION * z_means
        self.register_buffer("prior_means", means)

    def adapt(self, train: Samples) -> Samples:
        train, self.findings = self.anchor.fit(super().adapt(train))
        # Holding S back costs accuracy under label noise, and a tint has no backdrop for Z to claim.
        self.z_draws_first = self.spec.layered or self.spec.is_volume or not is_tint(train)
        return train

    def posteriors(self, x: Tensor) -> Normal:
        return gaussian(self.head(self.encoder(x))[None])

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        self.let_z_draw_first(step, self.z_draws_first)
        q = self.posteriors(batch.x)
        latent = step.sample(q)[0]
        kl_s, kl_z = self.split(kl_to_unit(q, self.prior_means[batch.context])[0])
        terms = self.elbo(batch, latent, kl_s, self.anchor.offset(batch))
        terms["KL of Z"] = self.options.z_kl_weight * kl_z.sum(1).mean()
        if step.progress >= _SWAPS_FROM and (self.options.swap_weight or self.options.invariance_weight):
            terms |= self._swap_losses(batch, latent.detach(), q.loc[0].detach())
        return terms

    def _swap_losses(self, batch: Samples, latent: Tensor, mean: Tensor) -> dict[str, Tensor]:
        """Decode the first half of the batch with the second half's Z, which was drawn independently of it."""
        half = len(batch) // 2
        s, z = self.split(latent)
        with torch.no_grad():
            swapped = self.decoder.lesson(batch.x[:half], s[:half], z[:half], z[-half:])
        s_again = self.features(swapped)
        label = self.label_loss(self.classifier(s_again), batch.y[:half]).mean()
        drift = (s_again - self.split(mean)[0][:half]).square().sum(1).mean()
        return {"swapped label": self.options.swap_weight * label, "invariance": self.options.invariance_weight * drift}
