"""Domain-adversarial training (Ganin et al. 2016; section 7.10)."""

import math
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Step
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.options import Options
from lacim_core.networks.heads import reverse_gradient


@dataclass(frozen=True)
class DannOptions(Options):
    penalty_weight: float = option(1.0, "Penalty weight", "Weight of the method's own term.", high=1e6)


class Dann(Erm):
    name = "dann"
    title = "DANN"
    summary = "Learns features from which a rival network cannot tell the environment."
    options_type = DannOptions

    def __init__(self, spec: DataSpec, options: DannOptions) -> None:
        super().__init__(spec, options)
        self.adversary = self.networks.adversary(options.s_dim, len(spec.environments))

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        features = self.features(batch.x)
        strength = self.options.penalty_weight * math.tanh(5 * step.progress)  # Ganin's ramp from 0 to 1
        guess = self.adversary(reverse_gradient(features, strength))
        return {
            "label": self.label_loss(self.classifier(features), batch.y).mean(),
            "adversary": functional.cross_entropy(guess, batch.environment),
        }
