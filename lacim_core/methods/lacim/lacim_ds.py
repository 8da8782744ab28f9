"""LaCIM-d_s (sections 7.8 and 7.13): it knows attributes d_s that describe each input's environment."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.attributes import Attributes
from lacim_core.methods.base import Step
from lacim_core.methods.lacim.anchoring import Anchoring, AnchoringOptions
from lacim_core.methods.latent import AttributeMethod
from lacim_core.methods.options import LatentOptions, Options
from lacim_core.networks.heads import gaussian


class LacimDs(Anchoring, AttributeMethod):
    """One posterior q(s,z|x,d_s) and one learned prior p(s,z|d_s)."""

    name = "lacim-ds"
    title = "LaCIM-ds"
    summary = "The paper's model with a prior that is learned from each environment's attributes, d_s."
    options_type: ClassVar[type[Options]] = AnchoringOptions

    def __init__(self, spec: DataSpec, options: LatentOptions, classifier_inputs: int | None = None) -> None:
        super().__init__(spec, options, classifier_inputs)
        parameters = 2 * (options.s_dim + options.z_dim)
        self.attributes = Attributes(spec, self.networks)
        self.head = self.networks.head(self.encoder.width + self.attributes.width, parameters)
        self.prior_attributes = Attributes(spec, self.networks)
        self.prior_head = nn.Linear(self.prior_attributes.width, parameters)
        self.decoder = self.networks.decoder_named(options.decoder, options.s_dim, options.z_dim)
        self.add_anchor()

    def adapt(self, train: Samples) -> Samples:
        self.attributes.fit(train)
        self.prior_attributes.fit(train)
        return super().adapt(train)

    def prior(self, ds: Tensor) -> Normal:
        return gaussian(self.prior_head(self.prior_attributes(ds)), start=0)

    def posteriors(self, x: Tensor) -> Normal:
        return self._posteriors(self.hidden(x))

    def latent_in_own_environment(self, batch: Samples) -> Tensor:
        return self._own_posterior(self.hidden(batch.x), batch).loc

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        assert batch.ds is not None
        self.let_z_draw_first(step)
        hidden = self.hidden(batch.x)
        q, prior = self._own_posterior(hidden, batch), self.prior(batch.ds)
        prior = Normal(prior.loc + self.context_mean(batch), prior.scale, validate_args=False)
        # A swap is encoded with d_s unknown, so its target must be too. Chasing the row's own posterior runs away.
        with torch.no_grad():
            mean = self._posteriors(hidden).loc.mean(0) if self.balancer else q.loc
        return self.objective(batch, step, step.sample(q), kl_divergence(q, prior), mean)

    def _posteriors(self, hidden: tuple[Tensor, Tensor]) -> Normal:
        return self.posterior(lambda own: self.head(self.attributes.beside_each(own)), hidden)

    def _own_posterior(self, hidden: tuple[Tensor, Tensor], batch: Samples) -> Normal:
        return self.posterior(lambda own: self.head(self.attributes.beside(own, batch.ds)), hidden)
