"""Share the view as a link, or save it as a page of HTML."""

from pathlib import Path

import streamlit as st

_HTML = '<button id="link" type="button">Copy link</button><button id="save" type="button">Save as HTML</button>'
_CSS = """
button { margin: 4px 6px 0 0; padding: 5px 10px; font: inherit; font-size: 0.85rem; color: inherit; cursor: pointer;
         background: var(--st-background-color); border: 1px solid var(--st-border-color); border-radius: 8px; }
"""
_JS = Path(__file__).with_suffix(".js").read_text("utf-8")


def buttons() -> None:
    st.components.v2.component("sharing", html=_HTML, css=_CSS, js=_JS)(key="sharing")
