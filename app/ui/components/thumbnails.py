"""A row of thumbnails, each marked right or wrong for each model. A click selects one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

import streamlit as st

_CSS = """
.row { display: flex; gap: 4px; overflow-x: auto; padding-bottom: 4px; scrollbar-width: thin; }
button { flex: none; width: 74px; padding: 2px; font: inherit; color: inherit; background: none; cursor: pointer;
         border: 3px solid transparent; border-radius: 8px; display: flex; flex-direction: column; gap: 2px; }
button:hover { border-color: var(--st-border-color); }
button[aria-pressed=true] { border-color: var(--st-text-color); }
img { display: block; width: 64px; height: 64px; border-radius: 4px; }
.sharp { image-rendering: pixelated; }
.marks { display: flex; gap: 2px; font-size: 0.75rem; font-weight: 700; line-height: 1.35; color: white; }
.marks span { flex: 1; border-radius: 3px; white-space: nowrap; }
.right { background: #0072b2; }
.wrong { background: #c24e00; }
.name { width: 64px; font-size: 0.7rem; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
"""
_JS = Path(__file__).with_suffix(".js").read_text("utf-8")


class Tile(TypedDict):
    key: str
    src: str
    words: str  # for the pointer and for a screen reader
    name: str
    marks: list[tuple[str, bool]]


def row(
    tiles: Sequence[Tile],
    selected: str,
    sharp: bool,
    pick: Callable[[str], None],
    key: str = "gallery",
    wrap: bool = False,
) -> None:
    def picked() -> None:
        if (chosen := st.session_state[key].get("picked")) is not None:
            pick(str(chosen)[:20])

    html = '<div class="row thumbnails" role="group" aria-label="Pictures to choose from"></div>'
    component = st.components.v2.component("thumbnails", html=html, css=_CSS, js=_JS)
    component(
        key=key, data={"tiles": tiles, "selected": selected, "sharp": sharp, "wrap": wrap}, on_picked_change=picked
    )
