"""Variance risk extrapolation (Krueger et al. 2021)."""

from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.methods.baselines.penalised import Penalised, PenaltyOptions
from lacim_core.methods.groups import risk_variance


class Vrex(Penalised):
    name = "vrex"
    title = "V-REx"
    summary = "Makes the loss equal in every environment."
    options_type = PenaltyOptions

    def penalty(self, outputs: Tensor, batch: Samples) -> Tensor:
        return risk_variance(self.label_loss(outputs, batch.y), self.membership(batch))
