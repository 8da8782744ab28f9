"""Choose the test image that the pages look at."""

import random

import streamlit as st

from lacim_core.datasets.base import DataSpec, Samples
from ui import data, pictures, state


def choose_image(samples: Samples, spec: DataSpec) -> int:
    index = data.selected(samples)
    with st.container(horizontal=True, vertical_alignment="center", border=True, gap="medium"):
        with st.container(width=70):
            pictures.strip(samples.x[[index]], [""], 64)
        assert samples.context is not None
        st.markdown(
            f"Label **{spec.classes[samples.y[index]]}**  \nShown in **{spec.contexts[samples.context[index]]}**",
            width=190,
        )
        st.number_input("Test image", 0, len(samples) - 1, width=170, **state.bound("image", index))
        st.button("Another", icon=":material/casino:", on_click=lambda: state.put(image=random.randrange(len(samples))))
    return index
