"""A ConvNet with batch balancing (He, Shen and Cui 2021), the tables' NCBB.

Each feature in turn is a treatment, on or off. The batch is weighted so that the other features have the same mean
on both sides of every treatment, and the classifier learns from the weighted batch.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Step
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.options import Options

_INNER_STEPS = 8
_INNER_RATE = 0.5


@dataclass(frozen=True)
class CnbbOptions(Options):
    evenness: float = option(1.0, "Evenness", "How strongly a batch's weights are held near equal.", high=1e6)
    quantisation_weight: float = option(0.01, "Quantisation weight", "How strongly features go to -1 or 1.", high=1000)


class Cnbb(Erm):
    name = "cnbb"
    title = "CNBB"
    summary = "Weights each batch so that no feature is confounded with the others."
    options_type = CnbbOptions

    def __init__(self, spec: DataSpec, options: CnbbOptions) -> None:
        super().__init__(spec, options)
        # Without it tanh saturates on the first cue that works, and nothing more is learned.
        self.norm = nn.BatchNorm1d(options.s_dim, affine=False)

    def features(self, x: Tensor) -> Tensor:
        return self.norm(super().features(x)).tanh()

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        features = self.features(batch.x)
        weights = balancing_weights(features.detach(), self.options.evenness)
        return {
            "label": weights @ self.label_loss(self.classifier(features), batch.y),
            "quantisation": self.options.quantisation_weight * (1 - features.square()).mean(),
        }


def imbalance(features: Tensor, weights: Tensor) -> Tensor:
    """The mean squared gap in feature k between rows with feature j on and rows with it off, over j ≠ k."""
    on = (features > 0).float()
    sides = torch.stack([on, 1 - on]) * weights[:, None]
    means = sides.mT @ features / sides.sum(1)[..., None].clamp_min(1e-8)
    split = (on.amax(0) > on.amin(0)).float()[:, None]
    return ((means[0] - means[1]).square() * split * (1 - torch.eye(len(split), device=split.device))).mean()


def balancing_weights(features: Tensor, evenness: float) -> Tensor:
    """(N,) weights that sum to 1, by a few steps of normalised gradient descent on their logarithms."""
    logits = torch.zeros(len(features), device=features.device, requires_grad=True)
    for index in range(_INNER_STEPS):
        weights = logits.softmax(0)
        loss = imbalance(features, weights) + evenness * (len(weights) * weights.square().sum() - 1)
        (gradient,) = torch.autograd.grad(loss, logits)
        logits = (logits - _INNER_RATE / (1 + index) * gradient / gradient.abs().max().clamp_min(1e-6)).detach()
        logits.requires_grad_()
    return logits.detach().softmax(0)
