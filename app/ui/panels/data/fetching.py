"""A public dataset's terms, and the button that downloads it."""

import streamlit as st

from lacim_core.models.plan import Plan
from lacim_core.teaching import classroom
from ui.shell import locations


def offer(plan: Plan) -> bool:
    """Returns whether the plan's data is on this machine."""
    if plan.data is None or plan.data.exists():
        return True
    st.info(plan.source.terms, icon=":material/gavel:")
    if classroom.is_on():
        st.caption("Downloads are turned off in the classroom. Your teacher can fetch it beforehand.")
    elif st.button("Accept the terms, and download it", type="primary", icon=":material/download:"):
        with locations.progress_shown():
            plan.fetch()
        st.rerun()
    return False
