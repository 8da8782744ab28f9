"""Rules and their forecast, for the Shortcuts page and for reports."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from PIL import Image

from lacim_core.analysis import sentences, shortcut
from lacim_core.analysis.metrics import with_interval
from lacim_core.analysis.pictures import to_image
from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.data.dataset import Dataset
from lacim_core.reports import render
from lacim_core.shortcuts.forecast import Forecast
from lacim_core.shortcuts.rules import FEWEST

_SIDE = 112


def pictures_of(keys: Sequence[str | int], dataset: Dataset) -> list[Image.Image]:
    """By their files' codes, or their training rows. One whose file is gone is left out."""
    if not keys or len(dataset.train.shape) == 1:
        return []
    if inventory := dataset.inventory:
        rows = [inventory.by_code[key] * inventory.variants for key in keys if key in inventory.by_code]
        inputs = inventory.store.load(torch.tensor(rows))[0] if rows else torch.zeros(0)
    else:
        inputs = dataset.train[list(map(int, keys))].loaded().x
    return [image.resize((_SIDE, _SIDE)) if max(image.size) > _SIDE else image for image in map(to_image, inputs)]


def with_pictures(card: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """For `rule.html`."""
    rows = [
        row | {"cells": [cell | {"pictures": pictures_of(cell["keys"], dataset)} for cell in row["cells"]]}
        for row in card["grid"]
    ]
    return {**card, "grid": rows}


def grid(card: Mapping[str, Any], dataset: Dataset) -> str:
    """The groups with their pictures, to put into another page."""
    return render("rule_grid.html", rule=with_pictures(card, dataset))


def forecast_rows(forecasts: Sequence[Forecast], inputs: str = "pictures") -> list[list[str]]:
    """What to expect of each model, a row to a situation."""

    def changed(forecast: Forecast) -> str:
        if forecast["too_few"]:
            return "cannot be known"
        return with_interval({"accuracy": forecast["balanced_accuracy"], "interval": forecast["interval"]})

    return [
        [f"On {inputs} like yours", *(with_interval(own["usual"]) for own in forecasts)],
        [f"If the {forecasts[0]['word']} changes", *map(changed, forecasts)],
    ]


def group_rows(forecasts: Sequence[Forecast]) -> list[list[str]]:
    """Each group's name and size, and each model's left-out accuracy on it."""

    def cell(group: Mapping[str, Any]) -> str:
        if group["count"] >= FEWEST:
            return with_interval(dict(group))
        return f"{round(group['accuracy'] * group['count'])} of {group['count']}" if group["count"] else "no pictures"

    return [
        [f"{groups[-1]['label']}, {groups[-1]['context']}", f"{groups[-1]['count']:,}", *map(cell, groups)]
        for groups in zip(*(own["groups"] for own in forecasts), strict=True)
    ]


def page(name: str, survey: Survey, outcome: Outcome) -> str:
    cards = [with_pictures(shortcut.card(survey, outcome, own), survey.pixels) for own in outcome.finding.proposals]
    forecasts, verdict = survey.forecasts(outcome), survey.verdict(outcome)
    values = {"finding": sentences.of_finding(outcome.finding.to_json()), "verdict": verdict.text if verdict else ""}
    rows = forecast_rows(forecasts) if forecasts else []
    return render("shortcuts.html", title=f"Shortcuts in {name}", rules=cards, forecast=rows, **values)
