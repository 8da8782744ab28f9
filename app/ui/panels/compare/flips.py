"""How often another context changes each model's answer."""

from collections.abc import Sequence

import streamlit as st

from ui.shell import contexts, pages, state
from ui.shell.data import Side


def show(sides: Sequence[Side]) -> None:
    source = sides[0].model.source
    if pages.own_pictures(source):
        _of_real_swaps(sides)
        return
    for column, side in zip(st.columns(2), sides, strict=True):
        if "flip_rate" in (measured := side.model.result["interventions"]):
            title = f"Answers of {side.letter} that a new {source.context_word} flips, over the test set"
            column.metric(title, f"{measured['flip_rate']:.1%}")
            column.caption("{:.1%} to {:.1%}. ".format(*measured["flip_interval"]) + f"{side.rule}.")


def _of_real_swaps(sides: Sequence[Side]) -> None:
    known = contexts.of(sides)
    label = f"Count the answers that flip, on {len(known.sample())} test pictures"
    if not contexts.has_flips(sides) and not st.button(label, icon=":material/swap_horiz:", help="About two minutes."):
        return
    for column, side, flips in zip(st.columns(2), sides, contexts.flips(sides), strict=True):
        rate = known.flip_rate(flips)
        column.metric(f"Answers of {side.letter} that another background flips", f"{rate['accuracy']:.0%}")
        column.caption("{:.0%} to {:.0%}, ".format(*rate["interval"]) + f"on {len(flips)} test pictures.")
    if st.button("See the pictures that flip"):
        state.put(**dict.fromkeys(state.FILTERS, "") | {"only": "flips", "image": ""})
        st.switch_page(pages.path("intervene"))
