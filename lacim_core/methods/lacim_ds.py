"""LaCIM-d_s (sections 7.8 and 7.13): it knows attributes d_s that describe each image's environment."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.methods.base import AttributeMethod, LatentOptions, Step
from lacim_core.networks.heads import gaussian, mlp
from lacim_core.networks.images import JointDecoder


@dataclass(frozen=True)
class LacimDsOptions(LatentOptions):
    pass


class LacimDs(AttributeMethod):
    """One posterior q(s,z|x,d_s) and one learned prior p(s,z|d_s)."""

    name = "lacim-ds"
    title = "LaCIM-ds"
    summary = "The paper's model with a prior that is learned from each environment's attributes, d_s."
    options_type = LacimDsOptions

    ds_mean: Tensor
    ds_scale: Tensor
    environment_ds: Tensor

    def __init__(self, spec: DataSpec, options: LacimDsOptions) -> None:
        super().__init__(spec, options)
        attributes, parameters = len(spec.attributes), 2 * (options.s_dim + options.z_dim)
        self.embedding = mlp(attributes, 16)
        self.head = nn.Linear(self.encoder.width + 16, parameters)
        self.prior_network = mlp(attributes, parameters)
        self.decoder = JointDecoder(options.s_dim, options.z_dim, spec.shape)
        self.register_buffer("environment_ds", torch.tensor(spec.environment_ds))
        self.register_buffer("ds_mean", torch.zeros(attributes))
        self.register_buffer("ds_scale", torch.ones(attributes))

    def adapt(self, train: Samples) -> Samples:
        # Rates such as 1.0 and 0.98 look the same to a network until they are standardised.
        assert train.ds is not None
        spread = train.ds.std(0)
        self.ds_mean, self.ds_scale = train.ds.mean(0), torch.where(spread > 1e-6, spread, 1.0)
        return super().adapt(train)

    def prior(self, ds: Tensor) -> Normal:
        return gaussian(self.prior_network(self._standard(ds)), start=0)

    def posteriors(self, x: Tensor) -> Normal:
        hidden, ds = self.encoder(x), self.environment_ds
        return self._posterior(hidden.expand(len(ds), -1, -1), ds[:, None].expand(-1, len(x), -1))

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        assert batch.ds is not None
        q = self._posterior(self.encoder(batch.x), batch.ds)
        return self.elbo(batch, step.sample(q), kl_divergence(q, self.prior(batch.ds)))

    def _posterior(self, hidden: Tensor, ds: Tensor) -> Normal:
        return gaussian(self.head(torch.cat([hidden, self.embedding(self._standard(ds))], -1)))

    def _standard(self, ds: Tensor) -> Tensor:
        return (ds - self.ds_mean) / self.ds_scale
