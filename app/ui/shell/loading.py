"""The first seconds of a server: torch is imported in the background, once the first page is on its way."""

import gc
import os
import threading
import time
from importlib import import_module

import streamlit as st
from streamlit.runtime import Runtime

_MOST_SECONDS = 5  # to wait for a first page, such as behind a passcode
_DRAWING_SECONDS = 0.9  # for their browser to draw the page
_wanted = threading.Event()
_begun = threading.Lock()


def begin() -> None:
    """Once in a server's life. A test that runs the script has no server, and imports as usual."""
    if not (Runtime.exists() and type(Runtime.instance()) is Runtime and _begun.acquire(blocking=False)):
        return
    os.environ["LACIM_SERVER"] = str(os.getpid())  # See `lacim_core.jobs.worker`.
    gc.disable()  # Collections would take a third of the imports' time, and find nothing.
    import_module("numpy")  # Both threads need it, and two that import one package at once can deadlock.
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


def rerun_when_done() -> None:
    """It waits in the script, which any click interrupts. A poll could overtake the click, and undo it."""
    notice, started = st.sidebar.empty(), time.monotonic()
    while under_way():
        notice.caption("Loading the models…")  # Streamlit can stop a script only where it draws.
        if time.monotonic() - started > _DRAWING_SECONDS:
            _wanted.set()
        time.sleep(0.5)
    st.rerun()
