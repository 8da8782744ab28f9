"""Accuracy under adversarial attack."""

from dataclasses import replace
from typing import Any

import streamlit as st
import torch
from torch import Tensor

from lacim_core.analysis import robustness
from lacim_core.data.samples import Samples
from lacim_core.models.model import Model
from ui.panels.explore import answers, gallery
from ui.shell import data, selection
from ui.widgets import charts, controls, pictures, text

BUDGETS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)
QUOTED = 0.05  # the budget in the page's answer


def attacked_rows(model: Model) -> Samples:
    """Unweighted rows of the gallery, in which the context says nothing of the label. Large inputs get fewer."""
    test, step = data.gallery(model), len(model.spec.contexts) if model.source.crossed else 1
    count = 128 if pictures.is_tiny(model.spec.shape) else 48
    if model.spec.features or model.source.kind == "volumes":
        count = 16
    rows = test[[row * step + row % step for row in range(min(count, len(test) // step))]]
    return replace(rows, weight=torch.ones(len(rows)))


@st.cache_resource(max_entries=24, show_spinner="Attacking…", hash_funcs=data.BY_CONTENT)
def curve(model: Model, _rows: Samples, how: str, search: bool) -> list[dict[str, Any]]:
    return robustness.curve(model, _rows.loaded(), BUDGETS, how, search)


@st.cache_resource(max_entries=64, show_spinner=False, hash_funcs=data.BY_CONTENT)
def under_attack(model: Model, x: Tensor, y: Tensor, how: str) -> Tensor:
    return torch.cat([robustness.attack(model, x, y, budget, how) for budget in BUDGETS])


sides = data.pair()
answer, place = text.title("Robustness"), st.container()
spec, shown, sample = sides[0].model.spec, selection.Gallery.of(sides), attacked_rows(sides[0].model)
with text.fold("Settings"), st.container(horizontal=True, vertical_alignment="bottom", gap="large"):
    how = controls.choice(
        "Attack",
        "attack",
        list(robustness.ATTACK_STEPS),
        help="FGSM takes one step. PGD takes ten, and is stronger.",
    )
    search = controls.toggle(
        "Also try the search",
        "search",
        disabled=not any(side.model.has_latents for side in sides),
        help=f"{text.ENCODER_AND_SEARCH} It takes a few seconds.",
    )

chart = charts.figure("Budget: the most that a value from 0 to 1 may move", "Accuracy", 340, yaxis=charts.PERCENT)
kept = []
for side in sides:
    points = curve(side.model, sample, how, search and side.model.has_latents)
    scores = [point["encoder"] for point in points]
    start, attacked = (scores[BUDGETS.index(budget)]["accuracy"] for budget in (0, QUOTED))
    kept.append(f"{text.plain(side.short)} from {start:.0%} to **{attacked:.0%}**")
    series, name = side.series, side.title + (f" ({side.model.selection_rule})" if side.peeked else "")
    charts.band(chart, series, BUDGETS, scores)
    charts.line(chart, series, BUDGETS, [score["accuracy"] for score in scores], name=charts.as_text(name))
    if "search" in points[0]:
        searched = [point["search"]["accuracy"] for point in points]
        style = {"line": {"color": series.colour, "dash": "dot"}, "marker": {"symbol": series.symbol, "size": 9}}
        charts.line(chart, series, BUDGETS, searched, name=f"{side.letter}, search", mode="lines+markers", **style)
charts.level(chart, 1 / len(spec.classes), "Guessing")
answer.markdown(
    f"An attacker who knows the model, and may move every pixel by {QUOTED:.0%}, takes {text.listed(kept)}. Ignoring "
    "a shortcut and resisting an attacker are different skills."
)
with place:
    charts.show(chart, "robustness")
source = sides[0].model.source
evenly = f", in each {source.context_word} equally often, so the start differs from Compare's score"
evenly = evenly if source.crossed else ""
place.caption(
    f"A line that falls later is more robust. These are {len(sample)} test {source.input_word}s{evenly}. Bands are 95% "
    "intervals. Attacks are computed through the encoder, so the search's figures are an upper bound. "
    "FGSM's single step can overshoot at a large budget, so its line may rise again. This stands in for the "
    "paper's DeepFake experiment."
)

text.section("One image under attack", "Each model gets its own attack, at each budget.")
chosen = gallery.choose(shown)
x = chosen.x[None]
for side in sides:
    y = side.model.logits(x).argmax(1) if chosen.label is None else torch.tensor([chosen.label])
    attacked = under_attack(side.model, x, y, how)
    rows = zip(BUDGETS, answers.verdicts(side.model, attacked, chosen.label), strict=True)
    st.markdown(f"**{text.plain(side.title)}**")
    pictures.strip(attacked, [f"budget {budget:g}\n{said}" for budget, said in rows], 128)
