"""A rule as data that can be saved and shown: who is in each group, and what is said of it."""

import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lacim_core.analysis import sentences
from lacim_core.analysis.metrics import score
from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Samples
from lacim_core.shortcuts.cure import Cured
from lacim_core.shortcuts.forecast import Groups
from lacim_core.shortcuts.groups import counts, label_codes
from lacim_core.shortcuts.rules import Proposal, Rule

MOST_CLASSES, MOST_CONTEXTS = 6, 4  # in a grid
_SHOWN, _MOST_LISTED = 6, 10
_LEAST_MATCH = 0.3
_DIGITS = string.digits + string.ascii_lowercase
_BINS = 4  # for a measured column


def card(survey: Survey, outcome: Outcome, proposal: Proposal) -> dict[str, Any]:
    """All that a rule's card shows. Its pictures are named by their files' codes, or else by their training rows."""
    spec, about = survey.pixels.spec, proposal.to_json()
    about |= {"column": best_column(proposal.rule.k[: len(survey.pixels.train)], survey.pixels)}
    if not spec.classes:
        return about
    groups = Groups(proposal, spec.classes)
    about |= {"names": context_names(proposal, spec.classes), "word": groups.word, "grid": grid(survey, groups)}
    inputs = sentences.inputs_of(spec)
    return about | {
        "sentence": sentences.of_rule(proposal, survey.y, spec.classes, inputs, outcome.finding.alone),
        "standing": sentences.standing(proposal),
    }


def cost(survey: Survey, proposal: Proposal) -> dict[str, Any]:
    """Left-out scores on a rule's `exceptions` and on the `others`: the plain head's, and under `discounted` those of
    the head that training would solve were the rule confirmed. It is empty without such heads, or such rows."""
    follows = proposal.rule.follows(survey.y)
    if survey.cures is None or follows.all() or not follows.any():
        return {}
    group = 2 * survey.y + follows
    evenly = replace(survey.rows, weight=1 / group.bincount()[group])

    def scores(cured: Cured) -> dict[str, Any]:
        hits = cured.head.left_out.argmax(1) == survey.y
        return {name: score(hits[rows], evenly[rows]) for name, rows in (("others", follows), ("exceptions", ~follows))}

    return scores(survey.cures.plain) | {"discounted": scores(survey.cures.of([replace(proposal, cure="full")]))}


def grid(survey: Survey, groups: Groups, shown: int = _SHOWN) -> list[dict[str, Any]]:
    """A row of groups for each of the classes with the most exceptions. They are those of the forecast."""
    rule, y, inventory = groups.rule.rule, survey.y, survey.pixels.inventory
    column = groups.of(y, rule.k, rule.margin)
    table = counts(column[column >= 0], y[column >= 0], groups.columns, len(groups.classes))
    order = y[~rule.follows(y)].bincount(minlength=len(table)).argsort(descending=True, stable=True)
    labels = order[table.sum(1)[order] > 0][:MOST_CLASSES].sort().values.tolist()
    columns = table[labels].sum(0).argsort(descending=True, stable=True)[:MOST_CONTEXTS].sort().values.tolist()

    def cell(label: int, place: int) -> dict[str, Any]:
        rows = typical(rule, (y == label) & (column == place), shown)
        keys = [file.code for file in inventory.of(survey.rows[rows])] if inventory and rows else rows
        is_usual = place == (int(rule.usual[label]) if groups.rule.is_known else 0) or not groups.rule.goes_with_label
        return {
            "context": groups.name(label, place),
            "count": int(table[label, place]),
            "usual": is_usual,
            "keys": keys,
        }

    return [{"label": groups.classes[label], "cells": [cell(label, place) for place in columns]} for label in labels]


def illustrated(survey: Survey, outcome: Outcome, proposal: Proposal, held: Samples, answers: Tensor) -> dict[str, Any]:
    """A `card`, with a model's `answers` to `held` rows, of which the test set is the last."""
    about, spec, train = card(survey, outcome, proposal), survey.pixels.spec, survey.pixels.train
    if not spec.classes:
        return about
    rule = replace(proposal.rule, k=proposal.rule.k[: len(train)], margin=proposal.rule.margin[: len(train)])
    k = survey.contexts_of(proposal, held)
    about["classes"] = _by_class(
        rule, survey.pixels, Samples(k, held.y, held.y, held.subject, torch.ones(len(k))), answers
    )
    if survey.plan.source.own_data and rule.contexts <= len(_DIGITS) and k.min() >= 0:
        names = enumerate(about["names"])
        about["sides"] = [
            {"name": name, "rows": typical(rule, rule.k == context, 2 * _SHOWN)} for context, name in names
        ]
        about["usual"] = rule.usual.tolist()
        about["test_sides"] = "".join(_DIGITS[context] for context in k[-len(survey.pixels.test) :].tolist())
    return about


def context_names(proposal: Proposal, classes: Sequence[str]) -> list[str]:
    """The user's own, or else by the classes that each is usual for."""
    if proposal.names:
        return list(proposal.names)
    word, usual, found = Groups(proposal, classes).word, proposal.rule.usual.tolist(), []
    for context in range(proposal.rule.contexts):
        own = [name for name, its in zip(classes, usual, strict=False) if its == context]
        found.append(f"{' or '.join(own[:2])}{'…' if len(own) > 2 else ''} {word}" if own else f"{word} {context + 1}")
    return found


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
    labels = sorted(exceptions.argsort(descending=True, stable=True)[:_MOST_LISTED].tolist())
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
