"""The two models' results side by side, and tables over many seeds."""

from contextlib import suppress
from typing import Any

import streamlit as st

from lacim_core.analysis import sentences
from lacim_core.analysis.metrics import balanced, headline, with_interval, worst_group
from lacim_core.data.source import OwnData
from lacim_core.errors import InputError, MissingData
from ui.panels.compare import cards, classes, flips, report, sweeps, verdict
from ui.panels.improve import handover
from ui.panels.train import crossval, finding
from ui.shell import contexts, data, state
from ui.widgets import charts, controls, text

MOST_BARS = 24  # the worst


def summary(side: data.Side, test: dict[str, Any]) -> None:
    result = side.model.result
    scores = {"Like training": result["validation"], "Test": result["test"]}
    if forecasts:
        del scores["Like training"]
    if side.model.plan.by_balance:
        scores = {name: balanced(score) for name, score in scores.items()}
    if "groups" in test:
        worst = worst_group(test)
        scores[f"Worst group ({worst['count']:,} in it)"] = worst
    st.markdown(f"**{text.plain(side.title)}**")
    st.caption(text.plain(cards.origin(side.name, side.model.plan)))
    for column, (name, score) in zip(st.columns(len(scores)), scores.items(), strict=True):
        if "interval" in score:
            column.metric(name, f"{score['accuracy']:.1%}")
            column.caption("{:.0%} to {:.0%}".format(*score["interval"]))
        else:
            column.metric(f"{name} R²", f"{score['r2']:.2f}")
    if "test_at_last_step" in result:
        st.warning(
            "This checkpoint was chosen on test data, which flatters it. Quote the last step's score: "
            f"{with_interval(result['test_at_last_step'])}."
        )


def about(side: data.Side) -> None:
    result, facts = side.model.result, cards.facts(side.model.plan)
    st.markdown(f"**{text.plain(side.title)}**")
    st.caption(text.plain(" · ".join(filter(None, (facts["Data"], facts["Priors"], f"{facts['Steps']} steps")))))
    area = f"Test AUROC {result['test']['auroc']:.3f}. " if "auroc" in result["test"] else ""
    st.caption(f"{side.model.plan.summary} {area}{side.rule}. Seed {result['seed']}.")
    for note in result.get("notes", ()):
        st.caption(text.plain(note))
    if found := finding.sentence(result):
        st.caption(found)


def how_to_read(test: dict[str, Any]) -> str:
    word = sides[0].model.source.context_word
    words = "" if forecasts else "**Like training** is held-out data from where the training data came from. "
    words += "Ranges are 95% intervals."
    if sides[0].model.plan.by_balance:
        words += " Each class counts equally."
    if "groups" in test:
        words += f" A **group** is one class with one {word}."
    return words


def test_summaries() -> tuple[list[dict[str, Any]], bool]:
    """By the recorded context, or else by those of the rule that was found; and whether it is that."""
    stored = [side.model.result["test"] for side in sides]
    with suppress(InputError):
        if own_pictures and sides[0].model.spec.classes and contexts.of(sides).rule:
            return contexts.groups(sides), True
    return stored, False


def group_name(group: dict[str, Any]) -> str:
    return f"{group['label']}, {group['context']}"


def by_environment(sides: tuple[data.Side, ...]) -> None:
    test = tests[0]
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


def by_group(sides: tuple[data.Side, ...]) -> None:
    guessed = " No context is recorded, so each picture's group is the rule's own guess." if by_rule else ""
    text.section("By group", f"A model that leans on a shortcut has low bars on the groups that were rare.{guessed}")
    chart = charts.figure(y="Test accuracy", height=280, yaxis=charts.PERCENT if "accuracy" in tests[0] else None)
    for side, own in zip(sides, tests, strict=True):
        rows = sorted(own.get("groups", []), key=headline)[:MOST_BARS]
        rows = [row for row in own.get("groups", []) if row in rows]
        charts.bars(chart, side.series, list(map(group_name, rows)), rows)
    charts.show(chart, "groups")


def search(sides: tuple[data.Side, ...]) -> None:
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
        mark = {"color": side.colour, "symbol": side.symbol, "size": 12}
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


sides, dataset = data.pair(), state.get("dataset")
for_verdict = text.title("Compare")
own_pictures = sides[0].model.source.own_data and sides[0].model.source.can("scenes")
views = {"two": "These two models"} | ({} if own_pictures else {"many": "Over many seeds"})
views |= {"noisy": "Noisy labels"} if sweeps.has("noisy", dataset) else {}
views |= {"crossval": "Cross-validation"} if isinstance(sides[0].model.source, OwnData) else {}
view = controls.segments("Show", "show", views, label_visibility="collapsed")
if view == "two":
    verdict.unfairness(*sides)
    tests, by_rule = test_summaries()
    if forecasts := verdict.forecasts_of(sides):
        verdict.forecast(forecasts, [side.title for side in sides], sentences.inputs_of(sides[0].model.spec))
        text.section("In the test set")
    for column, side, test in zip(st.columns(2, border=True), sides, tests, strict=True):
        with column:
            summary(side, test)
    st.caption(how_to_read(tests[0]))
    (by_group if "groups" in tests[0] else by_environment)(sides)
    if sides[0].model.spec.classes:
        report.button(sides)
    if own_pictures:
        text.section("On other backgrounds", "Each subject is cut out, and put on the backgrounds of the other groups.")
        with suppress(MissingData):
            flips.show(sides)
        with text.fold("Hand the model over"):
            handover.show(sides)
    with text.fold("How each model was trained, and what it found"):
        for column, side in zip(st.columns(2), sides, strict=True):
            with column:
                about(side)
        finding.of_sides(sides)
    with text.fold("More statistics"):
        if "groups" in tests[0]:
            by_environment(sides)
        classes.intervened(sides)
        if sides[0].model.plan.by_balance:
            classes.by_class(sides)
            classes.by_environment(sides)
        if not own_pictures:
            search(sides)
    with for_verdict:  # last, since it may have to answer the whole test set
        verdict.show(*sides)
elif view == "crossval":
    crossval.show(dataset)
elif view == "many":
    sweeps.browser(sides[1].model.plan)
else:
    st.markdown(
        "A quarter of the labels are flipped, so colour predicts them better than shape does. **Test, last step** is "
        "the honest figure. **Test** is the same run's best checkpoint as judged on test data, the oracle."
    )
    for grid, rows in sweeps.shipped("noisy").by_grid().items():
        text.section(grid)
        sweeps.table(rows, ["last_step_accuracy", "test_accuracy"])
    sweeps.noisy_reference()
