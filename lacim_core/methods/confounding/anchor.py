"""Find each training input's context k, and let it explain the label before the network does."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.errors import InputError
from lacim_core.methods.confounding.confounder import Confounder, find_confounder
from lacim_core.methods.confounding.views import checked, find_shortcut
from lacim_core.methods.groups import label_codes, label_table

_HELP = {
    "none": "use none.",
    "learned": "our addition, which finds it from inputs, labels and environments alone.",
    "recorded": "use each training image's context, if the data has it.",
    "inferred": "find it among five fixed views of an image.",
}


def anchor_option(default: str, choices: tuple[str, ...]) -> str:
    help = " ".join(f"{choice}: {_HELP[choice]}" for choice in choices)
    return option(default, "Context in training", help, choices=choices)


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
    anchor: str = anchor_option("recorded", ("recorded", "learned", "inferred"))
    balance: float = balance_option()
    margin: float = margin_option()


class Anchor(nn.Module):
    """Holds P(y|k,e). Drawing with weight P^-b and adding (1 - b) log P to the logits together cancel it.

    Unless it is `strict`, the five views stand in for a recorded context that the data lacks.
    """

    log_prior: Tensor
    offsets: Tensor
    parts: Tensor  # (count, shortcuts): what each context is made of

    def __init__(self, spec: DataSpec, options: Any, strict: bool = False) -> None:
        super().__init__()
        if strict and options.anchor == "recorded" and not spec.contexts:
            raise InputError("option anchor: this data has no recorded context; use anchor=learned")
        self.labels = len(spec.classes) or 2
        self.learned, self.recorded = options.anchor == "learned", options.anchor == "recorded" and bool(spec.contexts)
        self.fitted_on_pixels = not (strict or self.learned)  # as the views need, even with a backbone
        self.count = len(spec.contexts) if self.recorded else self.labels
        self.balance, self.margin, self.has_logits = options.balance, options.margin, bool(spec.classes)
        self.confounder: Confounder | None = None
        table = torch.zeros(len(spec.environments), 1 if self.learned else self.count, self.labels)
        self.register_buffer("log_prior", table, persistent=self.fitted_on_pixels)

    def fit(self, train: Samples, generator: torch.Generator | None = None) -> tuple[Samples, dict[str, Any]]:
        """Count P(y|k,e). Returns the set with k and sampling weights, and the findings."""
        y = label_codes(train.y)
        if self.fitted_on_pixels:
            k, findings = self._from_views(train)
            counts = torch.ones_like(self.log_prior).index_put((train.environment, k, y), torch.ones(len(y)), True)
            table, parts = counts / counts.sum(2, keepdim=True), torch.arange(self.count)[:, None]
        else:
            contexts, findings = self._contexts(train, generator or torch.Generator().manual_seed(0))
            k, table = label_table(contexts, y, train.environment, self.labels)
            self.count, rows = table.shape[1], torch.stack(contexts or [k], 1)
            parts = rows.new_zeros(self.count, rows.shape[1]).index_put((k,), rows)
        self.register_buffer("parts", parts, persistent=False)
        self.log_prior, shares = table.log(), label_table([], y, train.environment, self.labels)[1]
        offsets = (1 - self.balance) * self.log_prior + self.margin * (self.log_prior - shares.log())
        self.register_buffer("offsets", offsets, persistent=False)
        weight = train.weight * (-self.balance * self.log_prior[train.environment, k, y]).exp()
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

    def _from_views(self, train: Samples) -> tuple[Tensor, dict[str, Any]]:
        finding = find_shortcut(train)
        k = train.context if self.recorded and train.context is not None else finding.context
        self.confounder = checked(train, finding, self.labels)
        about = {
            "view": finding.view,
            "p_values": finding.p_values,
            "anchor": "recorded" if self.recorded else "inferred",
        }
        report = self.confounder.to_json()
        rules = [rule | {"used": not self.recorded} for rule in report["rules"]]
        return k, {"shortcut": about | report | {"rules": rules}}
