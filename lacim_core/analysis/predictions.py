"""Answers for many files, as rows of a spreadsheet."""

from collections.abc import Mapping, Sequence
from typing import Any

from lacim_core.system.spreadsheets import Row

UNSURE = "unsure"


def label_of(answer: Mapping[str, Any]) -> str:
    """An input that is unlike the training data gets no label."""
    return UNSURE if answer.get("unfamiliar") else answer.get("label", "")


def as_rows(answers: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Row]:
    """A heading, then a row for each model and file. `answers` holds predictions and errors, by model."""
    given = [(model, row) for model, rows in answers.items() for row in rows]
    keys = list(
        dict.fromkeys(
            (kind, name) for _, row in given for kind in ("probabilities", "values") for name in row.get(kind, ())
        )
    )
    heading = ["file", "model", "label", *(f"p({name})" if kind == "probabilities" else name for kind, name in keys)]
    body: list[Row] = [
        [row["file"], model, label_of(row), *(row.get(kind, {}).get(name) for kind, name in keys), _remarks(row)]
        for model, row in given
    ]
    return [[*heading, "remarks"], *body]


def _remarks(row: Mapping[str, Any]) -> str:
    return row.get("error") or "; ".join(row["warnings"])
