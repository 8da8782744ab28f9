"""Linked planes of a brain under its maps. The browser cuts and paints them, with no server and no WebGL.

NiiVue's packages do not serve: one is an iframe with few settings, and the other exports only a Jupyter widget.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from streamlit import runtime

from lacim_core.domains.brains.maps import planes, regions
from lacim_core.domains.brains.maps.backdrop import Backdrop
from lacim_core.domains.brains.registration import template
from ui.shell import state
from ui.widgets import controls

_HTML, _CSS, _JS = (Path(__file__).with_suffix(ending).read_text("utf-8") for ending in (".html", ".css", ".js"))
_JS = Path(__file__).with_name("slices.js").read_text("utf-8") + _JS
_HINT = "Click to move. Wheel or Page Up and Down: slices. Ctrl and wheel: zoom. Shift and drag: pan."
_STEPS = 32_000


@dataclass(frozen=True)
class Layer:
    title: str
    values: np.ndarray  # a map on one of the MNI grids
    letter: str = "the map"
    signed: bool = False  # whether its key shows both signs, even if it has no negative value


def show(
    backdrop: Backdrop,
    layers: Sequence[Layer],
    atlas: regions.Atlas,
    key: tuple[str, str] = ("against", "for"),
    adjustable: bool = True,
) -> None:
    """It opens at the last map's peak, and the address keeps wherever the user then clicks.

    `key` names the signs. A map that has a threshold of its own is not `adjustable`, and all of it is shown.
    """
    name = state.on_this_page("at")
    place = st.container()
    with st.container(horizontal=True, gap="medium"):
        threshold = controls.number("Threshold", "threshold", 0, 100, 25, format="%d%%", width=240) if adjustable else 0
        opacity = controls.number("Opacity", "opacity", 0, 100, 80, format="%d%%", width=240)
    _forget_place_in_another(backdrop)
    given = re.fullmatch(r"(-?\d{1,3}),(-?\d{1,3}),(-?\d{1,3})", state.get(name))
    shown = [_layer(layer, f"map {index}") for index, layer in enumerate(layers)]
    peaks = [template.CENTRE.tolist(), *(own["peak"] for own in shown if own["peak"])]
    view = {
        "anatomy": _served(_packed(backdrop), backdrop.values.shape, backdrop.to_mni, "anatomy"),
        "atlas": _served(_deflated(atlas.labels), atlas.labels.shape, template.affine(template.FINE), "atlas", True),
        "faceless": _served(_faceless(), (template.FINE,) * 3, template.affine(template.FINE), "faceless", True),
        "regions": atlas.names,
        "layers": shown,
        "at": [int(value) for value in given.groups()] if given else peaks[-1],
        "chosen": bool(given),
        "centre": template.CENTRE.tolist(),
        "box": template.BOX_MM * (1.15 if backdrop.is_own else 1),
        "ramps": [planes.POSITIVE.tolist(), planes.NEGATIVE.tolist()],
        "threshold": threshold / 100,
        "opacity": opacity / 100,
        "key": key,
        "hint": _HINT,
    }

    def moved() -> None:
        if at := st.session_state["viewer"].get("at"):
            state.put(**{name: at})

    with place:
        st.components.v2.component("viewer", html=_HTML, css=_CSS, js=_JS)(key="viewer", data=view, on_at_change=moved)


def _forget_place_in_another(backdrop: Backdrop) -> None:
    """A place that was chosen in one head says nothing of the next."""
    name, head = state.on_this_page("in"), f"{zlib.crc32(_packed(backdrop)):08x}"
    if state.get(name) not in ("", head):
        state.put(**{state.on_this_page("at"): ""})
    state.put(**{name: head})


def jump_to(point: Sequence[float]) -> None:
    state.put(**{state.on_this_page("at"): ",".join(str(round(mm)) for mm in point)})


def _layer(layer: Layer, slot: str) -> dict[str, Any]:
    values = layer.values
    unit = float(np.abs(values).max() or 1) / _STEPS
    volume = _served(_deflated(values / unit), values.shape, template.affine(len(values)), slot, True)
    about = {
        "title": layer.title,
        "letter": layer.letter,
        "signed": layer.signed or bool(values.min() < 0),
        "map": volume,
    }
    peak = [round(mm) for mm in planes.peak(values) or ()] or None
    return about | {"unit": unit, "scale": planes.scale_of(values), "peak": peak}


@cache
def _faceless() -> bytes:
    """All that a saved picture may show of a head."""
    return _deflated(template.kept().astype(int))


def _deflated(values: np.ndarray) -> bytes:
    return zlib.compress(values.round().astype("<i2").tobytes(), 1)


@lru_cache(6)
def _packed(backdrop: Backdrop) -> bytes:
    return zlib.compress(backdrop.values.tobytes(), 1)


def _served(
    content: bytes, shape: tuple[int, ...], to_mni: np.ndarray, slot: str, wide: bool = False
) -> dict[str, Any]:
    """At an address of its own, so that the browser fetches it once and not with every run of the page."""
    url = runtime.get_instance().media_file_mgr.add(content, "application/octet-stream", f"viewer {slot}")
    return {"url": url.removeprefix("/"), "shape": shape, "matrix": np.linalg.inv(to_mni)[:3].tolist(), "wide": wide}
