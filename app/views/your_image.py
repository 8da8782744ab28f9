"""Draw or upload a digit, then predict, explain and swap."""

import streamlit as st

from lacim_core.analysis.pictures import to_image
from lacim_core.errors import InputError
from lacim_core.readers.images import MAX_BYTES, MAX_PIXELS, Picture, decode_picture
from ui import answers, canvas, data, pictures, swaps, text

AS_IT_IS = "As it is"

sides = data.pair()
model = sides[0].model
spec, word, gallery = model.spec, model.context_source.context_word, data.gallery(model)
text.heading(
    "Your image",
    "Draw a digit, or upload one: a photo of pen on paper works. It is not saved, and goes no further than this app.",
)

give, given = st.columns([2, 3], gap="large")
with give:
    if (
        st.segmented_control(
            "Source",
            ["Draw", "Upload"],
            default="Draw",
            required=True,
            key="image source",
            label_visibility="collapsed",
        )
        == "Draw"
    ):
        content, name = canvas.drawing(), "the drawing"
    else:
        limits = f"A picture of one digit, up to {MAX_BYTES // 10**6} MB and {MAX_PIXELS // 10**6} megapixels"
        upload = st.file_uploader(limits)
        content, name = (upload.getvalue(), upload.name) if upload else (None, "")

with given:
    context = st.radio(
        word.capitalize(),
        [*spec.contexts, AS_IT_IS],
        horizontal=True,
        help=f"The model knows only these. {AS_IT_IS} keeps the picture's own if it is one of them.",
    )
    try:
        if content is None:
            st.caption("Until you add your own, this is the selected test image.")
            picture = Picture(to_image(gallery.x[data.selected(gallery)]), "the test image")
        else:
            picture = decode_picture(content, name)
        prepared = model.prepare(picture, None if context == AS_IT_IS else context)
    except InputError as error:
        st.error(text.plain(str(error)))
        st.stop()
    for warning in prepared.warnings:
        st.warning(text.plain(warning))
    with st.container(horizontal=True, gap="large"):
        with st.container(width=170):
            pictures.strip([prepared.x], ["What the models are given"], 168)
        with st.container():
            for side in sides:
                st.metric(side.title, answers.verdict(side.model.logits(prepared.x[None]).softmax(1)[0], spec))

text.section(f"In each {word}", f"If an answer changes here, that model is reading the {word}.")
answers.in_every_context(sides, prepared.x)
text.section("Where they look")
answers.saliency_maps(sides, prepared.x, answers.explainer_choice())
text.section(
    "Your S with another Z",
    "Your image is on the left. Each picture beside it is decoded with the Z of the test image above.",
)
if decoder := swaps.generative_side(sides):
    swaps.grid(decoder, prepared.x[None], swaps.donors(gallery, len(spec.contexts)), 80)
