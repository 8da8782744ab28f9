"""Page set-up and navigation."""

from pathlib import Path

import streamlit as st

from ui.panels.compare import story
from ui.shell import identity, loading, menu, pages, state, trouble

loading.begin()
trouble.reword_uncaught()
UI = Path(__file__).parent / "ui"
# A Material icon would make the browser fetch it from another site.
st.set_page_config(page_title="LaCIM Explorer", page_icon=str(UI / "icon.svg"), layout="wide")
st.html(UI / "style.css")
menu.keep_history_short()

state.read_url()
if not pages.is_offered(state.get("dataset")):
    state.put(dataset=state.DEFAULTS["dataset"])
admitted = identity.admit()
page = pages.navigate(admitted)
if not admitted:
    st.stop()
menu.draw()
st.session_state["stored story"] = story.stored() if loading.under_way() else None
if st.session_state["stored story"]:
    page.run()  # Drawn by the page, its widgets stay the same ones, and a click as the models arrive still counts.
    loading.rerun_when_done()

with st.spinner("Loading…"):  # Their first import takes seconds, and the menu need not wait for it.
    loading.hurry()
    from ui.panels.train import progress
    from ui.shell import notice, server, sidebar

server.start()
with trouble.shown():
    sidebar.draw()
    state.write_url()
    notice.show()
    if st.session_state["page"] not in pages.WITH_OWN_PROGRESS:
        progress.follow()
    pages.run(page, trouble.shown)
