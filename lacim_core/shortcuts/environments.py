"""Rules that the environments show up: easy guesses of the label that are right more often in one than in another."""

import hashlib
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.data.statistics import SIGNIFICANCE
from lacim_core.shortcuts import scouts
from lacim_core.shortcuts.evidence import Evidence
from lacim_core.shortcuts.groups import label_codes, label_table
from lacim_core.shortcuts.rules import LEAST_STRENGTH, Proposal, Rule

MOST_RULES = 3
_MOST_CLASSES_FOR_MORE_RULES = 20
_FEWEST_OF_A_CLASS = 5  # in each of two environments
_DISTINCT = 0.8
_BEYOND_DOUBT = 1e-4  # A distinct rule with such a p-value ends the search for a better one.
_COMPENSATES = 2.0
_LOOKS_DIFFERENT = 0.2
_last: dict[bytes, tuple[list[Proposal], Tensor]] = {}  # with the generator's state after it


def obstacle(train: Samples) -> str:
    """Why these environments cannot be compared, or "" if they can."""
    y, count = label_codes(train.y), int(train.environment.max()) + 1
    if len(train.environment.unique()) < 2:
        return "one environment"
    sizes = (y * count + train.environment).bincount(minlength=(int(y.max()) + 1) * count).view(-1, count)
    return "" if (sizes.topk(2).values[:, 1] >= _FEWEST_OF_A_CLASS).any() else "too few"


def search(train: Samples, classes: int, generator: torch.Generator, known: list[Rule]) -> list[Proposal]:
    """One shortcut after another, beyond those that are `known`. All are sure, or else there is one that is in doubt.

    The last search of images in memory is kept, so a second run on the same data and seed begins at once.
    """
    if train.store or len(train.shape) == 1:
        return list(_search(train, classes, generator, known))
    given = (train.x, train.y, train.environment, train.subject, generator.get_state(), *(rule.k for rule in known))
    digest = hashlib.sha256(repr((train.shape, classes, torch.get_num_threads())).encode())
    for tensor in given:
        digest.update(tensor.cpu().contiguous().numpy().data)
    if (kept := _last.get(digest.digest())) is None:
        kept = list(_search(train, classes, generator, known)), generator.get_state()
        _last.clear()
        _last[digest.digest()] = kept
    generator.set_state(kept[1])
    return list(kept[0])


def _search(train: Samples, classes: int, generator: torch.Generator, known: list[Rule]) -> Iterator[Proposal]:
    """Each later scout is shown the exceptions to the earlier rules more often."""
    evidence, earlier = Evidence(train, label_codes(train.y), classes), list(known)
    while len(earlier) < (MOST_RULES if classes <= _MOST_CLASSES_FOR_MORE_RULES else 1):
        if not (best := _best_rule(evidence, earlier, generator)):
            return
        found = _judged(evidence, *best, earlier, f"env{len(earlier) - len(known) + 1}")
        # Balancing for two rules leaves a scout few rows, and its confusion can differ between environments too.
        if (earlier and found.doubt) or (len(earlier) > 1 and found.measures["distinctness"] < _DISTINCT):
            return
        yield found
        if found.doubt:
            return
        earlier.append(found.rule)


def _best_rule(evidence: Evidence, earlier: list[Rule], generator: torch.Generator) -> tuple[Rule, int] | None:
    """With the number that were tried."""
    train, y, classes = evidence.train, evidence.y, evidence.classes
    weight = _balancing(earlier, y, classes)[1]
    ranked: dict[bytes, tuple[float, float, Rule]] = {}
    for descriptions in scouts.in_stages(train, y, weight, classes, generator):
        for rule in scouts.candidates(descriptions, y, train.environment, weight, classes):
            if evidence.strength(rule.k) >= LEAST_STRENGTH:
                ranked[rule.k.numpy().tobytes()] = evidence.log_p(rule, earlier), evidence.distinctness(rule), rule
        best = _first_of(list(ranked.values()))
        if best and best[0] <= math.log(_BEYOND_DOUBT / len(ranked)) and best[1] >= _DISTINCT:
            break
    return (best[2], len(ranked)) if best else None


def _first_of(tried: list[tuple[float, float, Rule]]) -> tuple[float, float, Rule] | None:
    """Each is a rule with its log p-value and its distinctness."""

    def rank(entry: tuple[float, float, Rule]) -> tuple[bool, bool, float]:
        log_p, distinctness, _ = entry
        sure = log_p + math.log(len(tried)) <= math.log(SIGNIFICANCE)
        return sure, distinctness >= _DISTINCT, -log_p * math.sqrt(max(distinctness, 0))

    worthy = (own for own in tried if rank(own)[0] or (rank(own)[1] and own[0] <= math.log(SIGNIFICANCE)))
    return max(worthy, key=rank, default=None)


def _judged(evidence: Evidence, rule: Rule, tried: int, earlier: list[Rule], id: str) -> Proposal:
    """Its doubt is the other cause that the evidence leaves open. Discounting an honest rule would cost accuracy."""
    values = scouts.unsupervised(evidence.train)
    joint, weight = _balancing([*earlier, rule], evidence.y, evidence.classes)
    measures = {
        "p_value": min(math.exp(evidence.log_p(rule, earlier)) * tried, 1.0),
        "distinctness": evidence.distinctness(rule),
        "compensation": evidence.compensation(rule.k, values, weight),
        "difference_in_look": evidence.difference_in_look(joint, values),
    }
    distinct = measures["distinctness"] >= _DISTINCT
    doubts = {
        "look": measures["difference_in_look"] > _LOOKS_DIFFERENT and not distinct,
        "labels": measures["compensation"] < _COMPENSATES,
        "chance": measures["p_value"] > SIGNIFICANCE,
    }
    doubt = next((name for name, holds in doubts.items() if holds), "")
    sure = not doubt or (doubt == "chance" and distinct)
    return Proposal(id, rule, "environments", "full" if sure else "none", doubt, measures)


def _balancing(rules: list[Rule], y: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Each row's combination of the rules' contexts, and weights under which that says nothing of the label."""
    joint, table = label_table([rule.k for rule in rules], y, torch.zeros_like(y), classes)
    return joint, 1 / table[0, joint, y]
