"""A rule sorts inputs into a few sides by one description of them. A shortcut is a rule that goes with the label."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.methods.confounding.ridge import Fit
from lacim_core.methods.groups import means_within

Describe = Callable[[Tensor], Tensor]  # (N, *shape) to (N, D)
LEAST_STRENGTH = 0.2  # of a rule that is worth a look


@dataclass(frozen=True)
class Description:
    """Some numbers for each input."""

    name: str
    describe: Describe
    columns: slice  # of what `describe` gives
    values: Tensor  # those columns, for the training set
    components: int | None = None


@dataclass(frozen=True)
class Rule:
    description: Description
    weight: Tensor  # (D, sides)
    bias: Tensor
    k: Tensor  # (N,) each training row's side, from a fit to the other rows
    margin: Tensor  # (N,) by how much that side beats the next
    usual: Tensor  # (classes,) the side that goes with each class

    @classmethod
    def of(cls, description: Description, fit: Fit, y: Tensor | None = None) -> "Rule":
        """Without the labels `y`, its sides are guesses of the label."""
        (best, second), sides = fit.held_out.topk(2).values.T, fit.held_out.shape[1]
        k = fit.held_out.argmax(1)
        usual = torch.arange(sides) if y is None else usual_sides(k, y, sides)
        return cls(description, fit.weight, fit.bias, k, best - second, usual)

    @property
    def sides(self) -> int:
        return len(self.bias)

    def follows(self, y: Tensor) -> Tensor:
        """(N,) whether each training row is on its class's usual side. The others are the exceptions."""
        return self.k == self.usual[y]

    def apply(self, x: Tensor) -> Tensor:
        return (self.description.describe(x)[:, self.description.columns] @ self.weight + self.bias).argmax(1)


@dataclass(frozen=True)
class Proposal:
    id: str  # the same for the same data
    rule: Rule
    basis: str  # what speaks for it: "environments", "surroundings", "tags", or for "whole" nothing but its strength
    used: bool  # whether training discounts it
    doubt: str = ""
    measures: dict[str, float] = field(default_factory=dict)
    decision: str = ""  # the user's: "confirmed" or "dismissed"
    names: tuple[str, ...] = ()  # of its sides, if the user gave them

    def to_json(self) -> dict[str, object]:
        about = {name: getattr(self, name) for name in ("id", "basis", "used", "doubt", "decision")}
        return about | {"seen_in": self.rule.description.name} | self.measures


def counts(k: Tensor, y: Tensor, sides: int, classes: int = 0) -> Tensor:
    """(classes, sides)."""
    return (y * sides + k).bincount(minlength=max(classes, int(y.max()) + 1) * sides).view(-1, sides)


def usual_sides(k: Tensor, y: Tensor, sides: int) -> Tensor:
    """For each class, the side that it has most often beyond the mean of all classes."""
    table = counts(k, y, sides)
    shares = table / table.sum(1, keepdim=True).clamp_min(1)
    return (shares - shares.mean(0)).argmax(1)


def strength(k: Tensor, y: Tensor) -> float:
    """How far the sides go with the classes, each class counting equally: 0 by chance, and 1 with no exceptions."""
    table = counts(k, y, int(k.max()) + 1)
    shares = (table := table[table.sum(1) > 0]) / table.sum(1, keepdim=True)
    usual = (shares - shares.mean(0)).argmax(1)
    chance = float(shares.mean(0)[usual].mean())
    return (float(shares.gather(1, usual[:, None]).mean()) - chance) / max(1 - chance, 1e-9)


def of_features(x: Tensor, parts: int) -> dict[str, Description]:
    """A backbone's features: the "whole" with the subject, and the "surroundings" if it can part them."""
    edge = 2 * x.shape[1] // parts
    columns = {"whole": slice(edge)} | ({"surroundings": slice(edge, None)} if parts > 1 else {})
    return {name: Description(name, torch.as_tensor, own, x[:, own]) for name, own in columns.items()}


def effects(values: Tensor, y: Tensor, k: Tensor) -> Tensor:
    """(sides, D): how each side moves (N, D) `values`, among rows of one class."""
    sides = functional.one_hot(k).float()
    within = sides - means_within(sides, y)
    return torch.linalg.solve(within.T @ within + 0.5 * torch.eye(sides.shape[1]), within.T @ values)
