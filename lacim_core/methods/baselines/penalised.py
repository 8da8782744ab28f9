"""The frame that IRM and V-REx share: a plain classifier, and after a warm-up a large penalty."""

from abc import abstractmethod
from dataclasses import dataclass

from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data.samples import Samples
from lacim_core.methods.base import Step
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.options import Options


@dataclass(frozen=True)
class PenaltyOptions(Options):
    penalty_weight: float = option(100.0, "Penalty weight", "Weight of the method's own term.", high=1e6)
    penalty_from: float = option(0.3, "Penalty starts at", "The share of training that goes without it.", high=1)

    def weight_and_scale(self, step: Step) -> tuple[float, float]:
        """The penalty's weight now, and what to divide it and the label's loss by.

        Dividing keeps the gradient's size, so Adam's moments survive the switch.
        """
        weight = self.penalty_weight if step.progress >= self.penalty_from else 0.0
        return weight, max(weight, 1.0)


class Penalised(Erm):
    @abstractmethod
    def penalty(self, outputs: Tensor, batch: Samples) -> Tensor: ...

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        outputs = self(batch.x)
        weight, scale = self.options.weight_and_scale(step)
        label = self.label_loss(outputs, batch.y).mean()
        return {"label": label / scale, "penalty": weight / scale * self.penalty(outputs, batch)}
