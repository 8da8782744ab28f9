"""Accuracy against the test set's agreement, with a slider. It needs only the models' stored results."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from lacim_core.analysis.metrics import reweighted
from ui.shell.data import Side
from ui.widgets import charts, controls, text


@st.fragment
def show(sides: Sequence[Side]) -> None:
    model = sides[0].model
    source, spec, word = model.context_source, model.spec, model.source.context_word
    opening = round(100 * float(source.priors.test_agreement.mean()))
    agreement = (
        controls.number(
            f"Test images that have their label's usual {word}", "agreement", 0, 100, opening, format="%d%%"
        )
        / 100
    )
    rates, classes = np.linspace(0, 1, 21).tolist(), len(spec.classes)
    chart = charts.figure(
        f"Test images with the usual {word}",
        "Accuracy",
        290,
        {"tickformat": ".0%", "range": [-0.02, 1.02]},
        charts.PERCENT,
    )
    for column, side in zip(st.columns(2), sides, strict=True):
        now, *curve = (
            reweighted(side.model.result["test"], spec, source.priors.table([rate] * classes, len(spec.contexts)))
            for rate in (agreement, *rates)
        )
        low, high = now["interval"]
        with column.container(key=f"score-{side.letter}"):
            st.metric(text.plain(side.title), f"{now['accuracy']:.1%}", help=side.model.plan.summary)
            st.caption(f"**Test accuracy**, {low:.0%} to {high:.0%}. {side.rule}.")
        charts.band(chart, side, rates, curve)
        charts.line(chart, side, rates, [point["accuracy"] for point in curve])
        dot = {"color": side.colour, "symbol": side.symbol, "size": 18}
        chart.add_scatter(x=[agreement], y=[now["accuracy"]], marker=dot, name=side.title, showlegend=False)
    charts.level(chart, model.result["test"]["majority_accuracy"], "Majority class")
    chart.update_layout(font_size=15)
    charts.show(chart, "curve")
    ours = any(side.model.plan.anchor == "learned" for side in sides)
    told = [side.letter for side in sides if side.model.told_context]
    st.caption(
        f"A flat line is a model that ignores {word}; a steep one leans on it. Bands are 95% intervals."
        + (f" {' and '.join(told)} had each training image's {word} as a second label." if told else "")
        + (
            f" The learned confounder is our addition to the paper's method. It was never told the {word}."
            if ours
            else ""
        )
    )
