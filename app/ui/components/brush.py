"""Correct a proposed mask with a brush."""

import base64
import binascii
from pathlib import Path

import streamlit as st
from PIL import Image

from lacim_core.domains.photos import masks
from lacim_core.errors import InputError
from lacim_core.readers.images import decode_picture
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


def mask_of(picture: Image.Image, name: str) -> Image.Image:
    """The subject's mask, with the user's corrections. `name` tells one picture from the next."""
    if st.session_state.get("mask", {}).get("name") != name:
        st.session_state["mask"] = {"name": name, "proposed": masks.propose_for(picture), "painted": ""}
    kept = st.session_state["mask"]

    def keep() -> None:
        kept["painted"] = st.session_state["brush"].get("mask") or ""

    view = {"name": name, "picture": pictures.data_url(picture), "proposed": pictures.data_url(kept["proposed"])}
    component = st.components.v2.component("brush", html=_HTML, css=_CSS, js=_JS)
    component(key="brush", data=view | {"painted": kept["painted"]}, on_mask_change=keep)
    if not kept["painted"]:
        return kept["proposed"]
    try:
        return decode_picture(base64.b64decode(kept["painted"].partition(",")[2]), "the mask").image.convert("L")
    except binascii.Error as error:
        raise InputError("the mask arrived damaged: press Reset") from error
