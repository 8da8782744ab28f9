"""Group distributionally robust optimisation (Sagawa et al. 2020)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.errors import InputError
from lacim_core.methods.balancing import Balancer
from lacim_core.methods.base import Step, one_hot
from lacim_core.methods.baselines.erm import Erm
from lacim_core.methods.groups import group_means
from lacim_core.methods.options import Options
from lacim_core.shortcuts.answers import Answers
from lacim_core.shortcuts.environments import MOST_RULES
from lacim_core.shortcuts.origins import anchor_option


@dataclass(frozen=True)
class GroupDroOptions(Answers, Options):
    groups: str = option(
        "context",
        "Groups",
        "context: each pair of label and recorded context, if the data has one. environment: the environments.",
        choices=("context", "environment"),
    )
    group_rate: float = option(0.01, "Group rate", "How fast weight moves to the groups that do worst.", high=10)
    anchor: str = anchor_option("recorded")


class GroupDro(Erm):
    name = "groupdro"
    title = "Group DRO"
    summary = "Minimises the loss of the worst group, which is a pair of label and context."
    options_type = GroupDroOptions

    log_weights: Tensor

    def __init__(self, spec: DataSpec, options: GroupDroOptions) -> None:
        super().__init__(spec, options)
        by_context = options.groups == "context" and bool(spec.classes)
        self.by_column = by_context and bool(spec.contexts)
        count = len(spec.classes) * len(spec.contexts) if self.by_column else len(spec.environments)
        if options.anchor == "learned":
            if not by_context:
                raise InputError("option anchor: learned needs groups=context, and a label with classes")
            self.balancer = Balancer(spec, balance=0, margin=0)
            count = len(spec.classes) * 2**MOST_RULES
        self.register_buffer("log_weights", torch.zeros(count))

    def adapt(self, train: Samples) -> Samples:
        return train if self.balancer else self._evened(train)

    def fit(self, train: Samples, generator: torch.Generator) -> Samples:
        train = super().fit(train, generator)
        return self._evened(train) if self.balancer else train

    def _evened(self, train: Samples) -> Samples:
        """Draw every group equally often."""
        group = self._group(train)
        return replace(train, weight=train.weight / group.bincount()[group])

    def losses(self, batch: Samples, step: Step) -> dict[str, Tensor]:
        membership = one_hot(self._group(batch), len(self.log_weights))
        risks, present = group_means(self.label_loss(self(batch.x), batch.y), membership)
        self.log_weights = (self.log_weights + self.options.group_rate * risks.detach()).log_softmax(0)
        return {"label": (self.log_weights + present.log()).softmax(0) @ risks}

    def _group(self, samples: Samples) -> Tensor:
        if self.balancer:  # the label, and which of the rules it follows
            follows = (self.balancer.parts[samples.context] == self.balancer.usual[samples.y])[:, :MOST_RULES]
            bits = 2 ** torch.arange(follows.shape[1], device=follows.device)
            return samples.y * 2**MOST_RULES + (follows * bits).sum(1)
        if self.by_column and samples.context is not None:
            return samples.y * len(self.spec.contexts) + samples.context
        return samples.environment
