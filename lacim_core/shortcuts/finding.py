"""Gather the rules that a training set offers, and decide what training does about each."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.errors import InputError
from lacim_core.shortcuts import environments, proposals, scouts
from lacim_core.shortcuts.answers import Answers, ids, names_in
from lacim_core.shortcuts.groups import label_codes
from lacim_core.shortcuts.parts import Parts
from lacim_core.shortcuts.rules import LEAST_STRENGTH, SAME, Description, Proposal, overlap, strength
from lacim_core.shortcuts.scanners import rule as scanner_rule

SURROUNDINGS = "surroundings"
_BY_EVIDENCE = ("tags", "environments", "scanner", "whole", SURROUNDINGS)


@dataclass(frozen=True)
class Finding:
    proposals: tuple[Proposal, ...] = ()
    obstacle: str = ""  # why the environments could not be compared
    alone: dict[str, dict[str, Any]] = field(default_factory=dict)  # how well each part tells the label by itself

    @property
    def used(self) -> list[Proposal]:
        return [own for own in self.proposals if own.used]

    @property
    def leading(self) -> Proposal | None:
        """The rule whose groups a forecast is for. One in the whole picture may be the subject, until it is
        confirmed."""
        found = [own for own in self.proposals if own.used or not (own.doubt or own.basis == "whole")]
        return min(found, key=lambda own: not own.goes_with_label, default=None)

    @property
    def status(self) -> str:
        return self._status[0]

    @property
    def _status(self) -> tuple[str, str]:
        found = [own for own in self.proposals if own.basis not in ("whole", "tags")]
        first = self.leading if self.used else next(iter(found), None)
        if first is None and SURROUNDINGS in self.alone:
            return "none", SURROUNDINGS
        if first is None:
            return "untestable" if self.obstacle else "none", self.obstacle
        if first.decision:
            return "found" if first.used else "dismissed", first.decision
        if first.basis == "environments":
            return "suspected" if first.doubt else "found", first.doubt
        return ("found", first.basis) if first.used else ("proposed", first.basis)

    def with_rules(self, *added: Proposal) -> "Finding":
        return replace(self, proposals=(*self.proposals, *added))

    def without(self, *cures: str) -> "Finding":
        """With the rules that would get one of these cures left alone."""
        return replace(
            self, proposals=tuple(replace(own, cure="none") if own.cure in cures else own for own in self.proposals)
        )

    def decided(self, answers: Answers, y: Tensor) -> "Finding":
        """With the user's answers and names. Those in use come first, and then those with the best evidence."""
        confirmed, dismissed, known = ids(answers.confirm), ids(answers.dismiss), [own.id for own in self.proposals]
        if both := set(confirmed) & set(dismissed):
            raise InputError(f"the rule {both.pop()} is both confirmed and dismissed")
        # To dismiss surroundings or a scanner that were not found asks for nothing. A number may mean any rule.
        for name, listed in (("confirm", confirmed), ("dismiss", [id for id in dismissed if not id.isalpha()])):
            if strange := [id for id in listed if id not in known]:
                has = f"only {', '.join(known)}" if known else "none at all"
                raise InputError(f"option {name}: this data has no rule {strange[0]}, but {has}; see `lacim shortcuts`")
        said = dict.fromkeys(confirmed, "confirmed") | dict.fromkeys(dismissed, "dismissed")
        names = names_in(answers.context_names)
        shown = [
            own for own in self.proposals if own.id in confirmed or (own.id, own.doubt) != (SURROUNDINGS, "chance")
        ]
        refused = [own for own in shown if own.id in dismissed]
        found = [_named(_answered(own, said.get(own.id, ""), refused, y), names.get(own.id, ())) for own in shown]
        found.sort(key=lambda own: (not own.used, own.basis == "whole" and not own.used, _BY_EVIDENCE.index(own.basis)))
        return replace(self, proposals=tuple(found))

    def to_json(self) -> dict[str, Any]:
        p_values = {
            own.rule.description.name: own.measures["p_value"] for own in self.proposals if "p_value" in own.measures
        }
        view = next((own.rule.description.name for own in self.proposals if own.basis != "whole"), None)
        found = dict(zip(("status", "reason"), self._status, strict=True)) | {"view": view, "p_values": p_values}
        return found | {"rules": [own.to_json() for own in self.proposals], "alone": self.alone_json()}

    def alone_json(self) -> dict[str, Any]:
        """Each part's left-out balanced accuracy. A part that was not measured is left out."""
        chance = {"chance": self.alone["whole"]["chance"]} if "whole" in self.alone else {}
        intervals = {"intervals": {name: own["interval"] for name, own in self.alone.items()}} if self.alone else {}
        return chance | {name: own["accuracy"] for name, own in self.alone.items()} | intervals


