"""The two models' results side by side, and tables over many seeds."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from lacim_core.analysis import sentences
from lacim_core.analysis.metrics import with_interval, worst_group
from lacim_core.data.source import OwnData
from lacim_core.errors import InputError, MissingData
from lacim_core.models.plan import Plan
from ui.panels.compare import cards, classes, flips, report, score_charts, sweeps, verdict
from ui.panels.improve import handover
from ui.panels.train import crossval, finding
from ui.shell import contexts, data, pages, state
from ui.widgets import controls, text


def summary(side: data.Side, test: dict[str, Any], like_training: bool) -> None:
    result = side.model.result
    scores = {"Like training": cards.measured(side.model.plan, result["validation"])} if like_training else {}
    scores["Test"] = cards.measured(side.model.plan, result["test"])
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


def how_to_read(plan: Plan, test: dict[str, Any], like_training: bool) -> str:
    words = "**Like training** is held-out data from where the training data came from. " if like_training else ""
    words += "Ranges are 95% intervals."
    if plan.by_balance:
        words += " Each class counts equally."
    if "groups" in test:
        words += f" A **group** is one class with one {plan.source.context_word}."
    return words


def test_summaries(sides: Sequence[data.Side]) -> tuple[list[dict[str, Any]], bool]:
    """By the recorded context, or else by those of the rule that was found; and whether it is that."""
    stored = [side.model.result["test"] for side in sides]
    with suppress(InputError):
        if pages.own_pictures(sides[0].model.source) and sides[0].model.spec.classes and contexts.of(sides).rule:
            return contexts.groups(sides), True
    return stored, False


sides, dataset = data.pair(), state.get("dataset")
for_verdict = text.title("Compare")
own_pictures = pages.own_pictures(sides[0].model.source)
views = {"two": "These two models"} | ({} if own_pictures else {"many": "Over many seeds"})
views |= {"noisy": "Noisy labels"} if sweeps.has("noisy", dataset) else {}
views |= {"crossval": "Cross-validation"} if isinstance(sides[0].model.source, OwnData) else {}
view = controls.segments("Show", "show", views, label_visibility="collapsed")
if view == "two":
    verdict.unfairness(*sides)
    tests, by_rule = test_summaries(sides)
    if forecasts := verdict.forecasts_of(sides):
        verdict.forecast(forecasts, [side.title for side in sides], sentences.inputs_of(sides[0].model.spec))
        text.section("In the test set")
    for column, side, test in zip(st.columns(2, border=True), sides, tests, strict=True):
        with column:
            summary(side, test, like_training=not forecasts)
    st.caption(how_to_read(sides[0].model.plan, tests[0], like_training=not forecasts))
    if "groups" in tests[0]:
        score_charts.by_group(sides, tests, by_rule)
    else:
        score_charts.by_environment(sides)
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
            score_charts.by_environment(sides)
        classes.intervened(sides)
        if sides[0].model.plan.by_balance:
            classes.by_class(sides)
            classes.by_environment(sides)
        if not own_pictures:
            score_charts.search(sides)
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
