"""The rules that a dataset offers, before any training: who is on each side, what each costs, and its name."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lacim_core.analysis.metrics import score
from lacim_core.analysis.shortcut import best_column, side_names, typical
from lacim_core.analysis.trial import Trial
from lacim_core.analysis.vocabulary import WORDS
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Samples
from lacim_core.errors import InputError
from lacim_core.methods.confounding import rules, scouts, tags
from lacim_core.methods.confounding.anchor import AnchorOptions
from lacim_core.methods.confounding.confounder import Confounder, find_confounder
from lacim_core.methods.confounding.rules import Proposal
from lacim_core.models.embedding import embedded
from lacim_core.models.plan import Plan
from lacim_core.networks import is_backbone, words
from lacim_core.networks.describing import Backbone
from lacim_core.system.devices import CPU

MOST_CLASSES, MOST_SIDES = 6, 4  # in a grid
_SHOWN, _NAMED, _WORDS = 6, 10, 3  # pictures of a cell; words of a side
_SAMPLES = (150, 600)
_BASES = {
    "surroundings": "The surroundings go with the label",
    "whole": "Something in the whole picture goes with the label",
    "environments": "An easy rule for the label holds more often in one environment than in another",
    "scanner": "The scans fall into groups by how they were taken",
    "tags": "The context that you gave goes with the label",
}


@dataclass(frozen=True)
class Cell:
    count: int
    is_usual: bool
    rows: list[int]  # of the training set, typical of it


@dataclass(frozen=True, eq=False)
class Survey:
    plan: Plan
    pixels: Dataset
    train: Samples  # as the networks see it
    backbone: Backbone | None

    @classmethod
    def of(cls, plan: Plan, dataset: Dataset, device: torch.device = CPU, first: int | None = None) -> "Survey":
        """Training proposes the same rules. With `first`, only so many training rows are looked at."""
        if not dataset.spec.classes:
            raise InputError("shortcuts are proposed for labels that are classes, and this data has measurements")
        pixels, backbone = replace(dataset, train=dataset.train[:first]), plan.backbone(device)
        return cls(plan, pixels, embedded(backbone, pixels.train, plan.data) if backbone else pixels.train, backbone)

    @staticmethod
    def sample_size(plan: Plan, dataset: Dataset) -> int:
        """How many training rows give a first look worth having, or 0 if all of them take little longer."""
        size = min(max(len(dataset.train) // 7, _SAMPLES[0]), _SAMPLES[1])
        return size if is_backbone(plan.method_options.network) and len(dataset.train) > 2 * size else 0

    @property
    def parts(self) -> int:
        return self.backbone.parts if self.backbone and self.backbone.in_parts else 0

    @cached_property
    def found(self) -> Confounder:
        generator, classes = torch.Generator().manual_seed(self.plan.recipe.seed), len(self.pixels.spec.classes)
        blind, heads = replace(self.train, context=None), self.pixels.spec.of_heads
        return find_confounder(blind, classes, generator, self.parts, waiting=True, heads=heads)

    @cached_property
    def _trial(self) -> Trial:
        values = rules.of_features(self.train.x, self.parts)["whole"].values if self.parts else None
        return Trial(scouts.unsupervised(self.train) if values is None else values, self.train.y, self.train.subject)

    def proposals(self, options: AnchorOptions) -> list[Proposal]:
        """As training with these options would treat them. A context that is given takes the place of the others."""
        found = self.found.decided(options).proposals
        if options.anchor == "learned" or not (tagged := tags.given(self.pixels, options, self.plan.data, self.seen)):
            return list(found)
        kept = "scanner" if self.plan.method_options.network == "ridge" else ""  # One site may have two.
        others = (replace(own, used=own.used and own.id == kept) for own in found)
        return [tags.spread(self.train, tagged, self.parts), *others]

    def seen(self, rows: Samples) -> Samples:
        return embedded(self.backbone, rows, self.plan.data) if self.backbone else rows

    def sides_of(self, proposal: Proposal, rows: Samples) -> Tensor:
        """Of held-out rows."""
        return self.seen(rows).mapped(proposal.rule.apply)[0]

    def names(self, proposal: Proposal, named: list[list[str]] | None = None) -> list[str]:
        """Of its sides: the user's own, or else their words, or else what they are usual for."""
        usual = side_names(proposal, self.pixels.spec.classes)
        return [", ".join(own) or name for own, name in zip(named, usual, strict=True)] if named else usual

    def grid(self, proposal: Proposal, shown: int = _SHOWN) -> dict[int, dict[int, Cell]]:
        """By class and side, for the largest sides and the classes with the most exceptions."""
        rule, y = proposal.rule, self.train.y
        counts = rules.counts(rule.k, y, rule.sides)
        order = y[~rule.follows(y)].bincount(minlength=len(counts)).argsort(descending=True, stable=True)
        labels = order[counts.sum(1)[order] > 0][:MOST_CLASSES].sort().values.tolist()
        sides = counts[labels].sum(0).argsort(descending=True, stable=True)[:MOST_SIDES].sort().values.tolist()
        return {
            label: {
                side: Cell(
                    int(counts[label, side]),
                    side == rule.usual[label],
                    typical(rule, (y == label) & (rule.k == side), shown),
                )
                for side in sides
            }
            for label in labels
        }

    def cost(self, proposal: Proposal) -> dict[str, Any]:
        """Linear models' scores on rows that they did not see: a plain one's on the `others` and on the `exceptions`,
        and the same with the rule `discounted`. It is empty if either kind has no row."""
        follows = proposal.rule.follows(self.train.y)
        evenly = replace(self.train, weight=1 / (cell := 2 * self.train.y + follows).bincount()[cell])

        def scores(hits: Tensor) -> dict[str, Any]:
            return {
                name: score(hits[rows], evenly[rows]) for name, rows in (("others", follows), ("exceptions", ~follows))
            }

        if follows.all() or not follows.any():
            return {}
        return scores(self._trial.plain) | {"discounted": scores(self._trial.hits(proposal.rule.k))}

    def can_be_named(self, proposal: Proposal) -> bool:
        return self.pixels.spec.is_image and not proposal.names

    def words(self, proposal: Proposal) -> list[list[str]]:
        """For each side, the words that tell it from the others within the classes. It needs the model for words."""
        grid = list(self.grid(proposal, _NAMED).values())[:4]
        rows = [row for cells in grid for cell in cells.values() for row in cell.rows]
        seen = dict(zip(rows, words.of_pictures(self.pixels.train[rows].loaded().x, self.plan.data), strict=True))
        phrases, leans = words.of_phrases([f"of {word}" for word in WORDS]), dict[int, Tensor]()
        for cells in grid:
            filled = {side: cell.rows for side, cell in cells.items() if cell.count > 1}
            means = {side: torch.stack([seen[row] for row in own]).mean(0) for side, own in filled.items()}
            for side, mean in means.items() if len(means) > 1 else ():
                lean = min(map(len, filled.values())) ** 0.5 * (mean - torch.stack(list(means.values())).mean(0))
                leans[side] = leans.get(side, 0) + lean
        best = {side: ((phrases - phrases.mean(0)) @ lean).topk(_WORDS).indices for side, lean in leans.items()}
        return [[_bare(WORDS[index]) for index in best.get(side, ())] for side in range(proposal.rule.sides)]

    def sentence(self, proposal: Proposal, names: list[str]) -> str:
        rule, y, classes = proposal.rule, self.train.y, self.pixels.spec.classes
        shares = [
            f"{float((rule.k[y == label] == rule.usual[label]).float().mean()):.0%} of {classes[label]} is "
            f"“{names[rule.usual[label]]}”"
            for label in list(self.grid(proposal))[:2]
        ]
        weak = proposal.basis == "tags" and proposal.measures["strength"] < rules.LEAST_STRENGTH
        lead = "The context that you gave says little of the label" if weak else _BASES[proposal.basis]
        return f"{lead}: {', and '.join(shares)}."

    def to_json(self, proposal: Proposal, named: list[list[str]] | None = None) -> dict[str, Any]:
        names, about = self.names(proposal, named), proposal.to_json()
        about |= {"discounted": about.pop("used"), "names": names, "sentence": self.sentence(proposal, names)}
        about |= {"cost": self.cost(proposal), "column": best_column(proposal.rule.k, self.pixels)}
        return about | ({"words": named} if named else {})


def standing(proposal: Proposal) -> str:
    """What training will do with a rule, and why."""
    if proposal.decision and (proposal.used or proposal.decision == "dismissed"):
        return "You confirmed it, so it is discounted." if proposal.used else "You dismissed it, so it is left alone."
    if proposal.basis == "tags":
        return "It is discounted, since it was given."
    if not proposal.used:
        return (
            "It is left alone unless you confirm it. Do that only if the sides differ in something that should not "
            "matter: it may be the subject itself, and discounting that costs accuracy."
        )
    if proposal.basis == "surroundings":
        return "It is discounted, since surroundings should not matter. If here they are the subject, dismiss it."
    return "It is discounted unless you dismiss it."


def _bare(word: str) -> str:
    return word.removeprefix("a ").removeprefix("an ").removeprefix("the ").removeprefix("something ")
