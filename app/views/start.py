"""The story in one screen."""

import streamlit as st

from ui.panels.compare import story

if shown := st.session_state.get("stored story"):
    story.draw(shown)
else:
    from lacim_core.data import SOURCES
    from ui.panels.compare import own_story, story_values
    from ui.shell import data, state

    if SOURCES[state.get("dataset")].own_data:
        own_story.show()
    else:
        story.draw(story_values.of(data.pair()))
