"""Two models of one dataset as a single page: the conclusion, and then what it rests on."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from lacim_core.analysis import gallery, pictures, predictions, saliency
from lacim_core.analysis.contexts import Contexts
from lacim_core.analysis.metrics import FEWEST_IN_A_GROUP, balanced, paired_test, with_interval, worst_group
from lacim_core.analysis.report import describe_shortcut, discounts
from lacim_core.analysis.scenes import working
from lacim_core.analysis.survey import Survey
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Prepared
from lacim_core.errors import InputError, command_line
from lacim_core.methods.confounding.anchor import AnchorOptions
from lacim_core.models import held_out, naming
from lacim_core.models.model import Model
from lacim_core.networks import words
from lacim_core.reports import figures, render, shortcuts

_SHOWN, _MOST_GROUPS, _LEVEL = 4, 24, 0.05


@dataclass(frozen=True)
class Comparison:
    html: str
    facts: dict[str, Any]


def of(models: Sequence[Model], names: Sequence[str], data: Path | None = None) -> Comparison:
    """The first model is the baseline. `names` are what `lacim predict` takes for them."""
    first, second = models
    if not first.spec.classes:
        raise InputError("a report compares classifiers, and these models predict measurements")
    digests = {model.result.get("data_digest") for model in models} - {None}
    variants = {replace(model.plan.variant, data=None) for model in models}
    if len(variants) > 1 or len(digests) > 1 or first.spec.classes != second.spec.classes:
        raise InputError(f"{names[0]} and {names[1]} do not share a test set: train both on the same data")
    titles = [
        f"{letter}: {name}"
        for letter, name in zip("AB", naming.names(dict(enumerate(m.plan for m in models))).values(), strict=True)
    ]
    dataset = held_out.own_dataset(second, data)
    contexts, rules = Contexts.of(models, dataset), _rules(second, dataset)
    if named := next((rule["names"] for rule in rules if rule["id"] == contexts.rule), None):
        contexts = replace(contexts, names=named) if len(named) == len(contexts.names) else contexts
    answers, summaries = [gallery.Answers.of(m, dataset.test) for m in models], list(map(contexts.groups, models))
    gain, p = paired_test(answers[0].right, answers[1].right, dataset.test, by_class=True)
    rows = _telling(answers, dataset)
    facts: dict[str, Any] = {"titles": titles, "test": summaries, "p_value": p, "flips": _flips(models, contexts)}
    facts["conclusion"] = " ".join(_conclusion(second, titles, summaries, gain, p, facts["flips"]))
    values = {
        "rules": rules,
        "groups": _groups(summaries),
        "estimated": bool(contexts.rule),
        "balanced": [with_interval(balanced(own)) for own in summaries],
        "swaps": [_swap(models, contexts, row) for row in rows] if facts["flips"] else [],
        "sides": [contexts.names[side] for side in contexts.shown],
        "stays_on_subject": first.source.own_data and first.source.can("scenes") and not facts["flips"],
        "maps": [_maps(models, contexts, row) for row in rows] if first.spec.is_image else [],
        "scatter": Image.open(io.BytesIO(figures.scatter(second, contexts).png)) if len(dataset.test) > 3 else None,
        "notes": list(dict.fromkeys(filter(None, [dataset.caveat, *second.result.get("notes", ())]))),
        "commands": [command_line(["lacim", "predict", Path(names[1]).name, "FILE"]), Path(names[1]).name],
        "seeds": [model.recipe.seed for model in models],
        "summary": second.plan.summary,
        "credit": second.source.credit,
    }
    place = second.plan.data.name if second.plan.data and second.source.can("scenes") else second.source.title.lower()
    return Comparison(render("comparison.html", title=f"Two models of {place}", **facts, **values), facts)


def _rules(model: Model, dataset: Dataset) -> list[dict[str, Any]]:
    """Those that it discounted."""
    options = model.plan.method_options
    if not isinstance(options, AnchorOptions) or model.plan.anchor not in ("learned", "recorded") or dataset.caveat:
        return []
    survey = Survey.of(model.plan, dataset, model.device)
    return [
        shortcuts.rule_values(
            survey, own, survey.words(own) if words.is_at_hand() and survey.can_be_named(own) else None
        )
        for own in survey.proposals(options)
        if own.used
    ]


def _flips(models: Sequence[Model], contexts: Contexts) -> list[dict[str, Any]]:
    source = models[0].source
    if not (source.own_data and source.can("scenes") and contexts.can_be_cut_out(models[1])):
        return []
    return [contexts.flip_rate(own) for own in contexts.flips(models)]


def _conclusion(
    second: Model, titles: list[str], tests: list[dict[str, Any]], gain: float, p: float, flips: list[dict[str, Any]]
) -> list[str]:
    a, b = (f"{test['balanced_accuracy']:.1%}" for test in tests)
    ahead, behind = titles[::-1] if gain > 0 else titles
    lead = f"{ahead} is ahead of {behind}" if p < _LEVEL else f"{titles[0]} and {titles[1]} do not clearly differ"
    chance = "< 0.001" if p < 0.001 else f"= {p:.2g}"
    said = [f"{lead}. Balanced accuracy in the test is {a} for A and {b} for B (paired test, p {chance})."]
    if "groups" in tests[0]:
        worst = [worst_group(test, FEWEST_IN_A_GROUP)["accuracy"] for test in tests]
        said.append("On its worst group A scores {:.0%}, and B scores {:.0%}.".format(*worst))
    if flips:
        rates = (own["accuracy"] for own in flips)
        said.append("Other surroundings change {:.0%} of A's answers, and {:.0%} of B's.".format(*rates))
    if "shortcut" in second.result:
        said.append(f"In B: {describe_shortcut(second.result)}")
        said += [] if discounts(second.result) else ["So any difference is not the confounder's doing."]
    return said


def _groups(summaries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those on which the baseline does worst, in their own order."""
    first, second = (
        {(row["label"], row.get("context", "")): row for row in own.get("groups") or own["classes"]}
        for own in summaries
    )
    worst = set(sorted(first.keys() & second.keys(), key=lambda cell: (first[cell]["accuracy"], cell))[:_MOST_GROUPS])
    return [
        {
            "name": ": ".join(filter(None, cell)),
            "count": row["count"],
            "scores": [with_interval(row), with_interval(second[cell])],
        }
        for cell, row in first.items()
        if cell in worst
    ]


