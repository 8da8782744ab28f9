"""What every page of brain scans says first. It is in the page, since a sidebar can be closed and is not saved."""

import streamlit as st

from lacim_core.data import SOURCES
from lacim_core.domains.brains.brains import NOT_FOR_DIAGNOSIS
from ui.shell import state


def show() -> None:
    source = SOURCES[state.get("dataset")]
    if source.can("anatomy") and st.session_state["page"] not in ("lessons", "simulation"):
        st.caption(f"**{source.title}. {NOT_FOR_DIAGNOSIS}**")
