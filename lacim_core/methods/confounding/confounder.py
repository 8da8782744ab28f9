"""Estimate each training input's confounder, k, from inputs, labels and environments alone."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.data.statistics import SIGNIFICANCE
from lacim_core.methods.confounding import scouts
from lacim_core.methods.confounding.evidence import Evidence
from lacim_core.methods.confounding.scouts import Rule
from lacim_core.methods.groups import label_codes, label_table

MOST_RULES = 3
_MOST_CLASSES_FOR_MORE_RULES = 20
_FEWEST_OF_A_CLASS = 5  # in each of two environments
_LEAST_STRENGTH = 0.2
_DISTINCT = 0.8
_COMPENSATES = 2.0
_LOOKS_DIFFERENT = 0.2


@dataclass(frozen=True)
class Verdict:
    """A rule whose agreement with the label differs between the environments, and what that shows."""

    rule: Rule
    p_value: float  # corrected for the number of rules that were tried
    distinctness: float
    compensation: float
    difference_in_look: float

    @property
    def doubt(self) -> str:
        """The other cause that the evidence leaves open, if any."""
        if self.difference_in_look > _LOOKS_DIFFERENT and self.distinctness < _DISTINCT:
            return "look"
        if self.compensation < _COMPENSATES:
            return "labels"
        return "chance" if self.p_value > SIGNIFICANCE else ""

    @property
    def usable(self) -> bool:
        """Whether training should discount the rule. Discounting an honest one would cost accuracy."""
        return not self.doubt or (self.doubt == "chance" and self.distinctness >= _DISTINCT)


@dataclass(frozen=True)
class Confounder:
    verdicts: tuple[Verdict, ...] = ()  # all usable, or else one that is not
    obstacle: str = ""  # why nothing could be tested

    @property
    def status(self) -> str:
        if not self.verdicts:
            return "untestable" if self.obstacle else "none"
        return "suspected" if self.verdicts[0].doubt else "found"

    @property
    def contexts(self) -> list[Tensor]:
        """Each training row's k, for each rule that training discounts."""
        return [verdict.rule.k for verdict in self.verdicts if verdict.usable]

    def to_json(self) -> dict[str, Any]:
        measures = "p_value", "distinctness", "compensation", "difference_in_look"
        return {
            "status": self.status,
            "reason": self.verdicts[0].doubt if self.verdicts else self.obstacle,
            "rules": [
                {"seen_in": verdict.rule.description.name, "used": verdict.usable}
                | {name: getattr(verdict, name) for name in measures}
                for verdict in self.verdicts
            ],
        }


def obstacle(train: Samples) -> str:
    """Why these environments cannot be compared, or "" if they can."""
    y, count = label_codes(train.y), int(train.environment.max()) + 1
    if len(train.environment.unique()) < 2:
        return "one environment"
    sizes = (y * count + train.environment).bincount(minlength=(int(y.max()) + 1) * count).view(-1, count)
    return "" if (sizes.topk(2).values[:, 1] >= _FEWEST_OF_A_CLASS).any() else "too few"


def find_confounder(train: Samples, classes: int, generator: torch.Generator) -> Confounder:
    """Look for one shortcut after another. Each later scout is shown the exceptions to the earlier rules more often."""
    if why := obstacle(train):
        return Confounder(obstacle=why)
    evidence, found = Evidence(train, label_codes(train.y), classes), Confounder()
    for _ in range(MOST_RULES if classes <= _MOST_CLASSES_FOR_MORE_RULES else 1):
        verdict = _best_rule(evidence, found.contexts, generator)
        if verdict is None or (found.verdicts and verdict.doubt):
            break
        # Balancing for two rules leaves a scout few rows, and its confusion can differ between environments too.
        if len(found.verdicts) > 1 and verdict.distinctness < _DISTINCT:
            break
        found = Confounder((*found.verdicts, verdict))
        if verdict.doubt:
            break
    return found


def _best_rule(evidence: Evidence, earlier: list[Tensor], generator: torch.Generator) -> Verdict | None:
    train, y, classes = evidence.train, evidence.y, evidence.classes
    weight = _balancing(earlier, y, classes)[1]
    descriptions = scouts.describe(train, y, weight, classes, generator)
    rules = scouts.candidates(descriptions, y, train.environment, weight, classes)
    tried = {rule.k.numpy().tobytes(): rule for rule in rules if evidence.strength(rule.k) >= _LEAST_STRENGTH}
    ranked = []
    for rule in tried.values():
        log_p, distinctness = evidence.log_p(rule.k, earlier), evidence.distinctness(rule)
        sure = log_p + math.log(len(tried)) <= math.log(SIGNIFICANCE)
        if sure or (distinctness >= _DISTINCT and log_p <= math.log(SIGNIFICANCE)):
            ranked.append(((sure, distinctness >= _DISTINCT, -log_p * math.sqrt(distinctness)), rule))
    if not ranked:
        return None
    _, rule = max(ranked, key=lambda entry: entry[0])
    return judged(evidence, rule, earlier, len(tried))


def judged(evidence: Evidence, rule: Rule, earlier: list[Tensor], tried: int) -> Verdict:
    """`rule` was the best of so many `tried`."""
    values = scouts.unsupervised(evidence.train)
    joint, weight = _balancing([*earlier, rule.k], evidence.y, evidence.classes)
    return Verdict(
        rule,
        min(math.exp(evidence.log_p(rule.k, earlier)) * tried, 1.0),
        evidence.distinctness(rule),
        evidence.compensation(rule.k, values, weight),
        evidence.difference_in_look(joint, values),
    )


def _balancing(contexts: list[Tensor], y: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Each row's combination of the contexts, and weights under which that says nothing of the label."""
    joint, table = label_table(contexts, y, torch.zeros_like(y), classes)
    return joint, 1 / table[0, joint, y]
