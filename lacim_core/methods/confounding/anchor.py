"""Find each training input's context k, and let it explain the label before the network does."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.config.options import option
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.errors import InputError
from lacim_core.methods.confounding import rules, tags
from lacim_core.methods.confounding.confounder import Confounder, Decisions, find_confounder
from lacim_core.methods.confounding.ridge import Ridge
from lacim_core.methods.groups import label_codes, label_table
from lacim_core.networks import words

BEST = "auto"
_HELP = {
    "none": "use none.",
    BEST: "recorded if the data has a context, and otherwise learned.",
    "learned": "our addition, which finds it in the inputs, with no context labels.",
    "recorded": "use each training image's context.",
}
_WITHDRAWN = "inferred"  # Models that were trained with it still open.
_HELD_BACK = 6000.0  # over the rows: the ridge penalty that is like the noise on a head's features
_AS_LOGITS = 5.0  # 1 / p(1 - p), for a typical probability


def anchor_option(default: str) -> str:
    choices = tuple(name for name in _HELP if default == "none" or name not in ("none", BEST))
    help = " ".join(f"{choice}: {_HELP[choice]}" for choice in choices)
    return option(default, "Context in training", help, choices=choices, pattern=_WITHDRAWN)


def implied(given: Mapping[str, Any]) -> str | None:
    """The anchor that the user's own contexts or decisions call for."""
    if given.get("tags") or given.get("context_words"):
        if given.get("confirm"):
            raise InputError("option confirm: tags and context_words take the place of the proposed rules")
        return "recorded"
    return "learned" if given.get("confirm") else None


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
class AnchorOptions(Decisions):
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
        "A further offset, since a network learns the exceptions by heart. It is a share of the shortcut or, with "
        "features=parts, a multiple of the gain that is measured to come from learning by heart.",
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
    handicaps: Tensor  # (count, classes): taken off a training row's own logit
    parts: Tensor  # (count, shortcuts): what each context is made of
    usual: Tensor  # (classes, shortcuts): the side of each that goes with a class

    def __init__(self, spec: DataSpec, options: Any) -> None:
        super().__init__()
        self.labels = len(spec.classes) or 2
        self.recorded = options.anchor == "recorded" and bool(spec.contexts or tags.are_given(options))
        self.count = len(spec.contexts) if self.recorded and spec.contexts else self.labels
        self.balance, self.margin, self.has_logits = options.balance, options.margin, bool(spec.classes)
        self.spec, self.options = spec, options
        self.tagged: tags.Tagged | None = None  # for the trainer to set
        self.confounder: Confounder | None = None

    def fit(self, train: Samples, generator: torch.Generator) -> tuple[Samples, dict[str, Any]]:
        """Count P(y|k,e). Returns the set with k and sampling weights, and the findings."""
        y = label_codes(train.y)
        contexts, findings = self._contexts(train, generator)
        k, table = label_table(contexts, y, train.environment, self.labels)
        self.count, rows = table.shape[1], torch.stack(contexts or [k], 1)
        self.register_buffer("parts", rows.new_zeros(self.count, rows.shape[1]).index_put((k,), rows), persistent=False)
        usual = torch.stack([rules.usual_sides(own, y, int(own.max()) + 1) for own in rows.T], 1)
        self.register_buffer("usual", usual, persistent=False)
        log_prior, shares = table.log(), label_table([], y, train.environment, self.labels)[1]
        drawn = self.balance * log_prior
        if self.spec.parts:
            # Heads that are held back give small logits, which an offset would outweigh, so the drawing does all it
            # can. An environment with no exceptions of its own is made up for by the others'.
            pooled, usually = (label_table(own, y, torch.zeros_like(y), self.labels)[1] for own in (contexts, []))
            drawn = self.balance * (pooled / usually).log() + shares.log()
        offsets, handicaps = log_prior - drawn, torch.zeros(self.count, self.labels)
        weight, cell = train.weight * (-drawn[train.environment, k, y]).exp(), k * self.labels + y
        if not self.spec.parts:
            offsets += self.margin * (log_prior - shares.log())
        elif self.count > 1:
            weight = _without_doubts(weight, self.confounder.sure(y), cell) if self.confounder else weight
            gains = _by_heart(rules.of_features(train.x, self.spec.parts)["whole"].values, y, weight)
            handicaps[k, y] = self.margin * cell.bincount(weight * gains)[cell] / cell.bincount(weight)[cell]
        self.register_buffer("offsets", offsets, persistent=False)
        self.register_buffer("handicaps", handicaps, persistent=False)
        return replace(train, context=k, weight=weight), findings

    def offset(self, batch: Samples) -> Tensor | float:
        """(N, classes), to add to the logits in training and never in prediction."""
        if not self.has_logits:
            return 0.0
        own = functional.one_hot(batch.y, self.labels)
        return self.offsets[batch.environment, batch.context] - own * self.handicaps[batch.context]

    def _contexts(self, train: Samples, generator: torch.Generator) -> tuple[list[Tensor], dict[str, Any]]:
        if self.recorded and self.tagged and (self.tagged.known >= 0).all() and not tags.are_given(self.options):
            return [self.tagged.known], {}
        if self.recorded and self.tagged:
            self.confounder = Confounder((tags.spread(train, self.tagged, self.spec.parts),))
        else:
            blind, waiting = replace(train, context=None), "whole" in self.options.confirm
            found = find_confounder(blind, self.labels, generator, self.spec.parts, waiting, self.spec.of_heads)
            self.confounder = found.decided(self.options)
        anchor = "recorded" if self.recorded else "learned"
        return self.confounder.contexts, {"shortcut": {"anchor": anchor} | self.confounder.to_json()}


def _without_doubts(weight: Tensor, sure: Tensor, cell: Tensor) -> Tensor:
    """The rows that are sure take over their cell's weight."""
    kept = weight * torch.where(sure, 1.0, 0.05)
    return kept * cell.bincount(weight)[cell] / cell.bincount(kept)[cell]


def _by_heart(values: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """(N,) how much each row's own logit gains from the row's being in a linear head's training set.

    It is largest for rare rows that are drawn often, and new pictures of their kind will not have it.
    """
    fit = Ridge(values, weight).fit(y, int(y.max()) + 1, _HELD_BACK / len(y))
    return _AS_LOGITS * (fit.scores(values) - fit.held_out).gather(1, y[:, None])[:, 0]
