"""Correct a proposed mask with a brush."""

import base64
import binascii
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import streamlit as st
from PIL import Image

from lacim_core.analysis.pictures import png_bytes
from lacim_core.errors import InputError
from lacim_core.readers.images import decode_picture
from lacim_core.system.storage import write_bytes
from ui.widgets import pictures

_HTML = """<canvas aria-label="The picture, with the part that will be replaced faded"></canvas>
<p><label><input type="radio" name="tool" value="white" checked> Keep</label>
<label><input type="radio" name="tool" value="black"> Erase</label>
<label>Size <input type="range" min="2" max="25" value="8"></label><button type="button">Reset</button></p>"""
_CSS = """
canvas { display: block; max-width: 100%; max-height: 360px; border-radius: 6px;
         touch-action: none; cursor: crosshair; }
p { display: flex; flex-wrap: wrap; gap: 12px; align-items: center; margin: 8px 0 0; font-size: 0.9rem; }
input { accent-color: var(--st-primary-color); vertical-align: middle; max-width: 80px; }
button { padding: 3px 12px; font: inherit; color: inherit; background: none; cursor: pointer;
         border: 1px solid var(--st-border-color); border-radius: 8px; }
"""
_JS = Path(__file__).with_suffix(".js").read_text("utf-8")


def correct(
    picture: Image.Image, proposed: Image.Image, painted: Image.Image | None, file: Path, reset: Callable[[], None]
) -> None:
    """The user's corrections are kept in `file`, which tells one picture from the next."""

    def keep() -> None:
        if not (sent := st.session_state["brush"].get("mask")):
            return
        if sent == "reset":
            if file.exists():
                reset()
            painting["saved"] = _saved(file)
            return
        try:
            mask = decode_picture(base64.b64decode(sent.partition(",")[2]), "the mask").image.convert("L")
        except (binascii.Error, InputError):
            st.session_state["mask damaged"] = True  # A fragment's callback must not draw.
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(file, png_bytes(mask.resize(picture.size)))
        painting["saved"] = _saved(file)

    # The canvas keeps its own strokes. It starts afresh when the file changes by other means, as by Undo.
    painting = st.session_state.setdefault("painting", {"saved": None, "turn": 0})
    if painting["saved"] != _saved(file):
        painting.update(saved=_saved(file), turn=painting["turn"] + 1)
    if st.session_state.pop("mask damaged", False):
        st.warning("The mask arrived damaged. Paint it again.")
    name = f"{hashlib.sha256(os.fsencode(file)).hexdigest()} {painting['turn']}"
    view = {"name": name, "picture": pictures.data_url(picture)}
    view["proposed"], painted = pictures.data_url(proposed), painted and painted.resize(picture.size)
    component = st.components.v2.component("brush", html=_HTML, css=_CSS, js=_JS)
    component(key="brush", data=view | {"painted": painted and pictures.data_url(painted)}, on_mask_change=keep)


def _saved(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None
