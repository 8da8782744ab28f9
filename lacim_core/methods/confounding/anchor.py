"""Find each training input's context k, and let it explain the label before the network does."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.errors import InputError
from lacim_core.methods.confounding.confounder import Confounder, find_confounder
from lacim_core.methods.groups import label_codes, label_table

BEST = "auto"
_HELP = {
    "none": "use none.",
    BEST: "recorded if the data has a context, and otherwise learned.",
    "learned": "our addition, which finds it in the inputs, with no context labels.",
    "recorded": "use each training image's context.",
}
_WITHDRAWN = "inferred"  # Models that were trained with it still open.


def anchor_option(default: str) -> str:
    choices = tuple(name for name in _HELP if default == "none" or name not in ("none", BEST))
    help = " ".join(f"{choice}: {_HELP[choice]}" for choice in choices)
    return option(default, "Context in training", help, choices=choices, pattern=_WITHDRAWN)


def settled(spec: DataSpec, options: Any) -> str:
    """The anchor that training uses on this data. A method that cannot do without one learns what is not recorded."""
    anchor = getattr(options, "anchor", "none")
    if anchor == _WITHDRAWN:
        raise InputError("option anchor: the five fixed views of inferred are gone; use anchor=learned")
    if anchor == BEST or (isinstance(options, AnchorOptions) and anchor == "recorded" == type(options).anchor):
        return "recorded" if spec.contexts else "learned"
    if anchor == "recorded" and not spec.contexts:
        raise InputError("option anchor: this data has no recorded context; use anchor=learned")
    return anchor


def balance_option() -> float:
    help = (
        "How much of the shortcut is removed by drawing rare groups more often. An offset to the logits does the rest."
    )
    return option(0.5, "Balance", help, high=1)


def margin_option() -> float:
    help = "A further offset, as a share of the shortcut. A network learns the exceptions by heart, and so needs more."
    return option(0.0, "Margin", help, high=10)


@dataclass(frozen=True)
class AnchorOptions:
    anchor: str = anchor_option("recorded")
    balance: float = balance_option()
    margin: float = margin_option()


class Anchor(nn.Module):
    """Holds P(y|k,e). Drawing with weight P^-b and adding (1 - b) log P to the logits together cancel it."""

    offsets: Tensor
    parts: Tensor  # (count, shortcuts): what each context is made of

    def __init__(self, spec: DataSpec, options: Any) -> None:
        super().__init__()
        self.labels = len(spec.classes) or 2
        self.recorded = options.anchor == "recorded" and bool(spec.contexts)
        self.count = len(spec.contexts) if self.recorded else self.labels
        self.balance, self.margin, self.has_logits = options.balance, options.margin, bool(spec.classes)
        self.confounder: Confounder | None = None

    def fit(self, train: Samples, generator: torch.Generator) -> tuple[Samples, dict[str, Any]]:
        """Count P(y|k,e). Returns the set with k and sampling weights, and the findings."""
        y = label_codes(train.y)
        contexts, findings = self._contexts(train, generator)
        k, table = label_table(contexts, y, train.environment, self.labels)
        self.count, rows = table.shape[1], torch.stack(contexts or [k], 1)
        self.register_buffer("parts", rows.new_zeros(self.count, rows.shape[1]).index_put((k,), rows), persistent=False)
        log_prior, shares = table.log(), label_table([], y, train.environment, self.labels)[1]
        offsets = (1 - self.balance) * log_prior + self.margin * (log_prior - shares.log())
        self.register_buffer("offsets", offsets, persistent=False)
        weight = train.weight * (-self.balance * log_prior[train.environment, k, y]).exp()
        return replace(train, context=k, weight=weight), findings

    def offset(self, batch: Samples) -> Tensor | float:
        """(N, classes), to add to the logits in training and never in prediction."""
        return self.offsets[batch.environment, batch.context] if self.has_logits else 0.0

    def _contexts(self, train: Samples, generator: torch.Generator) -> tuple[list[Tensor], dict[str, Any]]:
        if self.recorded and train.context is not None:
            return [train.context], {}
        self.confounder = find_confounder(replace(train, context=None), self.labels, generator)
        p_values = {verdict.rule.description.name: verdict.p_value for verdict in self.confounder.verdicts}
        about = {"view": next(iter(p_values), None), "p_values": p_values, "anchor": "learned"}
        return self.confounder.contexts, {"shortcut": about | self.confounder.to_json()}
