"""A plain classifier with the anchored model's weights and offset. The gap to it is what the decoder adds."""

from dataclasses import dataclass

from torch import Tensor, nn

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.balancing import Balancer, BalancingOptions
from lacim_core.methods.base import Step
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.options import Options


@dataclass(frozen=True)
class AdjustedOptions(BalancingOptions, Options):
    pass


class ErmAdjusted(Erm):
    name = "erm-adjusted"
    title = "Adjusted classifier"
    summary = "A plain classifier that ignores each training image's context. It has no decoder."
    options_type = AdjustedOptions

    def __init__(self, spec: DataSpec, options: AdjustedOptions) -> None:
        super().__init__(spec, options)
        self.balancer = Balancer(spec, options.balance, options.margin)

    def s_layers(self) -> tuple[list[nn.Linear], list[nn.Linear]]:
        return [self.head], []

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        return {"label": self.label_loss(self(batch.x) + self.offset(batch), batch.y).mean()}
