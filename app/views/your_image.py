"""Draw or upload a picture, then predict, explain and swap."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from lacim_core.analysis import interventions
from lacim_core.errors import MissingData
from lacim_core.models import familiarity
from lacim_core.models.model import Model
from lacim_core.readers.images import decode_picture
from ui.components import canvas
from ui.panels.explore import album, answers, gallery, maps, scene_swap, swaps
from ui.shell import data, selection, state
from ui.shell.selection import AS_IT_IS, Selected
from ui.widgets import controls, pictures, text


def from_gallery(sides: Sequence[data.Side]) -> Selected:
    """A dataset whose files are not at hand still takes the user's own."""
    try:
        return gallery.choose(selection.Gallery.of(sides))
    except MissingData:
        if not (held := {key: kept.name for key, kept in selection.uploads(sides[0].model).items()}):
            st.stop()
        state.put(image=key if (key := state.get("image")) in held else next(iter(held)))
        st.selectbox("Look at", list(held), format_func=held.__getitem__, **state.bound("image", state.get("image")))
        return selection.of_upload(sides[0].model) or st.stop()


def verdicts(sides: Sequence[data.Side], chosen: Selected) -> None:
    for warning in chosen.given.warnings:
        st.warning(text.plain(warning))
    if strange := [side.letter for side in sides if side.model.unfamiliar(chosen.x[None])]:
        st.warning(f"For {' and '.join(strange)}, {familiarity.WARNING}. Try one more like those in the gallery.")
    with st.container(horizontal=True, gap="large"):
        with st.container(width=170):
            pictures.strip([chosen.x], ["What the models are given"], 168)
        with st.container():
            for side in sides:
                st.metric(text.plain(side.title), text.plain(answers.said(side.model, chosen.given)))


def paint_choice(model: Model) -> str | None:
    spec, word = model.spec, model.source.context_word
    help = f"Of your own digits. The model knows only these. {AS_IT_IS} keeps the picture's own if it is one of them."
    paint = controls.choice(word.capitalize(), "context", [*spec.contexts, AS_IT_IS], state.get("paint"), help=help)
    state.put(paint="" if paint == spec.contexts[0] else paint)
    return None if paint == AS_IT_IS else paint


def drawn(sides: Sequence[data.Side]) -> Selected:
    model = sides[0].model
    left, right = st.columns([2, 3], gap="large")
    with left:
        content = canvas.drawing()
    with right:
        paint = paint_choice(model)
        if content:
            chosen = Selected("", "the drawing", model.prepare(decode_picture(content, "the drawing"), paint), None)
        else:
            chosen = selection.selected(selection.Gallery.of(sides))
            if paint and chosen.upload is None:
                chosen = replace(chosen, given=model.prepare(chosen.x, paint))
            st.caption(f"Until you draw, this is the selected picture: {text.plain(chosen.name)}.")
        verdicts(sides, chosen)
        if content:
            st.button("Keep it in the gallery", on_click=album.keep, args=(model, [("drawing.png", content)]))
    return chosen


def uploaded(sides: Sequence[data.Side]) -> Selected:
    model, photos = sides[0].model, sides[0].model.source.can("scenes")
    album.uploader(model, "Pictures" if photos else "Pictures of one digit each")
    if not photos:
        paint_choice(model)
    album.table(sides)
    chosen = from_gallery(sides)
    if chosen.upload is None and not selection.uploads(model):
        st.caption("Until you add your own, this is the selected test image.")
    verdicts(sides, chosen)
    return chosen


sides = data.pair()
model = sides[0].model
spec, word = model.spec, model.source.context_word
photos = model.source.can("scenes")
invitation = "Upload one picture or many." if photos else "Draw a digit, or upload some: a photo of pen on paper works."
text.heading(
    "Try a picture",
    f"{invitation} Both models answer it. Uploads join this data's gallery until you remove them.",
)
if photos:
    chosen = uploaded(sides)
    text.section("The same subject on other backgrounds")
    scene_swap.show(sides, chosen)
else:
    ways, usual = ["Draw", "Upload"], "Upload" if selection.of_upload(model) else "Draw"
    st.session_state.setdefault("image source", usual)
    way = st.segmented_control("Source", ways, required=True, key="image source", label_visibility="collapsed")
    chosen = drawn(sides) if way == "Draw" else uploaded(sides)
    text.section(f"In each {word}", f"If an answer changes here, that model is reading the {word}.")
    painted = interventions.in_every_context(model, chosen.x)
    answers.in_every_context(sides, painted, spec.contexts, doubtful=chosen.given.doubtful)
text.section("Where they look")
place = st.container()
with text.fold("Settings"):
    how = maps.method_choice(sides)
with place:
    st.markdown(maps.side_by_side(sides, chosen, how))
with text.fold("LaCIM's own swaps: your picture's S with another's Z"):
    if decoder := swaps.generative_side(sides):
        swaps.of_one(sides, decoder, chosen, 110 if photos else 80)
