"""Answers for many files, as rows of a spreadsheet."""

from collections.abc import Mapping, Sequence
from typing import Any

from lacim_core.system.spreadsheets import Row

UNSURE = "unsure"


def describe(answer: Mapping[str, Any]) -> str:
    """Such as "cat (97%)". No confidence is given for an input that is unlike the training data."""
    if "label" not in answer:
        return ""
    label = answer["label"]
    return f"{UNSURE}, leans {label}" if answer.get("unfamiliar") else f"{label} ({answer['probabilities'][label]:.0%})"


def by_file(answers: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Row]:
    """A heading, then one row for each file, with each model's label, its confidence in percent, and its doubt."""
    titles = (title for model in answers for title in (model, f"{model}, %", f"{model}, {UNSURE}"))
    heading = ["file", *titles, "remarks"]

    def cells(row: Mapping[str, Any]) -> Row:
        percent = round(100 * row["probabilities"][row["label"]], 1) if "label" in row else None
        return row.get("label", ""), percent, _doubt(row)

    files = zip(*answers.values(), strict=True)
    return [heading, *([rows[0]["file"], *(c for row in rows for c in cells(row)), remarks(*rows)] for rows in files)]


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
        [
            row["file"],
            model,
            row.get("label", ""),
            *(row.get(kind, {}).get(name) for kind, name in keys),
            remarks(row),
            _doubt(row),
        ]
        for model, row in given
    ]
    return [[*heading, "remarks", UNSURE], *body]


def remarks(*rows: Mapping[str, Any]) -> str:
    return "; ".join(
        dict.fromkeys(said for row in rows for said in ([row["error"]] if "error" in row else row["warnings"]))
    )


def _doubt(row: Mapping[str, Any]) -> str:
    """It stands beside the answer and not in its place, so that an accuracy can be counted."""
    return "" if "error" in row else "yes" if row.get("unfamiliar") else "no"
