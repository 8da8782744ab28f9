"""The two models' report, as one file."""

from collections.abc import Sequence

import streamlit as st

from lacim_core.reports import comparison
from ui.shell import data, locations, trouble
from ui.shell.data import Side


def button(sides: Sequence[Side]) -> None:
    """It is made in the script, and not as it is downloaded, where a refusal could not be shown."""
    names = [side.name for side in sides]
    help = "The conclusion, the rule, the groups, swaps, maps and scatter in one page. It can take a few minutes."
    with st.container(horizontal=True):
        if st.button("Make a report", icon=":material/description:", help=help):
            with trouble.shown(), st.spinner("Making it…"), locations.progress_shown():
                data.trained_on(sides[1].model)
                st.session_state["report"] = names, comparison.of([side.model for side in sides], names).html
        if (made := st.session_state.get("report")) and made[0] == names:
            st.download_button(
                "Save the report", made[1], "report.html", type="primary", icon=":material/download:", on_click="ignore"
            )
