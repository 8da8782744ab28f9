"""Three linked planes of a brain. The browser draws them on plain canvases, so a click needs no server and no WebGL."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import streamlit as st

from lacim_core.domains.brains import planes, template
from ui.shell import state
from ui.widgets import controls

_CSS = """
.layers { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); gap: 16px; }
.layers b { display: block; margin-bottom: 4px; }
.planes { display: flex; max-width: 760px; gap: 4px; }
.planes canvas, .planes img { flex: 1; width: 0; height: auto; border-radius: 6px;
                              cursor: crosshair; touch-action: none; }
.place { margin: 6px 0 0; font-size: 0.9rem; }
"""
_JS = Path(__file__).with_suffix(".js").read_text("utf-8")


@dataclass(frozen=True)
class Layer:
    title: str
    anatomy: np.ndarray  # a cube on one of the MNI grids, in 0-1
    values: np.ndarray  # the map


def show(layers: Sequence[Layer]) -> None:
    """It opens at the last map's peak, and the address keeps wherever the user then clicks."""
    with st.container(horizontal=True, gap="medium"):
        threshold = controls.number("Threshold", "threshold", 0, 100, 25, format="%d%%", width=240)
        opacity = controls.number("Opacity", "opacity", 0, 100, 80, format="%d%%", width=240)
    name = state.on_this_page("at")
    given = re.fullmatch(r"(-?\d{1,3}),(-?\d{1,3}),(-?\d{1,3})", state.get(name))
    view = {
        "layers": [
            {
                "title": layer.title,
                "anatomy": _packed(255 * layer.anatomy),
                "map": _packed(128 + 127 * planes.scaled(layer.values)),
            }
            for layer in layers
        ],
        "at": [int(value) for value in (given.groups() if given else planes.peak(layers[-1].values))],
        "corner": (template.CENTRE - template.BOX_MM / 2).tolist(),
        "box": template.BOX_MM,
        "ramps": [planes.POSITIVE.tolist(), planes.NEGATIVE.tolist()],
        "threshold": threshold / 100,
        "opacity": opacity / 100,
    }
    component = st.components.v2.component(
        "viewer", html='<div class="layers"></div><p class="place"></p>', css=_CSS, js=_JS
    )
    component(key="viewer", data=view, on_at_change=lambda: state.put(**{name: st.session_state["viewer"]["at"]}))


def _packed(cube: np.ndarray) -> str:
    return base64.b64encode(cube.round().clip(0, 255).astype(np.uint8).tobytes()).decode()
