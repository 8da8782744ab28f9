"""Choose the test input that the pages look at."""

import random

import streamlit as st

from lacim_core.datasets.base import DataSpec, Samples
from ui import data, pictures, state, text


def choose_image(samples: Samples, spec: DataSpec) -> int:
    row = samples[[index := data.selected(samples)]].loaded()
    with st.container(horizontal=True, vertical_alignment="center", border=True, gap="medium"):
        with st.container(width=70):
            pictures.strip(row.x, [""], 64)
        shown = "" if row.context is None else f"  \nShown in **{text.plain(spec.contexts[row.context[0]])}**"
        st.markdown(f"Label **{text.plain(spec.classes[row.y[0]])}**{shown}", width=190)
        label = "Test scan" if spec.is_volume else "Test image"
        st.number_input(label, 0, len(samples) - 1, width=170, **state.bound("image", index))
        st.button("Another", icon=":material/casino:", on_click=lambda: state.put(image=random.randrange(len(samples))))
    return index
