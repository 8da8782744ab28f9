"""pool-LaCIM (section 7.8): it ignores the environments, and so shows what they add."""

from typing import ClassVar

from torch import Tensor
from torch.distributions import Normal

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Step
from lacim_core.methods.latent import LatentMethod, kl_to_unit
from lacim_core.methods.options import LatentOptions, Options
from lacim_core.networks.heads import gaussian


class LacimPooled(LatentMethod):
    name = "lacim-pooled"
    title = "Pooled LaCIM"
    summary = "The paper's model with one standard prior, and no knowledge of the environments."
    options_type: ClassVar[type[Options]] = LatentOptions

    def __init__(self, spec: DataSpec, options: LatentOptions) -> None:
        super().__init__(spec, options)
        self.head = self.networks.head(self.encoder.width, 2 * (options.s_dim + options.z_dim))
        self.decoder = self.networks.decoder_named(options.decoder, options.s_dim, options.z_dim)

    def posteriors(self, x: Tensor) -> Normal:
        return gaussian(self.head(self.encoder(x))[None])

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        self.let_z_draw_first(step)
        q = self.posteriors(batch.x)
        return self.elbo(batch, step.sample(q)[0], kl_to_unit(q)[0])
