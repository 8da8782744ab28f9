"""The three ways in, and the story of two models."""

import streamlit as st

from ui.panels.compare import story
from ui.shell import pages, state
from ui.widgets import text

st.title("Right for the wrong reason", anchor=False)
text.answer("start").markdown(
    "A model can score well by a **shortcut**, such as a background or a scanner, and fail when that changes.",
)
for column, path in zip(st.columns(len(pages.PATHS), border=True), pages.PATHS, strict=True):
    column.markdown(f"**{path.title}**  \n{path.summary}")
    present = path is pages.path_of(state.get("dataset"))
    if column.button(path.invitation, type="primary" if present else "secondary", key=path.title, width="stretch"):
        pages.begin(path)

if shown := st.session_state.get("stored story"):
    story.draw(shown)
else:
    from lacim_core.data import SOURCES
    from lacim_core.data.source import ContextSource
    from ui.panels.compare import own_story, story_values
    from ui.shell import data

    source = SOURCES[state.get("dataset")]
    if state.get("a") and issubclass(source, ContextSource):
        story.draw(story_values.of(data.pair()))
    elif state.get("a") and pages.own_pictures(source):
        own_story.show()
    else:
        story.draw(story.opening() | {"has_palette": False})
