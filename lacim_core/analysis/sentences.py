"""What is said of a rule and of a finding. Each sentence is a claim, so each is made from the figures that bear it
out."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from lacim_core.data.samples import DataSpec
from lacim_core.shortcuts.cure import MOST_PRICE
from lacim_core.shortcuts.forecast import Groups
from lacim_core.shortcuts.rules import LEAST_STRENGTH, Proposal

LIMIT = f"{100 * MOST_PRICE:g} points"
_PLAIN = 0.5  # of the way from chance to always
_LEADS = {
    "whole": "Something in the whole input goes with the label. It may be a shortcut, or the subject itself.",
    "environments": "An easy cue for the label is right more often in one environment than in another.",
    "scanner": "The scans fall into groups by how they were taken.",
    "tags": "The context that was recorded or tagged goes with the label.",
}
_DOUBTS = {
    "contrast": "It is not used, since no class has two examples in each of two contexts. Without those a context "
    "cannot be told from the class: give some of both kinds within one class.",
    "unlearned": "It is not used, since it could not be learned: too many of the examples are sorted wrongly when they "
    "are left out. Check them, or give more.",
}
_DIFFERS = "An easy rule for the label is right more often in one environment than in another"
_SCANNERS = "The scans fall into groups by how they were taken"
# By a finding's status, and then by its reason.
_FINDINGS = {
    "found": {
        "surroundings": "The background goes with the label.",
        "scanner": f"{_SCANNERS}, and we assume that this should not matter.",
        "confirmed": "You said that a rule which goes with the label should not matter.",
        "tags": "A context that was recorded or tagged goes with the label.",
        "": f"{_DIFFERS}, and where it fails the rest of the input still tells the label.",
    },
    "proposed": {
        "surroundings": "The background goes with the label. It may be a shortcut, or part of what you classify.",
        "scanner": f"{_SCANNERS}, which cannot be told from the classes.",
    },
    "dismissed": {"dismissed": "You said that a rule which goes with the label is fair evidence."},
    "suspected": {
        "look": f"{_DIFFERS}. But the environments also look different, so some may just be harder to read.",
        "labels": f"{_DIFFERS}. But nothing else was seen to tell the label where it fails, so the cause may be worse "
        "labels.",
        "chance": f"{_DIFFERS}. But with so few exceptions, that may be chance.",
        "unchecked": f"{_DIFFERS}. Other causes of that were not checked.",
    },
    "none": {
        "": "No easy rule for the label is right more often in one environment than in another. A shortcut that is "
        "equally strong in all of them would not show."
    },
    "untestable": {
        "one environment": "There is one training environment, and no background that could be looked at alone, so it "
        "cannot be told whether there is a shortcut.",
        "too few": "No class has five inputs in each of two environments, so there is too little to compare.",
    },
}
_UNSURE = "No rule was sure enough to act on. That does not show that there is no shortcut."
_UNRELATED = "The context that was recorded or tagged says little of the label, so it is no shortcut here."
_UNSEEN = "A shortcut on the subject itself would not show in this way."


def of_finding(shortcut: Mapping[str, Any]) -> str:
    """It gives no all-clear that was not measured."""
    status, alone = (shortcut["status"], shortcut["reason"]), shortcut.get("alone", {})
    if status == ("none", "surroundings"):
        return f"{of_surroundings(alone['surroundings'], alone['chance'])} That is too little to act on. {_UNSEEN}"
    first: Mapping[str, Any] = next((rule for rule in shortcut["rules"] if rule["used"] or rule.get("decision")), {})
    if status == ("found", "tags") and first.get("strength", 1) < LEAST_STRENGTH:
        return _UNRELATED
    if first.get("basis") == "surroundings" and first["decision"]:
        said = "should not matter" if first["used"] else "is fair evidence"
        return f"The background goes with the label, and you said that it {said}."
    return _FINDINGS[shortcut["status"]].get(shortcut["reason"], _UNSURE)


def inputs_of(spec: DataSpec) -> str:
    return "scans" if spec.is_volume else "pictures" if spec.is_image else "inputs"


def of_surroundings(accuracy: float, chance: float) -> str:
    return (
        f"With the subject painted out, the background alone tells the label {accuracy:.0%} of the time, where "
        f"chance is {chance:.0%}."
    )


def of_rule(
    proposal: Proposal, y: Tensor, classes: Sequence[str], inputs: str, alone: Mapping[str, Mapping[str, Any]]
) -> str:
    if proposal.doubt in _DOUBTS:
        return "The context that you gave could not be spread to the rest."
    if proposal.basis == "surroundings":
        lead = of_surroundings(alone[proposal.id]["accuracy"], alone[proposal.id]["chance"])
        if proposal.measures["evidence"] < _PLAIN:  # The contexts are then too unsure for their shares to be stated.
            return lead
    elif proposal.basis == "tags" and proposal.measures["strength"] < LEAST_STRENGTH:
        return _UNRELATED
    else:
        lead = _LEADS[proposal.basis]
    label, groups = int(y.mode().values), Groups(proposal, classes)
    follows = proposal.rule.follows(y)
    judged = (y == label) & (groups.of(y, proposal.rule.k, proposal.rule.margin) >= 0)
    share = float(follows[judged].float().mean())
    usual = (
        f"are “{proposal.names[proposal.rule.usual[label]]}”" if proposal.names else f"share one kind of {groups.word}"
    )
    name = f"“{classes[label]}”" if any(map(str.isdigit, classes[label])) else classes[label]
    return f"{lead} {share:.0%} of your {name} {inputs} {usual}."


def standing(proposal: Proposal) -> str:
    """What training does with a rule, and why."""
    if proposal.same_as:
        return "LaCIM may use it, since it sorts the inputs as another rule does, which you called fair evidence."
    if proposal.decision == "dismissed":
        return "You said that it is fair evidence, so LaCIM may use it."
    if proposal.decision:
        return "You said that it should not matter, so LaCIM is trained to ignore it."
    if proposal.doubt in _DOUBTS:
        return _DOUBTS[proposal.doubt]
    if proposal.cure == "full":
        why = {"tags": "it was given", "scanner": "a scanner should not matter"}
        return f"LaCIM is trained to ignore it, since {why.get(proposal.basis, 'it does not hold alike everywhere')}."
    if proposal.cure == "free":
        return f"Until you answer, LaCIM leans on it less, as far as that costs under {LIMIT} on pictures like yours."
    if proposal.basis == "surroundings":
        return "Until you answer, LaCIM may use it: to ignore it could cost too much on pictures like yours."
    return "LaCIM may use it, unless you say that it should not matter. To ignore the subject itself costs accuracy."
