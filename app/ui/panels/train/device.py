"""Which device trains, and the control that changes it."""

import streamlit as st

from lacim_core.system import devices
from lacim_core.teaching import classroom
from lacim_core.workspace import device
from ui.shell import state
from ui.widgets import text


def show() -> None:
    """In a classroom the choice is the teacher's, by `LACIM_DEVICE`."""
    chosen, working = device.chosen(), [name for name in devices.present() if not devices.trouble(name)]
    if working and not classroom.is_on():
        options = list(dict.fromkeys(["auto", *working, "cpu", chosen]))
        help = "For the runs that start next, and for the pages."
        st.selectbox("Device", options, help=help, width=160, **state.bound("device", chosen, changed=device.choose))
    st.caption(text.plain(f"Trains on {devices.title(device.for_training())}."), width="content")
    if note := devices.fallback_note(chosen):
        st.warning(text.sentence(note))
