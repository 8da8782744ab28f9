"""Draw or upload a picture, then predict, explain and swap."""

import streamlit as st

from lacim_core.analysis import interventions
from lacim_core.analysis.pictures import to_image
from lacim_core.data.source import Prepared
from lacim_core.errors import MissingData
from lacim_core.models import familiarity
from lacim_core.readers.images import Picture, decode_picture
from ui.components import canvas
from ui.panels import answers, batch, scene_swap, swaps
from ui.shell import data
from ui.widgets import controls, pictures, text

AS_IT_IS = "As it is"


def uploaded(what: str) -> tuple[Picture, str] | None:
    """The picture to look at, and a name that no other has."""
    file = batch.choose(batch.uploads(what), sides)
    return (decode_picture(file.getvalue(), file.name), file.file_id) if file else None


def test_scene() -> str:
    gallery = data.gallery(model)
    return "" if gallery.context is None else spec.contexts[gallery.context[data.selected(gallery)]]


def test_image() -> tuple[Picture, str]:
    try:
        gallery = data.gallery(model)
    except MissingData:
        st.stop()
    st.caption("Until you add your own, this is the selected test image.")
    index = data.selected(gallery)
    return Picture(to_image(gallery[[index]].loaded().x[0]), "the test image"), f"{sides[0].name} {index}"


def verdicts(prepared: Prepared) -> None:
    for warning in prepared.warnings:
        st.warning(text.plain(warning))
    if strange := [side.letter for side in sides if side.model.unfamiliar(prepared.x[None])]:
        st.warning(f"For {' and '.join(strange)}, {familiarity.WARNING}. Read all that follows with that in mind.")
    with st.container(horizontal=True, gap="large"):
        with st.container(width=170):
            pictures.strip([prepared.x], ["What the models are given"], 168)
        with st.container():
            for side in sides:
                st.metric(side.title, text.plain(answers.said(side.model, prepared.x)))


def digit() -> Prepared:
    draw = (
        st.segmented_control(
            "Source",
            ["Draw", "Upload"],
            default="Draw",
            required=True,
            key="image source",
            label_visibility="collapsed",
        )
        == "Draw"
    )
    found = None if draw else uploaded("Pictures of one digit each")
    left, right = st.columns([2, 3], gap="large") if draw else (st.container(), st.container())
    with left:
        if draw and (content := canvas.drawing()):
            found = decode_picture(content, "the drawing"), ""
    with right:
        help = f"The model knows only these. {AS_IT_IS} keeps the picture's own if it is one of them."
        context = controls.choice(word.capitalize(), "context", [*spec.contexts, AS_IT_IS], help=help)
        prepared = model.prepare((found or test_image())[0], None if context == AS_IT_IS else context)
        verdicts(prepared)
    text.section(f"In each {word}", f"If an answer changes here, that model is reading the {word}.")
    answers.in_every_context(sides, interventions.in_every_context(model, prepared.x), spec.contexts)
    return prepared


sides = data.pair()
model, mask = sides[0].model, None
spec, word = model.spec, model.source.context_word
photos = model.source.can("scenes")
invitation = "Upload one picture or many." if photos else "Draw a digit, or upload some: a photo of pen on paper works."
text.heading("Your image", f"{invitation} Nothing is saved, or goes further than this app.")
if photos:
    picture, name = (own := uploaded("Pictures")) or test_image()
    verdicts(given := model.prepare(picture))
    mask = scene_swap.show(sides, picture.image, name, "" if own else test_scene())
else:
    given = digit()
text.section("Where they look")
answers.saliency_maps(sides, given.x, answers.explainer_choice(sides), mask=mask)
text.section(
    "Your S with another Z", "Your image is on the left. Each picture beside it has the Z of the test image above."
)
if decoder := swaps.generative_side(sides):
    swaps.grid(decoder, given.x[None], swaps.donors(data.gallery(model), decoder.model), 110 if photos else 80)
