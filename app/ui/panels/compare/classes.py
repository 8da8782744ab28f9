"""Results by class: sensitivity, confusion and the baselines that see no scan, and the paper's intervened set."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from lacim_core.analysis.metrics import balanced, with_interval
from ui.shell.data import Side
from ui.widgets import text


def by_class(sides: Sequence[Side]) -> None:
    first = sides[-1].model.result | sides[0].model.result  # The baselines are the same for both.
    text.section(
        "By class", "Sensitivity is the share of a class that is recognised, and balanced accuracy is their mean."
    )
    summaries = {side.title: side.model.result["test"] for side in sides}
    summaries |= {"Attributes only": first["attributes_only"]} if "attributes_only" in first else {}
    summaries |= {"Linear on the voxels": first["linear_on_voxels"]} if "linear_on_voxels" in first else {}
    table = {
        name: {"Balanced accuracy": with_interval(balanced(test))}
        | {f"Sensitivity: {row['label']}": with_interval(row) for row in test["classes"]}
        for name, test in summaries.items()
    }
    table["Majority class"] = {"Balanced accuracy": f"{1 / len(first['test']['classes']):.1%}"}
    st.dataframe(pd.DataFrame(table), placeholder="")
    if "attributes_only" in first:
        names = ", ".join(sides[0].model.spec.attributes)
        st.caption(
            text.plain(
                f"Attributes only is a logistic regression on {names}. A model must beat it to owe anything to the "
                "scan."
            )
        )
    for column, side in zip(st.columns(len(sides)), sides, strict=True):
        if counts := side.model.result["test"].get("confusion"):
            names_of = side.model.spec.classes
            column.markdown(f"**{text.plain(side.title)}**: true classes down, answers across")
            column.dataframe(pd.DataFrame(counts, [f"is {name}" for name in names_of], names_of).round(1))
    if sides[0].model.source.crossed:
        st.caption("Each test subject is shared among the contexts by the test prior, so counts need not be whole.")


def by_environment(sides: Sequence[Side]) -> None:
    table = {
        side.title: {
            (place["name"], row["label"], row["count"]): with_interval(row)
            for place in side.model.result["validation"]["environments"]
            for row in place.get("classes", ())
        }
        for side in sides
    }
    table = {title: column for title, column in table.items() if column}
    if cells := dict.fromkeys(cell for column in table.values() for cell in column):
        text.section(
            "By environment and class",
            "Held-out inputs of the training environments. One can score well overall and still miss a rare class.",
        )
        rows = [
            dict(zip(("Environment", "Class", "Subjects"), cell, strict=True))
            | {title: column.get(cell, "") for title, column in table.items()}
            for cell in cells
        ]
        st.dataframe(rows, height="content" if len(rows) < 25 else 600)


def intervened(sides: Sequence[Side]) -> None:
    if found := {side.title: side.model.result["intervened"] for side in sides if "intervened" in side.model.result}:
        count = next(iter(found.values()))["count"]
        text.section(
            "The intervened set",
            f"As in the paper's Table 8: {count} test animals, each class put on each background equally often.",
        )
        table = {
            name: {"All": with_interval(summary)}
            | {f"{row['label']}, {row['context']}": with_interval(row) for row in summary["groups"]}
            for name, summary in found.items()
        }
        st.dataframe(pd.DataFrame(table))
