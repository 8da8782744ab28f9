"""Where each model looks."""

import streamlit as st

from ui import answers, data, picker, text

TARGETS = {
    "prediction": "The prediction",
    "s": "The S unit most tied to the label",
    "z": "The Z unit most tied to the label",
}

sides = data.pair()
source, gallery = sides[0].model.context_source, data.gallery(sides[0].model)
text.heading(
    "Saliency",
    f"Which pixels does an answer rest on? A map shows where, not why: if {source.context_word} and "
    f"{source.subject_word} share the same pixels, only an intervention tells them apart.",
)
index = picker.choose_image(gallery, sides[0].model.spec)
how = answers.explainer_choice()
target = st.radio("Explain", list(TARGETS), format_func=TARGETS.__getitem__, horizontal=True)
search = (how, target) == ("occlusion", "prediction") and st.toggle(
    "Explain the search instead of the encoder",
    help="The search has no gradient back to the pixels, so only occlusion can explain it. It takes a few seconds.",
    disabled=not any(side.model.has_latents for side in sides),
)
answers.saliency_maps(sides, gallery.x[index], how, target, search)
