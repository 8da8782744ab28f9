"""LaCIM-REx (section 7.11): LaCIM-d with one S branch for all environments, and a penalty on their differences."""

from dataclasses import dataclass

from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.methods.base import Step
from lacim_core.methods.baselines.penalised import PenaltyOptions
from lacim_core.methods.groups import risk_variance
from lacim_core.methods.lacim.anchoring import AnchoringOptions
from lacim_core.methods.lacim.lacim_d import LacimD


@dataclass(frozen=True)
class RexOptions(PenaltyOptions, AnchoringOptions):
    pass


class LacimRex(LacimD):
    """The paper writes the penalty on E[y|x] and calls it REx. Mean predictions are equal wherever the classes are
    equally common, so it is taken here as REx has it: on the environments' risks."""

    name = "lacim-rex"
    title = "LaCIM-REx"
    summary = "The paper's model for noisy labels: one S for all environments, whose losses must be equal."
    options_type = RexOptions
    shares_s = True

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        options = self.options
        latent, kl, mean = self.draw(batch, step)
        weight, scale = options.weight_and_scale(step)
        variance = risk_variance(
            self.label_loss(self.classify(latent) + self.offset(batch), batch.y), self.membership(batch)
        )
        terms = self.objective(batch, step, latent, kl, mean)
        return terms | {"label": terms["label"] / scale, "penalty": options.label_weight * weight / scale * variance}
