"""The two models' report, as one file."""

from collections.abc import Sequence

import streamlit as st

from lacim_core.reports import comparison
from ui.shell import data, locations, state, trouble
from ui.shell.data import Side
from ui.widgets import controls


def button(sides: Sequence[Side], label: str = "Make a report") -> None:
    """It is made in the script, and not as it is downloaded, where a refusal could not be shown."""
    names = [side.name for side in sides]
    help = (
        "The verdict, the shortcut, the groups, swaps and methods in one page, for a reviewer. It can take a "
        "few minutes."
    )
    training = bool(state.get("trained"))  # Those runs are about to replace the pair.
    if training:
        help = "It can be made once your new models are trained."
    with st.container(horizontal=True):
        if st.button(label, icon=":material/description:", help=help, disabled=training):
            with trouble.shown(), st.spinner("Making it…"), locations.progress_shown():
                data.trained_on(sides[1].model)
                plan = sides[1].model.plan
                held = locations.holding(plan) if plan.source.own_data else None
                title = locations.title_of(plan) if held else ""
                found = comparison.of([side.model for side in sides], None, title, held.masks if held else None)
                st.session_state["report"] = names, found.html
        if (made := st.session_state.get("report")) and made[0] == names:
            controls.download("Save the report", made[1], "report.html", type="primary")
