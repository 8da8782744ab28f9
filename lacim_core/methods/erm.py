"""Empirical risk minimisation: the paper's CE X → Y (section 7.10)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.methods.base import Method, Options, Step


@dataclass(frozen=True)
class ErmOptions(Options):
    pass


class Erm(Method):
    name = "erm"
    title = "Plain classifier"
    summary = "Pools the environments and minimises the label's error, by whatever cue works."
    options_type: ClassVar[type[Options]] = ErmOptions

    def __init__(self, spec: DataSpec, options: Options) -> None:
        super().__init__(spec, options)
        self.head = nn.Linear(self.encoder.width, options.s_dim)

    def features(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(x))

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        return {"label": functional.cross_entropy(self(batch.x), batch.y)}