def _telling(answers: Sequence[gallery.Answers], dataset: Dataset) -> list[int]:
    """Where the models differ, whichever is right, with the classes taking turns."""
    order = (answers[0].guess != answers[1].guess).long().argsort(descending=True, stable=True)[: 10 * _SHOWN]
    turn = torch.stack([(dataset.test.y[order][:place] == y).sum() for place, y in enumerate(dataset.test.y[order])])
    return order[turn.argsort(stable=True)][:_SHOWN].tolist()


def _said(models: Sequence[Model], given: Prepared, label: int) -> list[str]:
    rows, right = [model.predict_prepared([given])[0] for model in models], models[0].spec.classes[label]
    return [f"{predictions.describe(row)} {'✓' if row['label'] == right else '✗'}" for row in rows]


def _swap(models: Sequence[Model], contexts: Contexts, row: int) -> dict[str, Any]:
    test = contexts.dataset.test
    subject, label = contexts.cutout(test, row), int(test.y[row])
    shown = [(subject.picture, contexts.original(test, row)), *((own, own) for own in contexts.swaps(subject))]
    cells = [{"picture": picture, "said": _said(models, models[0].prepare(item), label)} for picture, item in shown]
    return {"label": models[0].spec.classes[label], "doubt": subject.mask.doubt, "cells": cells}


def _maps(models: Sequence[Model], contexts: Contexts, row: int) -> dict[str, Any]:
    test, how = contexts.dataset.test, saliency.usual_method(*models)
    x, label = test[[row]].loaded().x[0], int(test.y[row])
    found = [saliency.explain(model, x, how, label=label) for model in models]
    if models[0].source.can("scenes"):
        picture = working(contexts.original(test, row))
        images = [picture, *(pictures.over_photo(picture, own) for own in found)]
    else:
        images = [pictures.to_image(own, 224) for own in (x, *(pictures.overlay(x, own) for own in found))]
    return {"label": models[0].spec.classes[label], "pictures": images, "said": _said(models, Prepared(x, ""), label)}
