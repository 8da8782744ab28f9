"""Accuracy under adversarial attack."""

from typing import Any

import streamlit as st
import torch

from lacim_core.analysis import robustness
from ui import answers, charts, data, picker, pictures, text

BUDGETS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)
ROWS = 128


@st.cache_data(max_entries=24, show_spinner="Attacking…")
def curve(name: str, how: str, search: bool) -> list[dict[str, Any]]:
    """Unweighted rows of the gallery: the context says nothing of the label, so only the attack is measured."""
    model = data.model(name)
    gallery, contexts = data.gallery(model), len(model.spec.contexts)
    rows = gallery[[row * contexts + row % contexts for row in range(ROWS)]]
    rows.weight.fill_(1)
    return robustness.curve(model, rows, BUDGETS, how, search)


sides = data.pair()
spec, gallery = sides[0].model.spec, data.gallery(sides[0].model)
text.heading(
    "Robustness",
    "An attacker may move every pixel by a small budget, and knows the model. This stands in for the paper's "
    "DeepFake experiment. Resisting a shortcut and resisting an attacker are different skills.",
)
with st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
    how = st.radio(
        "Attack",
        list(robustness.ATTACK_STEPS),
        horizontal=True,
        help="FGSM takes one step. PGD takes ten, and is stronger.",
    )
    search = st.toggle(
        "Also try the search",
        disabled=not any(side.model.has_latents for side in sides),
        help="It takes a few seconds.",
    )

chart = charts.figure("Budget: the most that a value from 0 to 1 may move", "Accuracy", 340, yaxis=charts.PERCENT)
for side in sides:
    points = curve(side.name, how, search and side.model.has_latents)
    scores = [point["encoder"] for point in points]
    charts.band(chart, side, BUDGETS, scores)
    charts.line(
        chart,
        side,
        BUDGETS,
        [score["accuracy"] for score in scores],
        name=f"{side.title} ({side.model.selection_rule})",
    )
    if "search" in points[0]:
        style = {
            "mode": "lines+markers",
            "line": {"color": side.colour, "dash": "dot"},
            "marker": {"symbol": side.symbol, "size": 9},
        }
        charts.line(
            chart,
            side,
            BUDGETS,
            [point["search"]["accuracy"] for point in points],
            name=f"{side.letter}, search",
            **style,
        )
charts.level(chart, 1 / len(spec.classes), "Chance")
charts.show(chart, "robustness")
st.caption(
    f"A line that falls later is more robust. {ROWS} test images whose context is independent of the label, with 95% "
    "intervals. Attacks are computed through the encoder, so the search's figures are an upper bound. "
    "FGSM's single step can overshoot at a large budget, so its line may rise again."
)

text.section("One image under attack", "Each model gets its own attack, at each budget.")
index = picker.choose_image(gallery, spec)
x, y = gallery.x[[index]], gallery.y[[index]]
for side in sides:
    attacked = torch.cat([robustness.attack(side.model, x, y, budget, how) for budget in BUDGETS])
    rows = zip(BUDGETS, side.model.logits(attacked).softmax(1), strict=True)
    st.markdown(f"**{side.title}**")
    pictures.strip(attacked, [f"{budget:g}\n{answers.verdict(row, spec, int(y))}" for budget, row in rows], 96)
