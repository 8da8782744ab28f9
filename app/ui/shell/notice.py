"""What every page of brain scans says first. It is in the page, since a sidebar can be closed and is not saved."""

import streamlit as st

from lacim_core.data import SOURCES
from lacim_core.domains.brains.scans import NOT_FOR_DIAGNOSIS
from ui.shell import state


def show() -> None:
    source = SOURCES[state.get("dataset")]
    if source.can("anatomy") and st.session_state["page"] not in ("start", "lessons", "simulation"):
        about = "" if st.session_state["page"] == "your_scan" else f"{source.title}. "  # That page shows a real head.
        st.caption(f"**{about}{NOT_FOR_DIAGNOSIS}**")
