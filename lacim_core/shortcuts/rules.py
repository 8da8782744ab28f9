"""A rule sorts inputs into a few contexts by one description of them. A shortcut is a rule that goes with the label."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.shortcuts.groups import counts, means_within
from lacim_core.shortcuts.ridge import Fit

Describe = Callable[[Tensor], Tensor]  # (N, *shape) to (N, D)
LEAST_STRENGTH = 0.2  # of a rule that is worth a look
FEWEST = 5  # subjects. A smaller class or group shows nothing, and scores 0 or 1 by luck
SURE = 0.5  # as a margin
SAME = 0.6  # the overlap of two rules that are one


@dataclass(frozen=True)
class Description:
    """Some numbers for each input."""

    name: str
    describe: Describe
    columns: slice | Tensor  # of what `describe` gives
    values: Tensor  # those columns, for the training set
    components: int | None = None


@dataclass(frozen=True)
class Rule:
    description: Description
    weight: Tensor  # (D, contexts)
    bias: Tensor
    k: Tensor  # (N,) each training row's context, from a fit to the other rows
    margin: Tensor  # (N,) by how much that context beats the next
    usual: Tensor  # (classes,) the context that goes with each class

    @classmethod
    def of(cls, description: Description, fit: Fit, y: Tensor | None = None) -> "Rule":
        """Without the labels `y`, its contexts are guesses of the label."""
        best, second = fit.held_out.topk(2).values.T
        k, contexts = fit.held_out.argmax(1), fit.held_out.shape[1]
        usual = torch.arange(contexts) if y is None else usual_contexts(k, y, contexts)
        return cls(description, fit.weight, fit.bias, k, best - second, usual)

    @property
    def contexts(self) -> int:
        """How many it has."""
        return len(self.bias)

    def follows(self, y: Tensor) -> Tensor:
        """(N,) whether each training row has its class's usual context. The others are the exceptions."""
        return self.k == self.usual[y]

    def exceptions(self, y: Tensor) -> Tensor:
        """(N,) those that it is sure of. The less sure ones are mostly its own errors."""
        return ~self.follows(y) & (self.margin >= SURE)

    def apply(self, x: Tensor) -> Tensor:
        return self.scores(x).argmax(1)

    def scores(self, x: Tensor) -> Tensor:
        return self.description.describe(x)[:, self.description.columns] @ self.weight + self.bias


@dataclass(frozen=True)
class Proposal:
    """A rule as it is shown, with what training does about it."""

    id: str
    rule: Rule
    # What speaks for it: "environments", "surroundings", "scanner", "tags", or for "whole" only its strength.
    basis: str
    cure: str  # "full", "free" for as much as is nearly free, or "none"
    doubt: str = ""
    measures: dict[str, float] = field(default_factory=dict)
    decision: str = ""  # the user's: "confirmed" or "dismissed"
    names: tuple[str, ...] = ()  # of its contexts, if they have any
    same_as: str = ""  # the rule that sorts the inputs alike, and whose answer holds for this one too

    @property
    def used(self) -> bool:
        return self.cure != "none"

    @property
    def is_known(self) -> bool:
        """Whether its contexts are real ones. Those of a rule that was found may be only what is usual for a class."""
        return self.basis in ("tags", "scanner")

    @property
    def goes_with_label(self) -> bool:
        return self.measures.get("strength", 1) >= LEAST_STRENGTH

    def grouping(self, y: Tensor) -> Tensor:
        """(N,) what parts a class into groups: its contexts, or else being usual or an exception."""
        return self.rule.k if self.is_known else self.rule.follows(y).long()

    def to_json(self) -> dict[str, object]:
        about = {name: getattr(self, name) for name in ("id", "basis", "used", "cure", "doubt", "decision", "same_as")}
        return about | {"seen_in": self.rule.description.name} | self.measures


def usual_contexts(k: Tensor, y: Tensor, contexts: int) -> Tensor:
    """For each class, the context that it has most often beyond the mean of all classes."""
    table = counts(k, y, contexts)
    shares = table / table.sum(1, keepdim=True).clamp_min(1)
    return (shares - shares.mean(0)).argmax(1)


def strength(k: Tensor, y: Tensor) -> float:
    """How far the contexts go with the classes, each class counting equally: 0 by chance, and 1 with no exceptions."""
    table = counts(k, y, int(k.max()) + 1)
    table = table[table.sum(1) >= FEWEST]
    if len(table) < 2:
        return 0.0
    shares = table / table.sum(1, keepdim=True)
    usual = (shares - shares.mean(0)).argmax(1)
    chance = float(shares.mean(0)[usual].mean())
    return (float(shares.gather(1, usual[:, None]).mean()) - chance) / max(1 - chance, 1e-9)


def overlap(first: Tensor, second: Tensor) -> float:
    """Of two rules' (N,) masks of exceptions: the share of the fewer that are among the others too."""
    return float((first & second).sum() / torch.minimum(first.sum(), second.sum()).clamp_min(1))


def effects(values: Tensor, y: Tensor, k: Tensor) -> Tensor:
    """(contexts, D): how each context moves (N, D) `values`, among rows of one class."""
    contexts = functional.one_hot(k).float()
    within = contexts - means_within(contexts, y)
    return torch.linalg.solve(within.T @ within + 0.5 * torch.eye(contexts.shape[1]), within.T @ values)
