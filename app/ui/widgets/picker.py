"""Choose the test input that the pages look at."""

import random

import streamlit as st

from lacim_core.data import SOURCES
from lacim_core.data.samples import DataSpec, Samples
from ui.shell import data, state
from ui.widgets import pictures, text


def choose_image(samples: Samples, spec: DataSpec) -> int:
    row = samples[[index := data.selected(samples)]].loaded()
    with st.container(horizontal=True, vertical_alignment="center", border=True, gap="medium"):
        with st.container(width=70):
            pictures.strip(row.x, [""], 64)
        shown = "" if row.context is None else f"  \nShown in **{text.plain(spec.contexts[row.context[0]])}**"
        st.markdown(f"Label **{text.plain(spec.classes[row.y[0]])}**{shown}", width=190)
        st.number_input(
            f"Test {SOURCES[state.get('dataset')].input_word}",
            0,
            len(samples) - 1,
            width=170,
            **state.bound("image", index),
        )
        st.button("Another", icon=":material/casino:", on_click=lambda: state.put(image=random.randrange(len(samples))))
    return index
