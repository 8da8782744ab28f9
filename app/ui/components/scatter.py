"""Scatter plots of the same inputs, with a thumbnail on hover, one ring and one lasso."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import streamlit as st

_CSS = """
.scatter { position: relative; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; font-size: 0.9rem; }
.legend span { display: inline-flex; align-items: center; gap: 5px; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(max(240px, 45%), 1fr)); gap: 8px 32px; }
figure { margin: 0; }
figcaption { font-weight: 600; padding: 4px 0; }
.plot { display: block; width: 100%; border: 1px solid var(--st-border-color); border-radius: 8px; cursor: crosshair;
        touch-action: none; user-select: none; }
.point { opacity: 0.8; }
.dim { opacity: 0.13; }
.ring, .hover { fill: none; stroke: var(--st-text-color); stroke-width: 3; }
.hover { stroke-width: 1.5; }
.lasso { fill: #3b78e722; stroke: #3b78e7; stroke-dasharray: 4 3; }
.tip { position: absolute; z-index: 9; width: 110px; padding: 6px; font-size: 0.75rem; line-height: 1.2;
       background: var(--st-background-color); border: 1px solid var(--st-border-color); border-radius: 8px;
       pointer-events: none; white-space: pre-line; overflow-wrap: anywhere; text-align: center; }
.picture { width: 84px; height: 84px; margin: 0 auto 4px; border-radius: 4px; }
"""
_JS = Path(__file__).with_suffix(".js").read_text("utf-8")


def plots(view: Mapping[str, Any], clicked: Callable[[int], None], caught: Callable[[list[int]], None]) -> None:
    def chose() -> None:
        rows = range(len(view["words"]))
        match st.session_state["scatter"].get("chose"):
            case {"clicked": int(row)} if row in rows:
                clicked(row)
            case {"caught": list(found)}:
                caught([row for row in found if type(row) is int and row in rows])

    component = st.components.v2.component("scatter", html='<div class="scatter"></div>', css=_CSS, js=_JS)
    component(key="scatter", data=view, on_chose_change=chose)
