"""Let each training input's context k explain the label before the network does, wherever k came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.shortcuts import rules
from lacim_core.shortcuts.groups import label_codes, label_table
from lacim_core.shortcuts.origins import ContextOptions


@dataclass(frozen=True)
class BalancingOptions(ContextOptions):
    balance: float = option(
        0.5,
        "Balance",
        "How much of the shortcut is removed by drawing rare groups more often. An offset to the logits does the rest.",
        high=1,
    )
    margin: float = option(
        0.0,
        "Margin",
        "A further offset, as a share of the shortcut, since a network learns the exceptions by heart.",
        high=10,
    )


class Balancer(nn.Module):
    """Holds P(y|k,e). Drawing with weight P^-b and adding (1 - b) log P to the logits together cancel it."""

    count: int  # of contexts, which are the combinations of each shortcut's own
    offsets: Tensor
    parts: Tensor  # (count, shortcuts): what each context is made of
    usual: Tensor  # (classes, shortcuts): the context of each that goes with a class

    def __init__(self, spec: DataSpec, balance: float, margin: float) -> None:
        super().__init__()
        self.labels = len(spec.classes) or 2
        self.balance, self.margin, self.has_logits = balance, margin, bool(spec.classes)

    def fit(self, train: Samples, contexts: Sequence[Tensor]) -> Samples:
        """Count P(y|k,e), for each shortcut's (N,) `contexts`. Returns the set with k and sampling weights."""
        y = label_codes(train.y)
        k, table = label_table(list(contexts), y, train.environment, self.labels)
        self.count = table.shape[1]
        by_shortcut = torch.stack([*contexts] or [k], 1)
        parts = by_shortcut.new_zeros(self.count, by_shortcut.shape[1]).index_put((k,), by_shortcut)
        usual = torch.stack([rules.usual_contexts(own, y, int(own.max()) + 1) for own in by_shortcut.T], 1)
        log_prior = table.log()
        log_class_shares = label_table([], y, train.environment, self.labels)[1].log()
        drawn = self.balance * log_prior
        offsets = log_prior - drawn + self.margin * (log_prior - log_class_shares)
        for name, values in {"parts": parts, "usual": usual, "offsets": offsets}.items():
            self.register_buffer(name, values, persistent=False)
        return replace(train, context=k, weight=train.weight * (-drawn[train.environment, k, y]).exp())

    def offset(self, batch: Samples) -> Tensor | float:
        """(N, classes), to add to the logits in training and never in prediction."""
        return self.offsets[batch.environment, batch.context] if self.has_logits else 0.0
