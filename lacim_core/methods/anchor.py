"""Find each training input's context k, and let it explain the label before the network does."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.methods.groups import label_codes
from lacim_core.methods.views import find_shortcut
from lacim_core.options import option


@dataclass(frozen=True)
class AnchorOptions:
    anchor: str = option(
        "recorded",
        "Context in training",
        "recorded: use each training image's context, if the data has it. inferred: find it by comparing environments.",
        choices=("recorded", "inferred"),
    )
    balance: float = option(
        0.5,
        "Balance",
        "How much of the shortcut is removed by drawing rare groups more often. An offset to the logits does the rest.",
        high=1,
    )


class Anchor(nn.Module):
    """Holds P(y|k,e). Drawing with weight P^-b and adding (1 - b) log P to the logits together cancel it."""

    log_prior: Tensor

    def __init__(self, spec: DataSpec, options: AnchorOptions) -> None:
        super().__init__()
        labels = len(spec.classes) or 2
        self.recorded = options.anchor == "recorded" and bool(spec.contexts)
        self.count = len(spec.contexts) if self.recorded else labels
        self.balance, self.has_logits = options.balance, bool(spec.classes)
        self.register_buffer("log_prior", torch.zeros(len(spec.environments), self.count, labels))

    def fit(self, train: Samples) -> tuple[Samples, dict[str, Any]]:
        """Count P(y|k,e) with add-one smoothing. Returns the set with k and sampling weights, and the findings."""
        finding = find_shortcut(train)
        k = train.context if self.recorded and train.context is not None else finding.context
        cell = (train.environment, k, label_codes(train.y))
        counts = torch.ones_like(self.log_prior).index_put(cell, torch.ones(len(train)), accumulate=True)
        self.log_prior = (counts / counts.sum(2, keepdim=True)).log()
        weight = train.weight * (-self.balance * self.log_prior[cell]).exp()
        anchor = "recorded" if self.recorded else "inferred"
        findings = {"shortcut": {"view": finding.view, "p_values": finding.p_values, "anchor": anchor}}
        return replace(train, context=k, weight=weight), findings

    def offset(self, batch: Samples) -> Tensor | float:
        """(N, classes), to add to the logits in training and never in prediction."""
        return (1 - self.balance) * self.log_prior[batch.environment, batch.context] if self.has_logits else 0.0
