"""Estimate each training input's confounder, k, with no context labels: propose rules, and say which to discount."""

import re
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data.samples import Samples
from lacim_core.errors import InputError
from lacim_core.methods.confounding import environments, proposals, rules, scouts
from lacim_core.methods.confounding.ridge import Ridge
from lacim_core.methods.confounding.rules import LEAST_STRENGTH, Description, Proposal, Rule
from lacim_core.methods.groups import label_codes
from lacim_core.methods.scanners import rule as scanner_rule

_ID = r"(surroundings|scanner|(env|whole)[1-9])"
_IDS = rf" *({_ID}( *, *{_ID}){{0,9}})? *"
_ONE_FOLDER = "one folder"  # No environments can be compared, but the surroundings were looked at.
_MOST_WAITING = 3
_FEWEST_EXCEPTIONS = 4
_SURE = 0.6  # as a margin
_OUTWARD = 1.05
_STRONG = 0.6
_BETWEEN, _FEW_BETWEEN = 0.5, 1 / 6  # A margin, and a share of rows. A bell curve that is cut in two has 0.3 there.
_SAME = 0.5  # of their exceptions, for two rules to be one


@dataclass(frozen=True)
class Decisions:
    confirm: str = option(
        "", "Rules to discount", "Ids from `lacim shortcuts`, with commas, such as whole1.", kind=str, pattern=_IDS
    )
    dismiss: str = option(
        "", "Rules to leave", "Ids of rules that are no shortcut, such as surroundings.", kind=str, pattern=_IDS
    )


def ids(text: str) -> list[str]:
    return re.findall(r"\w+", text)


@dataclass(frozen=True)
class Confounder:
    proposals: tuple[Proposal, ...] = ()
    obstacle: str = ""  # why nothing could be tested

    @property
    def used(self) -> list[Proposal]:
        return [own for own in self.proposals if own.used]

    @property
    def contexts(self) -> list[Tensor]:
        """Each training row's k, for each rule that training discounts."""
        return [own.rule.k for own in self.used]

    def sure(self, y: Tensor) -> Tensor:
        """(N,) false for the less sure half of a rule's exceptions, where that is unsure indeed. Many of those are the
        rule's own errors, and a few of them are enough to water the true exceptions down."""
        found = torch.ones_like(y, dtype=torch.bool)
        for rule in (own.rule for own in self.used):
            if (odd := ~rule.follows(y)).any():
                found &= ~odd | (rule.margin >= rule.margin[odd].median().clamp_max(_SURE))
        return found

    @property
    def status(self) -> str:
        return self._verdict[0]

    @property
    def _verdict(self) -> tuple[str, str]:
        if not (first := next(iter((*self.used, *self.proposals)), None)):
            return "none" if self.obstacle in ("", _ONE_FOLDER) else "untestable", self.obstacle
        if first.decision:
            return "found" if first.used else "dismissed", first.decision
        if first.basis == "environments":
            return "suspected" if first.doubt else "found", first.doubt
        return ("found", first.basis) if first.used else ("proposed", "")

    def decided(self, decisions: Decisions) -> "Confounder":
        confirmed, dismissed, known = ids(decisions.confirm), ids(decisions.dismiss), [own.id for own in self.proposals]
        if both := set(confirmed) & set(dismissed):
            raise InputError(f"the rule {both.pop()} is both confirmed and dismissed")
        if strange := [id for id in confirmed if id not in known]:
            has = f"only {', '.join(known)}" if known else "none at all"
            raise InputError(f"option confirm: this data has no rule {strange[0]}, but {has}; see `lacim shortcuts`")
        words = dict.fromkeys(confirmed, "confirmed") | dict.fromkeys(dismissed, "dismissed")
        proposals = [
            replace(own, used=own.id in confirmed, decision=words[own.id]) if own.id in words else own
            for own in self.proposals
        ]
        strongest = max((own.measures.get("strength", 0) for own in proposals if own.id in confirmed), default=0)
        return replace(self, proposals=tuple(_beside(own, strongest) for own in proposals))

    def to_json(self) -> dict[str, Any]:
        p_values = {
            own.rule.description.name: p for own in self.proposals if (p := own.measures.get("p_value")) is not None
        }
        found = dict(zip(("status", "reason"), self._verdict, strict=True))
        view = next((own.rule.description.name for own in self.proposals if own.basis != "whole"), None)
        return found | {"view": view, "p_values": p_values, "rules": [own.to_json() for own in self.proposals]}


