"""The pixel swap on any picture: cut the subject out, and move it to another scene."""

from collections.abc import Sequence

import streamlit as st
import torch
from PIL import Image
from torch import Tensor

from lacim_core.domains.photos.compose import as_tensor, move_to_scene
from lacim_core.domains.photos.landscapes import SCENES, draw_landscape
from lacim_core.errors import InputError
from lacim_core.readers.images import MAX_BYTES, decode_picture
from ui.components import brush
from ui.panels import answers
from ui.shell.data import Side
from ui.widgets import controls, pictures, text

_OWN = "your own"
_SIDE = 512


def show(sides: Sequence[Side], original: Image.Image, name: str, was: str = "") -> Tensor:
    """Returns the mask at the size that the models are given. `was` is the picture's own scene, if that is known."""
    text.section("Swap the scene", "The faded part is replaced. If the proposed mask is wrong, paint over it.")
    picture, side = original.copy(), sides[0].model.spec.shape[-1]
    picture.thumbnail((_SIDE, _SIDE))
    left, right = st.columns([2, 3], gap="large")
    with left:
        mask = brush.mask_of(picture, name)
    with right:
        scene = controls.segments("New scene", "scene", [*SCENES, _OWN], "grass" if was == "snow" else "snow")
        if (backdrop := _own_scene() if scene == _OWN else draw_landscape(scene, 0, 256)) is not None:
            moved = move_to_scene(picture, mask, backdrop)
            x = torch.stack([as_tensor(original, side), as_tensor(moved, side)])
            with st.container(horizontal=True, gap="medium"):
                with st.container(width=230):
                    pictures.strip([moved], ["In the new scene"], 230)
                with st.container(width=240):
                    for each in sides:
                        before, after = (answers.said(each.model, image) for image in x)
                        st.metric(f"{each.title}, in the new scene", text.plain(after))
                        st.caption(text.plain(f"Before: {before}"))
    return as_tensor(mask, side)[0] > 0.5


def _own_scene() -> Image.Image | None:
    file = st.file_uploader("A picture of the scene", max_upload_size=MAX_BYTES // 10**6)
    try:
        return decode_picture(file.getvalue(), file.name, _SIDE).image if file else None
    except InputError as error:
        st.error(text.plain(str(error)))
        return None
