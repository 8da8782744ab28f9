"""A survey's rules as a page."""

from collections.abc import Sequence
from typing import Any

from lacim_core.analysis.pictures import to_image
from lacim_core.analysis.survey import Survey, standing
from lacim_core.methods.confounding.rules import Proposal
from lacim_core.reports import render


def rule_values(survey: Survey, proposal: Proposal, named: list[list[str]] | None = None) -> dict[str, Any]:
    """For the macros of `rule.html`."""
    about, train, grid = survey.to_json(proposal, named), survey.pixels.train, survey.grid(proposal)

    def pictures(rows: list[int]) -> list[Any]:
        images = [to_image(x) for x in train[rows].loaded().x] if rows and len(train.shape) > 1 else []
        return [image.resize((112, 112)) if max(image.size) > 112 else image for image in images]

    rows = [
        {
            "label": survey.pixels.spec.classes[label],
            "cells": [vars(cell) | {"pictures": pictures(cell.rows)} for cell in cells.values()],
        }
        for label, cells in grid.items()
    ]
    columns = [about["names"][side] for side in next(iter(grid.values()))]
    return about | {"standing": standing(proposal), "columns": columns, "rows": rows}


def grid(values: dict[str, Any]) -> str:
    """The classes by sides, to put into another page."""
    return render("rule_grid.html", rule=values)


def page(name: str, rules: Sequence[dict[str, Any]]) -> str:
    return render("shortcuts.html", title=f"Shortcuts in {name}", rules=rules)
