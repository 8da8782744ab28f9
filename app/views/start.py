"""The story in one screen."""

import numpy as np
import streamlit as st

from lacim_core.analysis.metrics import reweighted
from lacim_core.datasets.priors import context_table, usual_context
from ui import charts, data, graph, pages, pictures, text

sides = data.pair()
model = sides[0].model
source, spec, gallery = model.context_source, model.spec, data.gallery(model)
word, trained_at = source.context_word, source.priors.agreement.mean(1)
assert gallery.context is not None

text.heading(
    "Right for the wrong reason",
    f"An image's **{source.subject_word}** decides its label. But each label also has a usual **{word}** "
    f"({spec.contexts[0]} for {spec.classes[0]}), which {trained_at.mean():.0%} of model A's training images had. "
    "Move the slider to see which cue each model learned.",
)
story, experiment = st.columns([2, 3], gap="large")

with story:
    graph.causal_graph(source.subject_word, word)
    st.caption(
        "Solid arrows hold everywhere. Dashed ones change with the environment, and can make Z a shortcut to the "
        "label. LaCIM splits an image into S and Z, and predicts from S alone."
    )
    usual = gallery.context == usual_context(gallery.y, len(spec.contexts))
    for title, among in ((f"With the usual {word}", usual), (f"With another {word}", ~usual)):
        rows = gallery[among.nonzero()[:4, 0]]
        st.markdown(f"**{title}**")
        guesses = [side.model.logits(rows.x).argmax(1) == rows.y for side in sides]
        marks = [
            " ".join(f"{side.letter} {'✓' if hit[i] else '✗'}" for side, hit in zip(sides, guesses, strict=True))
            for i in range(len(rows))
        ]
        names = [caption.replace("\n", ", ") for caption in pictures.captions(rows, spec)]
        pictures.strip(rows.x, [f"{name}\n{mark}" for name, mark in zip(names, marks, strict=True)], 76)


@st.fragment
def test_prior() -> None:
    opening = round(100 * float(source.priors.test_agreement.mean()))
    agreement = st.slider(f"Test images that have their label's usual {word}", 0, 100, opening, format="%d%%") / 100
    rates = np.linspace(0, 1, 21).tolist()
    chart = charts.figure(
        f"Test images with the usual {word}",
        "Accuracy",
        310,
        {"tickformat": ".0%", "range": [-0.02, 1.02]},
        charts.PERCENT,
    )
    for column, side in zip(st.columns(2), sides, strict=True):
        now, *curve = (
            reweighted(side.model.result["test"], spec, context_table([rate] * len(spec.classes), len(spec.contexts)))
            for rate in (agreement, *rates)
        )
        low, high = now["interval"]
        column.metric(side.title, f"{now['accuracy']:.1%}", help=side.model.method.summary)
        column.caption(f"{low:.0%} to {high:.0%}. {side.rule}.")
        charts.band(chart, side, rates, curve)
        charts.line(chart, side, rates, [point["accuracy"] for point in curve])
        dot = {"color": side.colour, "symbol": side.symbol, "size": 14}
        chart.add_scatter(x=[agreement], y=[now["accuracy"]], marker=dot, name=side.title, showlegend=False)
    charts.level(chart, model.result["test"]["majority_accuracy"], "Majority class")
    charts.show(chart, "curve")
    told = [side.letter for side in sides if side.model.told_context]
    st.caption(
        f"A flat line is a model that ignores {word}; a steep one leans on it. Bands are 95% intervals."
        + (f" {' and '.join(told)} had each training image's {word} as a second label." if told else "")
    )
    with st.container(horizontal=True):
        st.page_link(pages.path("intervene"), label=f"Swap the {word} yourself", icon=":material/swap_horiz:")
        st.page_link(pages.path("environments"), label="Design your own training data", icon=":material/tune:")


with experiment:
    test_prior()
