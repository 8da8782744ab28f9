"""Find each training image's context k, and let it explain the label before the network does."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from lacim_core.datasets.base import DataSpec, Samples
from lacim_core.options import option


@dataclass(frozen=True)
class AnchorOptions:
    anchor: str = option(
        "recorded",
        "Context in training",
        "recorded: use each training image's recorded context. inferred: guess it from the image's mean hue.",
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
        self.recorded = options.anchor == "recorded" and bool(spec.contexts)
        self.count = len(spec.contexts if self.recorded else spec.classes)
        self.balance = options.balance
        self.register_buffer("log_prior", torch.zeros(len(spec.environments), self.count, len(spec.classes)))

    def fit(self, train: Samples) -> Samples:
        """Count P(y|k,e) with add-one smoothing. Returns the set with k as its context, and sampling weights."""
        k = train.context if self.recorded and train.context is not None else infer_context(train)
        cell = (train.environment, k, train.y)
        counts = torch.ones_like(self.log_prior).index_put(cell, torch.ones(len(train)), accumulate=True)
        self.log_prior = (counts / counts.sum(2, keepdim=True)).log()
        return replace(train, context=k, weight=train.weight * (-self.balance * self.log_prior[cell]).exp())

    def offset(self, batch: Samples) -> Tensor:
        """(N, classes), to add to the logits in training and never in prediction."""
        return (1 - self.balance) * self.log_prior[batch.environment, batch.context]


def infer_context(train: Samples) -> Tensor:
    """The label as a weak predictor guesses it: the class whose mean chromaticity is nearest to the image's.

    This assumes that the shortcut is a colour.
    """
    totals = train.x.flatten(2).sum(2)
    view = totals / totals.sum(1, keepdim=True).clamp_min(1e-6)
    labels = train.y.unique()
    centres = torch.stack([view[train.y == label].mean(0) for label in labels])
    return labels[torch.cdist(view, centres).argmin(1)]
