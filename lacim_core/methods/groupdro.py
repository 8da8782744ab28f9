"""Group distributionally robust optimisation (Sagawa et al. 2020)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.methods.base import Options, Step, one_hot
from lacim_core.methods.erm import Erm
from lacim_core.methods.groups import group_means
from lacim_core.options import option


@dataclass(frozen=True)
class GroupDroOptions(Options):
    groups: str = option(
        "context",
        "Groups",
        "context: each pair of label and recorded context, if the data has one. environment: the environments.",
        choices=("context", "environment"),
    )
    group_rate: float = option(0.01, "Group rate", "How fast weight moves to the groups that do worst.", high=10)


class GroupDro(Erm):
    name = "groupdro"
    title = "Group DRO"
    summary = "Minimises the loss of the worst group. It is told each training image's context."
    options_type = GroupDroOptions

    log_weights: Tensor

    def __init__(self, spec: DataSpec, options: GroupDroOptions) -> None:
        super().__init__(spec, options)
        self.told_context = options.groups == "context" and bool(spec.contexts and spec.classes)
        count = len(spec.classes) * len(spec.contexts) if self.told_context else len(spec.environments)
        self.register_buffer("log_weights", torch.zeros(count))

    def adapt(self, train: Samples) -> Samples:
        """Draw every group equally often."""
        group = self._group(train)
        return replace(train, weight=train.weight / group.bincount()[group])

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        membership = one_hot(self._group(batch), len(self.log_weights))
        risks, present = group_means(self.label_loss(self(batch.x), batch.y), membership)
        self.log_weights = (self.log_weights + self.options.group_rate * risks.detach()).log_softmax(0)
        return {"label": (self.log_weights + present.log()).softmax(0) @ risks}

    def _group(self, samples: Samples) -> Tensor:
        if self.told_context and samples.context is not None:
            return samples.y * len(self.spec.contexts) + samples.context
        return samples.environment
