"""Page set-up and navigation."""

from pathlib import Path

import streamlit as st

from lacim_core.errors import InputError
from ui import pages, state, text

UI = Path(__file__).parent / "ui"
# A Material icon would make the browser fetch it from another site.
st.set_page_config(page_title="LaCIM Explorer", page_icon=str(UI / "icon.svg"), layout="wide")
st.html(UI / "style.css")

state.read_url()
page = pages.navigate(state.get("dataset"))

with st.spinner("Loading…"):
    import torch  # Its first import takes seconds, and the menu need not wait for it.

    from ui import sidebar

# A page's tensors are small: more threads would only wait for each other, and for the browser and the trainer.
torch.set_num_threads(1)

try:
    sidebar.draw()
    state.write_url()
    page.run()
except InputError as error:
    st.error(text.plain(str(error)))
