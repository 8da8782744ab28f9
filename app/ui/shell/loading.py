"""The first seconds of a server: torch is imported in the background, once the first page is on its way."""

import gc
import threading
from importlib import import_module

import streamlit as st

from ui.shell import state

_MOST_SECONDS = 5  # to wait for a first visitor
_wanted = threading.Event()


def begin() -> None:
    threading.Thread(target=_preload, name="preload", daemon=True).start()


def _preload() -> None:
    try:
        _wanted.wait(_MOST_SECONDS)  # The import would starve the thread that serves the page's scripts.
        import_module("lacim_core.models.model")
    finally:
        gc.freeze()
        gc.enable()


def under_way() -> bool:
    return any(thread.name == "preload" for thread in threading.enumerate())


def hurry() -> None:
    """Finish it now. Two threads that import one package at once can deadlock."""
    _wanted.set()
    for thread in threading.enumerate():
        if thread.name == "preload":
            thread.join()


@st.fragment(run_every=0.5)
def rerun_when_done() -> None:
    if not under_way():
        st.rerun()
    if st.session_state.get("first page drawn"):  # Only a browser that has drawn the page polls.
        _wanted.set()
    st.session_state["first page drawn"] = True
    state.polled()
    st.caption("Loading the models…")
