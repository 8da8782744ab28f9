"""The story in one screen."""

import streamlit as st

from ui.panels.compare import story

if not (shown := st.session_state.get("stored story")):
    from ui.panels.compare import story_values
    from ui.shell import data

    shown = story_values.of(data.pair())
story.draw(shown)