def find(
    train: Samples, generator: torch.Generator, parts: int = 0, heads: bool = False, compare: bool = True
) -> Finding:
    """The rules that have evidence. `parts` are those of a backbone's features, and `heads` says that the rows are
    registered scans. Unless `compare`, the environments are not searched.

    It never reads a recorded context, and no answer changes what it finds.
    """
    train, y = replace(train, context=None), label_codes(train.y)
    found, obstacle = scanner_rule.proposed(train) if heads else [], environments.obstacle(train)
    if compare and not obstacle:
        rows = replace(train, x=train.x.chunk(parts, 1)[0]) if parts else train
        found += environments.search(rows, int(y.max()) + 1, generator, [own.rule for own in found if own.used])
    if not parts:
        return Finding(tuple(found), obstacle)
    features, alone = Parts(train.x, parts), {}
    if features.alone is not None:
        scores, alone[SURROUNDINGS] = proposals.told_by(features.alone, y, train.subject)
        found += [_of_surroundings(features, scores, alone[SURROUNDINGS], y)] if alone[SURROUNDINGS] else []
    alone["whole"] = proposals.told_by(features.x[:, : features.width], y, train.subject)[1]
    return Finding(tuple(found), obstacle, {name: own for name, own in alone.items() if own})


def descriptions_of(train: Samples, parts: int) -> list[Description]:
    """Of the whole input, for rules that only the user can vouch for. They are the same for any seed."""
    if parts:
        return [Parts(train.x, parts).description("whole")]
    y = label_codes(train.y)
    found = scouts.describe(train, y, torch.ones(len(y)), int(y.max()) + 1, torch.Generator().manual_seed(0))
    return [description for description in found if description.components is None]


def _of_surroundings(parts: Parts, scores: Tensor, alone: dict[str, Any], y: Tensor) -> Proposal:
    """It rests on the general knowledge that surroundings seldom should matter, so only a nearly free cure is
    unasked."""
    rule, strength_alone = proposals.in_surroundings(parts, scores, y)
    measures = {
        "strength": strength(rule.k, y),
        "evidence": (alone["accuracy"] - alone["chance"]) / (1 - alone["chance"]),
    }
    if alone["interval"][0] > alone["chance"] and strength_alone >= LEAST_STRENGTH:
        return Proposal(SURROUNDINGS, rule, SURROUNDINGS, "free", measures=measures)
    return Proposal(SURROUNDINGS, rule, SURROUNDINGS, "none", "chance", measures)


def _answered(proposal: Proposal, answer: str, dismissed: list[Proposal], y: Tensor) -> Proposal:
    """A rule that was dismissed must not come back under another's name."""
    if answer:
        return replace(proposal, cure="full" if answer == "confirmed" else "none", decision=answer)
    for other in dismissed if proposal.used and proposal.basis != "tags" else ():
        if overlap(~proposal.rule.follows(y), ~other.rule.follows(y)) >= SAME:
            return replace(proposal, cure="none", decision="dismissed", same_as=other.id)
    return proposal


def _named(proposal: Proposal, names: tuple[str, ...]) -> Proposal:
    if names and len(names) != proposal.rule.contexts:
        raise InputError(f"option context_names: the rule {proposal.id} has {proposal.rule.contexts} contexts")
    return replace(proposal, names=names or proposal.names)
