"""What a rule that was found looks like: who follows it, who breaks it, and how the model does on each."""

from typing import Any, cast

import torch
from torch import Tensor

from lacim_core.analysis.metrics import score
from lacim_core.data.samples import Dataset, Samples
from lacim_core.methods.confounding.scouts import Rule
from lacim_core.methods.groups import label_codes
from lacim_core.models.model import Model
from lacim_core.models.results import Result

_SHOWN, _MOST_CLASSES = 6, 10
_LEAST_MATCH = 0.3
_BINS = 4  # for a measured column


def illustrated(model: Model, dataset: Dataset) -> Result:
    """The method's findings, with examples for each rule. `dataset` is as the networks see it."""
    findings, anchor = cast(Result, model.method.findings), model.method.anchor
    if anchor is None or anchor.confounder is None or not anchor.confounder.verdicts:
        return findings
    splits = dataset.validation, dataset.test
    rules = []
    for about, verdict in zip(findings["shortcut"]["rules"], anchor.confounder.verdicts, strict=True):
        rules.append(about | {"column": best_column(verdict.rule.k, dataset)})
        if model.spec.classes:
            k = torch.cat([split.mapped(verdict.rule.apply)[0] for split in splits])
            answers = torch.cat([model.over(split, model.logits).argmax(1) for split in splits])
            y, subject = (torch.cat([getattr(split, name) for split in splits]) for name in ("y", "subject"))
            held = Samples(k, y, torch.full_like(y, -1), subject, torch.ones(len(y)))
            rules[-1]["classes"] = _by_class(verdict.rule, dataset, held, answers)
    return findings | {"shortcut": findings["shortcut"] | {"rules": rules}}


def _by_class(rule: Rule, dataset: Dataset, held: Samples, answers: Tensor) -> list[dict[str, Any]]:
    """For the classes with the most exceptions. `held` has each held-out row's k as its input."""
    y, k, sureness = dataset.train.y, rule.k, rule.fit.held_out.amax(1)

    def kind(label: int, follows: bool) -> dict[str, Any]:
        rows = ((y == label) & ((k == label) == follows)).nonzero()[:, 0]
        # From the surer half: the very surest are often freaks, and the least sure may be the rule's own errors.
        surest = rows[sureness[rows].argsort(descending=True, stable=True)][: max(len(rows) // 2, _SHOWN)]
        found: dict[str, Any] = {
            "trained": len(rows),
            "rows": surest[:: max(len(surest) // _SHOWN, 1)][:_SHOWN].tolist(),
        }
        own = (held.y == label) & ((held.x == label) == follows)
        return found | (score(answers[own] == label, held[own]) if own.any() else {})

    exceptions = y[k != y].bincount(minlength=len(dataset.spec.classes))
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
