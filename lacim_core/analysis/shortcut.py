"""What a rule that was found looks like: who follows it, who breaks it, and how the model does on each."""

import string
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from lacim_core.analysis.metrics import score
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Samples
from lacim_core.methods.confounding.rules import Proposal, Rule
from lacim_core.methods.groups import label_codes
from lacim_core.models.model import Model
from lacim_core.models.results import Result

_SHOWN, _MOST_CLASSES = 6, 10
_LEAST_MATCH = 0.3
_DIGITS = string.digits + string.ascii_lowercase
_BINS = 4  # for a measured column


def illustrated(model: Model, dataset: Dataset) -> Result:
    """The method's findings, with examples for each rule. `dataset` is as the networks see it."""
    findings, anchor = cast(Result, model.method.findings), model.method.anchor
    if anchor is None or anchor.confounder is None or not anchor.confounder.proposals:
        return findings
    rules, proposals = findings["shortcut"]["rules"], anchor.confounder.proposals
    rules = [
        about | _illustration(own, model, dataset) if own.used or own.basis == "environments" else about
        for about, own in zip(rules, proposals, strict=True)
    ]
    return findings | {"shortcut": findings["shortcut"] | {"rules": rules}}


def _illustration(proposal: Proposal, model: Model, dataset: Dataset) -> dict[str, Any]:
    rule, splits = proposal.rule, (dataset.validation, dataset.test)
    about: dict[str, Any] = {"column": best_column(rule.k, dataset)}
    if not model.spec.classes:
        return about
    k = torch.cat([split.mapped(rule.apply)[0] for split in splits])
    answers = torch.cat([model.over(split, model.logits).argmax(1) for split in splits])
    y, subject = (torch.cat([getattr(split, name) for split in splits]) for name in ("y", "subject"))
    held = Samples(k, y, torch.full_like(y, -1), subject, torch.ones(len(y)))
    about["classes"] = _by_class(rule, dataset, held, answers)
    if model.source.own_data and rule.sides <= len(_DIGITS):
        names = enumerate(side_names(proposal, model.spec.classes))
        about["sides"] = [{"name": name, "rows": typical(rule, rule.k == side, 2 * _SHOWN)} for side, name in names]
        about["usual"] = rule.usual.tolist()
        about["test_sides"] = "".join(_DIGITS[side] for side in k[len(dataset.validation) :].tolist())
    return about


def side_names(proposal: Proposal, classes: Sequence[str]) -> list[str]:
    """The user's own, or else the classes that each is usual for."""
    if proposal.names:
        return list(proposal.names)
    usual = proposal.rule.usual.tolist()
    own = [
        [name for name, its in zip(classes, usual, strict=False) if its == side] for side in range(proposal.rule.sides)
    ]
    return [
        f"as usual for {', '.join(names[:2])}{'…' if len(names) > 2 else ''}" if names else f"side {side + 1}"
        for side, names in enumerate(own)
    ]


def typical(rule: Rule, among: Tensor, count: int) -> list[int]:
    """Training rows from the surer half: the very surest are often freaks, and the least sure the rule's own errors."""
    rows = among.nonzero()[:, 0]
    surest = rows[rule.margin[rows].argsort(descending=True, stable=True)][: max(len(rows) // 2, count)]
    return surest[:: max(len(surest) // count, 1)][:count].tolist()


def _by_class(rule: Rule, dataset: Dataset, held: Samples, answers: Tensor) -> list[dict[str, Any]]:
    """For the classes with the most exceptions. `held` has each held-out row's k as its input."""
    y, follows = dataset.train.y, rule.follows(dataset.train.y)

    def kind(label: int, following: bool) -> dict[str, Any]:
        among = (y == label) & (follows == following)
        found: dict[str, Any] = {"trained": int(among.sum()), "rows": typical(rule, among, _SHOWN)}
        own = (held.y == label) & ((held.x == rule.usual[label]) == following)
        return found | (score(answers[own] == label, held[own]) if own.any() else {})

    exceptions = y[~follows].bincount(minlength=len(rule.usual))
    labels = sorted(exceptions.argsort(descending=True, stable=True)[:_MOST_CLASSES].tolist())
    return [{"label": dataset.spec.classes[c], "follow": kind(c, True), "break": kind(c, False)} for c in labels]


def best_column(k: Tensor, dataset: Dataset) -> dict[str, Any] | None:
    """The recorded column that explains most of k's variation within the classes, if any explains much of it."""
    train = dataset.train
    columns = {"environment": train.environment} | ({} if train.context is None else {"context": train.context})
    for name, values in zip(dataset.spec.attributes, () if train.ds is None else train.ds.T, strict=False):
        columns.setdefault(name, torch.bucketize(values.contiguous(), values.quantile(torch.arange(1, _BINS) / _BINS)))
    y, shuffled = label_codes(train.y), torch.randperm(len(k), generator=torch.Generator().manual_seed(0))
    # Against the same column shuffled, since one with many values explains anything.
    matches = {
        name: 1 - _entropy(k, y, column) / max(_entropy(k, y, column[shuffled]), 1e-9)
        for name, column in columns.items()
    }
    name = max(matches, key=matches.__getitem__)
    return {"name": name, "match": matches[name]} if matches[name] >= _LEAST_MATCH and _entropy(k, y) else None


def _entropy(k: Tensor, *given: Tensor) -> float:
    def joint(*columns: Tensor) -> float:
        shares = torch.stack(columns, 1).unique(dim=0, return_counts=True)[1].double() / len(k)
        return float(-(shares * shares.log()).sum())

    return joint(k, *given) - joint(*given)
