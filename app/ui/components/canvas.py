"""A square to draw in."""

import base64
import binascii
from pathlib import Path

import streamlit as st

from lacim_core.errors import InputError

_HTML = """<p>Draw one digit here</p><canvas width="260" height="260" aria-label="Drawing area"></canvas>
<button type="button">Clear</button>"""
_CSS = """
p { margin: 0 0 6px; font-size: 0.875rem; }
canvas { display: block; max-width: 100%; border: 1px solid var(--st-border-color); border-radius: 8px;
         touch-action: none; cursor: crosshair; }
button { margin-top: 8px; padding: 6px 14px; font: inherit; color: inherit; background: none; cursor: pointer;
         border: 1px solid var(--st-border-color); border-radius: 8px; }
"""
_JS = Path(__file__).with_suffix(".js").read_text("utf-8")


def drawing() -> bytes | None:
    """What the user has drawn, as a PNG. It is still there after a visit to another page."""

    def keep() -> None:
        st.session_state["drawing"] = st.session_state["canvas"].get("drawing") or ""

    component = st.components.v2.component("canvas", html=_HTML, css=_CSS, js=_JS)
    component(key="canvas", data={"drawing": st.session_state.get("drawing", "")}, on_drawing_change=keep)
    try:
        return base64.b64decode(st.session_state.get("drawing", "").partition(",")[2]) or None
    except binascii.Error as error:
        raise InputError("the drawing arrived damaged: clear it and draw again") from error
