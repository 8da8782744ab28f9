"""An adversarial autoencoder whose code has one distribution in every environment (Li et al. 2018; section 7.10)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Step
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.options import Options, decoder_option
from lacim_core.networks.heads import reverse_gradient
from lacim_core.system.transfer import to_device

_BANDWIDTHS = (1.0, 5.0, 10.0)


@dataclass(frozen=True)
class MmdAaeOptions(Options):
    penalty_weight: float = option(1.0, "Penalty weight", "Weight of the method's own term.", high=1e6)
    decoder: str = decoder_option()
    reconstruction_weight: float = option(0.01, "Reconstruction weight", "Weight of -log p(x|code).", high=1000)
    prior_weight: float = option(0.1, "Prior weight", "How strongly the code is pushed to a Laplace prior.", high=1000)


class MmdAae(Erm):
    """It has one code and no split into S and Z, so it offers no swap or search."""

    name = "mmd-aae"
    title = "MMD-AAE"
    summary = "An autoencoder whose code is matched across environments and to a fixed prior."
    options_type = MmdAaeOptions

    def __init__(self, spec: DataSpec, options: MmdAaeOptions) -> None:
        super().__init__(spec, options)
        self.decoder = self.networks.decoder_named(options.decoder, options.s_dim, 0)
        self.adversary = self.networks.adversary(options.s_dim, 1)

    def adapt(self, train: Samples) -> Samples:
        self.decoder.start_from(train.x[:: len(train) // 1000 + 1])
        return train

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        options, code = self.options, self.features(batch.x)
        # The difference of two exponential draws is a Laplace draw.
        first, second = to_device(torch.empty(2, *code.shape).exponential_(generator=step.generator), code.device)
        judged = self.adversary(torch.cat([(first - second) / 2**0.5, reverse_gradient(code, options.prior_weight)]))
        from_prior, from_encoder = judged.chunk(2)
        return {
            "label": self.label_loss(self.classifier(code), batch.y).mean(),
            "reconstruction": options.reconstruction_weight * self.decoder.nll(code, code[:, :0], batch.x).mean(),
            "MMD": options.penalty_weight * mean_squared_mmd(code, self.membership(batch)),
            "adversary": (functional.softplus(-from_prior) + functional.softplus(from_encoder)).mean(),
        }


def mean_squared_mmd(code: Tensor, membership: Tensor) -> Tensor:
    """MMD² under a sum of Gaussian kernels, averaged over the pairs of environments that are present."""
    lengths = code.square().sum(1)
    distances = (lengths + lengths[:, None] - 2 * code @ code.T).clamp_min(0)
    kernel = torch.stack([(-distances / (2 * width**2)).exp() for width in _BANDWIDTHS]).sum(0)
    counts = membership.sum(0)
    shares, present = membership / counts.clamp_min(1), (counts > 0).float()
    means = shares.T @ kernel @ shares
    squared = means.diagonal() + means.diagonal()[:, None] - 2 * means
    return present @ squared @ present / (present.sum() * (present.sum() - 1)).clamp_min(1)
