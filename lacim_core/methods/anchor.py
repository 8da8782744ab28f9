"""Let each training input's context k explain the label before the network does, wherever k came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from lacim_core.config.options import option
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.errors import InputError
from lacim_core.networks import words
from lacim_core.shortcuts import rules, tags
from lacim_core.shortcuts.answers import Answers
from lacim_core.shortcuts.groups import label_codes, label_table

BEST = "auto"
_HELP = {
    "none": "ignore no context.",
    BEST: "recorded if the data has a context, and otherwise learned.",
    "learned": "our addition, which finds it in the inputs, with no context labels.",
    "recorded": "use each training image's context.",
}
_WITHDRAWN = "inferred"  # Models that were trained with it still open.


def anchor_option(default: str) -> str:
    choices = tuple(name for name in _HELP if default == "none" or name not in ("none", BEST))
    help = " ".join(f"{choice}: {_HELP[choice]}" for choice in choices)
    return option(default, "Context in training", help, choices=choices, pattern=_WITHDRAWN)


def implied(given: Mapping[str, Any]) -> str | None:
    """The anchor that the user's own contexts or decisions call for."""
    if given.get("tags") or given.get("context_words"):
        return "recorded"
    return BEST if given.get("confirm") else None


def settled(dataset: Dataset, options: Any) -> str:
    """The anchor that training uses on this data. A method that cannot do without one learns what is not recorded."""
    anchor, told = getattr(options, "anchor", "none"), tags.are_given(options) or tags.of_column(dataset)
    if anchor == _WITHDRAWN:
        raise InputError("option anchor: the five fixed views of inferred are gone; use anchor=learned")
    if anchor == "recorded" and not told and type(options).anchor == "none":
        raise InputError("option anchor: this data has no recorded context; use anchor=learned")
    if anchor in (BEST, "recorded") and isinstance(options, AnchorOptions):
        return "recorded" if told else "learned"
    return anchor


@dataclass(frozen=True)
class AnchorOptions(Answers):
    anchor: str = anchor_option("recorded")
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
    context_words: str = option(
        "",
        "Contexts in words",
        f"Phrases such as on land|on water, which sort the pictures. It downloads {words.DOWNLOAD_MB} MB once.",
        kind=str,
        pattern=tags.PHRASES,
    )
    tags: str = option(
        "",
        "Tagged files",
        "Some files' contexts, by the codes that `lacim inspect` gives, as land:CODE,CODE|water:CODE.",
        kind=str,
        pattern=tags.TAGS,
    )


class Anchor(nn.Module):
    """Holds P(y|k,e). Drawing with weight P^-b and adding (1 - b) log P to the logits together cancel it."""

    offsets: Tensor
    parts: Tensor  # (count, shortcuts): what each context is made of
    usual: Tensor  # (classes, shortcuts): the context of each that goes with a class

    def __init__(self, spec: DataSpec, options: Any) -> None:
        super().__init__()
        self.labels = len(spec.classes) or 2
        self.recorded = options.anchor == "recorded" and bool(spec.contexts or tags.are_given(options))
        self.count = len(spec.contexts) if self.recorded and spec.contexts else self.labels
        self.balance, self.margin, self.has_logits = options.balance, options.margin, bool(spec.classes)

    def fit(self, train: Samples, contexts: Sequence[Tensor]) -> Samples:
        """Count P(y|k,e), for each shortcut's (N,) `contexts`. Returns the set with k and sampling weights."""
        y = label_codes(train.y)
        k, table = label_table(list(contexts), y, train.environment, self.labels)
        self.count, rows = table.shape[1], torch.stack([*contexts] or [k], 1)
        self.register_buffer("parts", rows.new_zeros(self.count, rows.shape[1]).index_put((k,), rows), persistent=False)
        usual = torch.stack([rules.usual_sides(own, y, int(own.max()) + 1) for own in rows.T], 1)
        self.register_buffer("usual", usual, persistent=False)
        log_prior, shares = table.log(), label_table([], y, train.environment, self.labels)[1]
        drawn = self.balance * log_prior
        offsets = log_prior - drawn + self.margin * (log_prior - shares.log())
        self.register_buffer("offsets", offsets, persistent=False)
        return replace(train, context=k, weight=train.weight * (-drawn[train.environment, k, y]).exp())

    def offset(self, batch: Samples) -> Tensor | float:
        """(N, classes), to add to the logits in training and never in prediction."""
        return self.offsets[batch.environment, batch.context] if self.has_logits else 0.0
