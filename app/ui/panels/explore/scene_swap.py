"""The pixel swap on any picture: cut the subject out, and move it to another scene."""

from collections.abc import Sequence

import streamlit as st
import torch
from PIL import Image

from lacim_core.analysis.pictures import to_image
from lacim_core.domains.photos.compose import as_tensor, move_to_scene
from lacim_core.domains.photos.landscapes import SCENES, draw_landscape
from lacim_core.errors import InputError
from lacim_core.readers.images import MAX_BYTES, decode_picture
from ui.components import brush
from ui.panels.explore import answers
from ui.shell.data import Side
from ui.shell.selection import Selected
from ui.widgets import controls, pictures, text

_OWN = "your own"
_SIDE = 512


def show(sides: Sequence[Side], chosen: Selected) -> None:
    text.section(
        "Swap the scene",
        "The blue part is replaced. If the proposed mask is wrong, paint over it: it is kept with the picture.",
    )
    assert chosen.mask_file is not None
    original = chosen.upload.picture().image if chosen.upload else to_image(chosen.x)
    was = "" if chosen.context is None else sides[0].model.spec.contexts[chosen.context]
    picture, side = original.copy(), sides[0].model.spec.shape[-1]
    picture.thumbnail((_SIDE, _SIDE))
    left, right = st.columns([2, 3], gap="large")
    with left:
        mask = brush.mask_of(picture, chosen.mask_file)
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
                        st.metric(f"{text.plain(each.title)}, in the new scene", text.plain(after))
                        st.caption(text.plain(f"Before: {before}"))


def _own_scene() -> Image.Image | None:
    file = st.file_uploader("A picture of the scene", max_upload_size=MAX_BYTES // 10**6)
    try:
        return decode_picture(file.getvalue(), file.name, _SIDE).image if file else None
    except InputError as error:
        st.error(text.plain(str(error)))
        return None
