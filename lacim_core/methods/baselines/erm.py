"""Empirical risk minimisation: the paper's CE X → Y (section 7.10)."""

from typing import ClassVar

from torch import Tensor, nn

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.base import Method, Step
from lacim_core.methods.options import Options


class Erm(Method):
    name = "erm"
    title = "Plain classifier"
    summary = "Pools the environments and minimises the label's error, by whatever cue works."
    options_type: ClassVar[type[Options]] = Options

    def __init__(self, spec: DataSpec, options: Options) -> None:
        super().__init__(spec, options)
        self.head = nn.Linear(self.encoder.width, options.s_dim)

    def features(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(x))

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        return {"label": self.label_loss(self(batch.x), batch.y).mean()}
