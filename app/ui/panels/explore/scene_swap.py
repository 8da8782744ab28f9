"""The same subject on other backgrounds, with each model's answer."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from html import escape
from typing import Any

import streamlit as st
from PIL import Image

from lacim_core.analysis import scenes, slides
from lacim_core.analysis.contexts import Contexts
from lacim_core.analysis.pictures import to_image
from lacim_core.analysis.scenes import Cutout
from lacim_core.data.samples import Prepared
from lacim_core.domains.photos.photos import Photos
from lacim_core.errors import InputError, MissingData
from lacim_core.readers.images import MAX_BYTES, decode_picture
from ui.components import brush
from ui.panels.data import deleting
from ui.panels.explore import answers
from ui.shell import contexts, data, state
from ui.shell.data import Side
from ui.shell.selection import Selected
from ui.widgets import controls, pictures, text

Column = tuple[str, Image.Image, Prepared]


def show(sides: Sequence[Side], chosen: Selected) -> None:
    model, place = sides[0].model, st.empty()
    known = _contexts(sides)
    original = _original(chosen, known)
    columns: list[Column] = [("As it is", scenes.working(original), chosen.given)]
    if not state.is_kept("cut out", chosen.mask_file):
        place.html(_drawn(sides, columns, chosen.label))  # It need not wait for its swaps.
    turn = int(given) if (given := state.get(state.on_this_page("turn"))[:3]).isdecimal() else 0
    with st.container(horizontal=True, vertical_alignment="center"):
        correcting, own = (
            controls.toggle("Correct the mask", "brush"),
            controls.toggle("Use a background of mine", "mine"),
        )
        buttons = st.container(horizontal=True, width="content")
    painted, mine = chosen.painted(), _own_scene() if own else None
    as_drawn = model.source.crossed and chosen.index is not None and painted is None
    cut = None if as_drawn and not (correcting or mine) else proposed(sides, chosen)
    subject = Cutout.of(original, painted=painted) if painted else cut
    if as_drawn:
        count = len(model.spec.contexts)
        rows = data.gallery(model)[(chosen.index or 0) // count * count :][:count].loaded().x
        columns = [(name, to_image(x), Prepared(x, name)) for name, x in zip(model.spec.contexts, rows, strict=True)]
    if subject:
        backdrops = ([] if as_drawn else _backdrops(sides, known, turn)) + ([("Your background", mine)] if mine else [])
        columns += [(name, moved, model.prepare(moved)) for name, scene in backdrops for moved in [subject.into(scene)]]
    place.html(_drawn(sides, columns, chosen.label))
    with buttons:
        if known:
            st.button("Other backgrounds", on_click=state.put, kwargs={state.on_this_page("turn"): turn + 1})
        controls.download("As PNG", lambda: _png(sides, columns, chosen.label), "swaps.png")
    if painted:
        st.caption("The subject was cut out by your corrected mask.")
    elif subject and subject.mask.doubt:
        st.warning(f"The mask may be wrong: {subject.mask.doubt}. You can correct it.", icon=":material/brush:")
    if correcting and cut and chosen.mask_file:
        st.caption("The blue part is replaced. Paint over it where it is wrong: that is kept with the picture.")
        reset = partial(deleting.remove_files, [chosen.mask_file], f"The mask of {chosen.name}", "mask")
        brush.correct(cut.picture, cut.mask.image, painted, chosen.mask_file, reset)
        deleting.show("mask")


def _contexts(sides: Sequence[Side]) -> Contexts | None:
    with suppress(MissingData):
        return contexts.of(sides) if sides[0].model.source.own_data else None
    return None


def _original(chosen: Selected, known: Contexts | None) -> Any:
    if chosen.upload:
        return chosen.upload.picture(scenes.SIDE)
    return known.original(known.dataset.test, chosen.index) if known and chosen.index is not None else chosen.x


def picture_of(sides: Sequence[Side], chosen: Selected) -> Image.Image:
    """In its own shape, where its file is at hand."""
    return scenes.working(_original(chosen, _contexts(sides)))


def proposed(sides: Sequence[Side], chosen: Selected) -> Cutout:
    def cut_out() -> Cutout:
        with st.spinner("Cutting the subject out…"):
            known = _contexts(sides)
            return Cutout.of(_original(chosen, known), known.kept if known else None)

    return state.kept("cut out", chosen.mask_file, cut_out)


def _backdrops(sides: Sequence[Side], known: Contexts | None, turn: int) -> list[tuple[str, Image.Image]]:
    if known:
        with st.spinner("Painting other subjects out…"):
            return [(known.names[side], known.scene(side, turn)) for side in known.shown]
    source = sides[0].model.source
    assert isinstance(source, Photos)
    return [] if source.own_data else [(name, source.scene(index)) for index, name in enumerate(source.swap_targets)]


def _own_scene() -> Image.Image | None:
    if not (file := st.file_uploader("A picture of the background", max_upload_size=MAX_BYTES // 10**6)):
        return None

    def emptied() -> Image.Image:
        return Cutout.of(decode_picture(file.getvalue(), file.name, scenes.SIDE)).scene()

    try:
        return state.kept("own scene", file.file_id, emptied)
    except InputError as error:
        st.error(text.plain(str(error)))
        return None


def _drawn(sides: Sequence[Side], columns: Sequence[Column], label: int | None) -> str:
    def tile(name: str, picture: Image.Image, given: Prepared) -> str:
        said = (
            f'<p class="said-{side.letter}"><b>{side.letter}:</b> {escape(answers.said(side.model, given, label))}</p>'
            for side in sides
        )
        image = f'<img alt="{escape(name)}" src="{pictures.data_url(picture)}">'
        return f"<figure><figcaption>{escape(name)}</figcaption>{image}{''.join(said)}</figure>"

    def verdict(side: Side) -> str:
        labels = {row["label"] for row in side.model.predict_prepared([given for _, _, given in columns])}
        return f"<b>{escape(side.title)}</b> {'changes' if len(labels) > 1 else 'keeps'} its answer."

    verdicts = " ".join(map(verdict, sides)) if len(columns) > 1 else "&nbsp;"
    return f'<p>{verdicts}</p><div class="scenes">{"".join(tile(*column) for column in columns)}</div>'


def _png(sides: Sequence[Side], columns: Sequence[Column], label: int | None) -> bytes:
    def caption(name: str, given: Prepared) -> str:
        return "\n".join([name[:26], *(f"{side.letter}: {answers.said(side.model, given, label)}" for side in sides)])

    row = [(picture, caption(name, given)) for name, picture, given in columns]
    return slides.grid_png([row], "The same subject on other backgrounds", ". ".join(side.title for side in sides))
