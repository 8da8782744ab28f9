"""The first seconds of a server, while `serve.py` is still importing torch."""

import threading

import streamlit as st

from ui.shell import state


def under_way() -> bool:
    return any(thread.name == "preload" for thread in threading.enumerate())


@st.fragment(run_every=0.5)
def rerun_when_done() -> None:
    if not under_way():
        st.rerun()
    state.polled()
    st.caption("Loading the models…")
