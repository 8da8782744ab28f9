"""Two models' scores as charts: by environment, by group, and along the search."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from lacim_core.analysis.metrics import balanced, headline, with_interval
from ui.shell.data import Side
from ui.widgets import charts, text

_MOST_BARS = 24  # the worst


def by_environment(sides: Sequence[Side]) -> None:
    test = sides[0].model.result["test"]
    axis = charts.PERCENT if "accuracy" in test else None
    text.section("By environment", "Held-out inputs from each source of training data, and then the test.")
    evened = all(
        side.model.plan.by_balance and "balanced_accuracy" in side.model.result["validation"]["environments"][0]
        for side in sides
    )
    chart = charts.figure(y="Balanced accuracy" if evened else "Accuracy" if axis else "R²", yaxis=axis)
    names: list[str] = []
    for side in sides:
        rows = side.model.result["validation"]["environments"]
        names = max(names, [row["name"] for row in rows], key=len)
        scores = [balanced(row) if evened else row for row in (*rows, side.model.result["test"])]
        charts.bars(chart, side.series, [*(row["name"] for row in rows), "Test"], scores)
    chart.update_xaxes(categoryarray=[*map(charts.as_text, names), "Test"])
    if axis:
        charts.level(chart, 1 / len(test["classes"]) if evened else test["majority_accuracy"], "Guessing")
    charts.show(chart, "environments")


def by_group(sides: Sequence[Side], tests: Sequence[dict[str, Any]], by_rule: bool) -> None:
    guessed = " No context is recorded, so each picture's group is the rule's own guess." if by_rule else ""
    text.section("By group", f"A model that leans on a shortcut has low bars on the groups that were rare.{guessed}")
    chart = charts.figure(y="Test accuracy", height=280, yaxis=charts.PERCENT if "accuracy" in tests[0] else None)
    for side, own in zip(sides, tests, strict=True):
        rows = sorted(own.get("groups", []), key=headline)[:_MOST_BARS]
        rows = [row for row in own.get("groups", []) if row in rows]
        charts.bars(chart, side.series, [f"{row['label']}, {row['context']}" for row in rows], rows)
    charts.show(chart, "groups")


def search(sides: Sequence[Side]) -> None:
    text.section(
        "Encoder against search",
        f"{text.ENCODER_AND_SEARCH} Both then answer from S. "
        "If a line rises above its encoder's mark, the search helped.",
    )
    if not (searched := [side for side in sides if "search" in side.model.result]):
        st.info("Neither model has a decoder to search with. Choose a LaCIM model in the sidebar.")
        return
    left, right = st.columns([3, 2], gap="large")
    accuracy = "accuracy" in searched[0].model.result["search"]
    chart = charts.figure(
        "Search step",
        "Test accuracy" if accuracy else "Test R²",
        280,
        yaxis={"tickformat": ".0%" if accuracy else ".2f"},
    )
    for side in searched:
        found = side.model.result["search"]
        charts.line(
            chart,
            side.series,
            range(len(found["by_step"])),
            found["by_step"],
            name=f"{charts.as_text(side.title)}, search",
        )
        mark = {"color": side.series.colour, "symbol": side.series.symbol, "size": 12}
        chart.add_scatter(x=[0], y=[headline(found["encoder"])], mode="markers", marker=mark, name="its encoder")
        evened = side.model.plan.by_balance and "balanced_accuracy" in found["encoder"]
        encoder, ending = (balanced(own) if evened else own for own in (found["encoder"], found))
        right.markdown(
            f"**{text.plain(side.title)}**  \nEncoder: {with_interval(encoder)}  \nSearch: {with_interval(ending)}"
        )
        measure = "Balanced accuracy" if evened else "Plain accuracy" if accuracy else "R²"
        right.caption(f"{measure}, on the first {found['count']} of the test. {side.rule}.")
    values = [value for trace in chart.data for value in trace.y]
    # Left to itself the axis would blow a single test input up into a cliff.
    chart.update_yaxes(range=[min(values) - 0.05, min(max(values) + 0.05, 1.005)])
    with left:
        charts.show(chart, "search")
