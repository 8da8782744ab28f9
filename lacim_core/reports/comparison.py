"""Two models of one dataset as a single page: the conclusion, and then what it rests on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lacim_core.analysis import comparison, gallery, pictures, predictions, saliency, sentences
from lacim_core.analysis.contexts import Contexts
from lacim_core.analysis.metrics import balanced, paired_test, with_interval
from lacim_core.analysis.report import describe_shortcut
from lacim_core.analysis.scenes import working
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Prepared
from lacim_core.errors import InputError
from lacim_core.models import held_out, naming
from lacim_core.models.model import Model
from lacim_core.models.results import rules_of
from lacim_core.reports import chart, methods_text, render, shortcuts
from lacim_core.shortcuts.forecast import Forecast
from lacim_core.shortcuts.groups import turns

_SHOWN, _MOST_GROUPS = 4, 24


@dataclass(frozen=True)
class Comparison:
    html: str
    facts: dict[str, Any]


def of(models: Sequence[Model], data: Path | None = None, title: str = "", masks: Path | None = None) -> Comparison:
    """The first model is the baseline. They are scored on what neither trained on, in `data` or in the second's own.

    `masks` is the folder of the masks that the user has corrected.
    """
    first, second = models
    if not first.spec.classes:
        raise InputError("a report compares classifiers, and these models predict measurements")
    dataset, is_own = held_out.shared_test(models, data)
    titles, plans = _titles(models), [model.plan for model in models]
    names = [name[0].upper() + name[1:] for name in comparison.names(plans, ["A", "B"])]
    contexts = replace(Contexts.of(models, dataset), masks=masks)
    answers, tests = [gallery.Answers.of(m, dataset.test) for m in models], list(map(contexts.groups, models))
    p = paired_test(answers[0].right, answers[1].right, dataset.test, by_class=first.plan.by_balance)[1]
    results = [_as_tested(model, test, contexts, is_own) for model, test in zip(models, tests, strict=True)]
    verdict, forecasts = comparison.verdict(plans, results, ["A", "B"], p), comparison.forecasts(plans, results)
    swapped = first.source.own_data and first.source.can("scenes")
    flips = [contexts.flip_rate(own) for own in contexts.flips(models)] if swapped else []
    facts: dict[str, Any] = {"titles": titles, "test": tests, "p_value": p, "flips": flips, "forecasts": forecasts}
    facts |= {"conclusion": verdict.text, "verdict": verdict.to_json("AB")}
    rows, shortcut = _telling(answers, dataset), second.result.get("shortcut", {})
    cards = [rule for rule in rules_of(second.result) if "grid" in rule]
    values = {
        "headline": verdict.headline,
        "reasons": " ".join(verdict.reasons),
        "names": names,
        "inputs": sentences.inputs_of(second.spec),
        "finding": describe_shortcut(second.result),
        "rules": [shortcuts.with_pictures(card, _trained_on(second, dataset, is_own)) for card in cards],
        "baseline": _baseline(shortcut.get("alone", {})),
        "estimated": bool(contexts.rule),
        "swaps": [_swap(models, contexts, row) for row in rows] if flips else [],
        "sides": [contexts.names[side] for side in contexts.shown],
        "maps": [_maps(models, contexts, row) for row in rows] if first.spec.is_image else [],
        "notes": list(
            dict.fromkeys(filter(None, [dataset.caveat, *(second.result.get("notes", ()) if is_own else ())]))
        ),
        "methods": methods_text.paragraph(models, names, len(dataset.test), flips[0]["count"] if flips else 0),
        "credit": second.source.credit,
    }
    values |= _of_forecasts(forecasts if first.source.own_data else None, names, values["inputs"])
    values |= _of_tests(tests, names)
    place = data or second.plan.data
    title = title or (held_out.name_of(place) if place and second.source.can("scenes") else second.source.title)
    return Comparison(render("comparison.html", title=title, **facts, **values), facts)


def _titles(models: Sequence[Model]) -> list[str]:
    titles = list(naming.names(dict(enumerate(model.plan for model in models))).values())
    if models[0].result.get("data_digest") == models[1].result.get("data_digest"):
        return titles
    sizes = [len(model.frozen.digests) if model.frozen else 0 for model in models]
    return [
        f"{own.plan.title}, from {size:,} files" if size else name
        for own, size, name in zip(models, sizes, titles, strict=True)
    ]


def _as_tested(model: Model, test: dict[str, Any], contexts: Contexts, is_own: bool) -> dict[str, Any]:
    """Its result, with this test in place of its own."""
    result: dict[str, Any] = {**model.result, "test": test}
    if is_own:
        return result
    result.pop("test_at_last_step", None)  # It is of the model's own test set.
    if result.get("forecast"):
        result["forecast"] = result["forecast"] | {"test_shares_shortcut": contexts.shares_shortcut(result["forecast"])}
    return result


def _trained_on(model: Model, dataset: Dataset, is_own: bool) -> Dataset:
    with suppress(InputError):
        return dataset if is_own else held_out.own_dataset(model)
    return dataset


def _baseline(alone: dict[str, Any]) -> str:
    if "surroundings" not in alone:
        return ""
    around, whole = (
        with_interval({"accuracy": alone[part], "interval": alone["intervals"][part]})
        for part in ("surroundings", "whole")
    )
    chance = f"Chance is {alone['chance']:.1%}."
    return f"Balanced accuracy from the background alone is {around}, and from the whole picture {whole}. {chance}"


def _of_forecasts(forecasts: list[Forecast] | None, names: list[str], inputs: Any) -> dict[str, Any]:
    if not forecasts:
        return {"forecast_rows": []}
    rows, groups = shortcuts.group_rows(forecasts)[:_MOST_GROUPS], [own["groups"][:_MOST_GROUPS] for own in forecasts]
    return {
        "forecast_rows": shortcuts.forecast_rows(forecasts, inputs),
        "forecast_groups": rows,
        "forecast_chart": chart.groups_svg([row[0] for row in rows], dict(zip(names, groups, strict=True))),
        "guessed": forecasts[1]["guessed"],
    }


def _of_tests(tests: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
    """The groups on which either does worst, in their own order. None is passed over for being small."""
    listed = [
        {
            ", ".join(filter(None, (row["label"], row.get("context")))): row
            for row in own.get("groups") or own["classes"]
        }
        for own in tests
    ]
    both = [name for name in listed[0] if name in listed[1]]
    lowest = set(sorted(both, key=lambda name: min(own[name]["accuracy"] for own in listed))[:_MOST_GROUPS])
    shown = [name for name in both if name in lowest]
    rows = [[name, f"{listed[0][name]['count']:,}", *(with_interval(own[name]) for own in listed)] for name in shown]
    rows.append(
        ["Balanced over the classes", f"{tests[0]['count']:,}", *(with_interval(balanced(own)) for own in tests)]
    )
    worst = [min(own.values(), key=lambda row: row["accuracy"]) for own in listed]
    said = [f"{row['accuracy']:.0%} of {row['count']:,}" for row in worst]
    scores = {name: [own[group] for group in shown] for name, own in zip(names, listed, strict=True)}
    return {
        "groups": rows,
        "worst": "On its worst group A gets {} right, and B {}.".format(*said),
        "test_chart": chart.groups_svg(shown, scores),
    }


def _telling(answers: Sequence[gallery.Answers], dataset: Dataset) -> list[int]:
    """Where the models differ, whichever is right, with the classes taking turns."""
    order = (answers[0].guess != answers[1].guess).long().argsort(descending=True, stable=True)[: 10 * _SHOWN]
    return order[turns(dataset.test.y[order]).argsort(stable=True)][:_SHOWN].tolist()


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