def _beside(proposal: Proposal, strongest: float) -> Proposal:
    """A strong rule leaves few exceptions, and a far weaker one that nobody asked for would only split them up."""
    unasked = proposal.basis == "surroundings" and not proposal.decision
    return replace(proposal, used=False) if unasked and 2 * proposal.measures["strength"] < strongest else proposal


def find_confounder(
    train: Samples, classes: int, generator: torch.Generator, parts: int = 0, waiting: bool = False, heads: bool = False
) -> Confounder:
    """`parts` are those of a backbone's features. `waiting` adds rules that only the user can vouch for.
    Among registered `heads`, scanners are looked for first.

    Rules come strongest evidence first. No decision changes what is proposed, so that ids stay the same.
    """
    y, described = label_codes(train.y), rules.of_features(train.x, parts) if parts else {}
    found = _in_surroundings(described["surroundings"], train.x, y) if "surroundings" in described else []
    found += scanner_rule.proposed(train) if heads else []
    if not (obstacle := environments.obstacle(train)):
        whole = replace(train, x=train.x.chunk(parts, 1)[0]) if parts else train
        further = environments.search(whole, classes, generator, [own.rule for own in found if own.used])
        found = [own for own in found if not _is_bettered(own, further, y)] + further
    if waiting or parts:
        descriptions = [described["whole"]] if parts else _of_inputs(train, y, classes)
        found += _in_the_whole(descriptions, y, [own.rule for own in found])
    return Confounder(
        tuple(sorted(found, key=lambda own: not own.used)), _ONE_FOLDER if obstacle and parts > 1 else obstacle
    )


def _in_surroundings(description: Description, x: Tensor, y: Tensor) -> list[Proposal]:
    """It is discounted unasked, on the general knowledge that surroundings should not matter.

    But a weak rule with no gap between its two sides waits. It may be a degree of the subject, such as how much of the
    picture that fills, and a plain model loses little to it.
    """
    rule = proposals.from_label(description, Ridge(description.values, torch.ones(len(y))), y)
    if rule is None or not _is_worth_a_look(rule, y) or proposals.outwardness(x, rule.k, y) < _OUTWARD:
        return []
    strength, between = rules.strength(rule.k, y), float((rule.margin < _BETWEEN).float().mean())
    used = strength >= _STRONG or rule.sides > 2 or between <= _FEW_BETWEEN
    return [Proposal("surroundings", rule, "surroundings", used, measures={"strength": strength})]


def _is_bettered(proposal: Proposal, further: list[Proposal], y: Tensor) -> bool:
    """Whether the environments showed the same shortcut again, which they can only where its first view errs."""
    return proposal.basis == "surroundings" and any(
        own.used and float((~proposal.rule.follows(y))[~own.rule.follows(y)].float().mean()) >= _SAME for own in further
    )


def _of_inputs(train: Samples, y: Tensor, classes: int) -> list[Description]:
    """By a seed of its own, since the user's decision must mean the same rule in every run."""
    found = scouts.describe(train, y, torch.ones(len(y)), classes, torch.Generator().manual_seed(0))
    return [description for description in found if description.components is None]


def _in_the_whole(descriptions: list[Description], y: Tensor, known: list[Rule]) -> list[Proposal]:
    """One folder cannot tell these from the subject. But a hazy view of the subject is unsure where it errs, and a
    shortcut is not, so strong rules with plain exceptions come first."""
    found, distinct = [], list(known)
    for description in descriptions:
        ridge = Ridge(description.values, torch.ones(len(y)))
        starts = (*proposals.within_classes(description, ridge, y), proposals.from_label(description, ridge, y))
        found += [rule for rule in starts if rule and _is_worth_a_look(rule, y)]
    found.sort(key=lambda rule: -rules.strength(rule.k, y) * float(rule.margin[~rule.follows(y)].clamp_max(1).mean()))
    for rule in found:
        distinct += [rule] if all(_overlap(rule, other, y) < _SAME for other in distinct) else []
    return [
        Proposal(f"whole{number}", rule, "whole", False, measures={"strength": rules.strength(rule.k, y)})
        for number, rule in enumerate(distinct[len(known) :][:_MOST_WAITING], 1)
    ]


def _is_worth_a_look(rule: Rule, y: Tensor) -> bool:
    return rules.strength(rule.k, y) >= LEAST_STRENGTH and int((~rule.follows(y)).sum()) >= _FEWEST_EXCEPTIONS


def _overlap(first: Rule, second: Rule, y: Tensor) -> float:
    one, other = ~first.follows(y), ~second.follows(y)
    return float((one & other).sum() / (one | other).sum().clamp_min(1))
