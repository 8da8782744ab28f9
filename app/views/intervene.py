"""Change the context, in the pixels or in Z."""

import streamlit as st
import torch

from lacim_core.analysis import interventions
from ui import answers, data, picker, pictures, swaps, text

sides = data.pair()
spec, source, gallery = sides[0].model.spec, sides[0].model.context_source, data.gallery(sides[0].model)
word, subject = source.context_word, source.subject_word

text.heading("Intervene", f"Change the {word} and nothing else. A model that has learned {subject} will not care.")
index = picker.choose_image(gallery, spec)
x = gallery.x[index]

text.section("In the pixels", f"The same image in each {word}, with the model's answer. ✓ is right and ✗ is wrong.")
answers.in_every_context(sides, x, int(gallery.y[index]))
for column, side in zip(st.columns(2), sides, strict=True):
    measured = side.model.result["interventions"]
    column.metric(
        f"Answers of {side.letter} that a new {word} flips, over the test set", f"{measured['flip_rate']:.1%}"
    )
    column.caption("{:.1%} to {:.1%}. ".format(*measured["flip_interval"]) + f"{side.rule}.")

text.section("In the latents")
if decoder := swaps.generative_side(sides):
    model, donors = decoder.model, swaps.donors(gallery, len(spec.contexts))
    left, right = st.columns([6, 5], gap="large")
    with left:
        st.markdown(f"**Swap**, decoded by {decoder.title}")
        st.caption(
            f"S comes from the row and Z from the column. If they are well parted, each row keeps its {subject} and "
            f"each column its {word}."
        )
        others = [(index + step * (len(spec.contexts) + 1)) % len(gallery) for step in range(4)]
        swaps.grid(decoder, gallery.x[others], donors, 60)
        taken = model.result["interventions"]["swap_takes_context"]
        st.caption(f"Over the test set, {taken:.0%} of this model's swaps take the donor's {word}.")
    with right:
        st.markdown("**Slide** from this image towards another")
        st.caption(f"Moving Z should change only the {word}, and moving S only the {subject}.")
        latent = st.radio("Move", ["z", "s"], format_func=str.upper, horizontal=True)
        assert gallery.context is not None
        unlike = ((gallery.context != gallery.context[index]) & (gallery.y != gallery.y[index])).nonzero()[:, 0]
        target = st.number_input("Towards test image", 0, len(gallery) - 1, int(unlike[index % len(unlike)]), width=170)
        position = st.slider("How far", 0.0, 1.0, 0.5, 0.05)
        positions = torch.tensor([position, *torch.linspace(0, 1, 7)])
        images, probabilities = interventions.slide(model, x, gallery.x[target], latent, positions)
        captions = ["From", f"Answer: {answers.verdict(probabilities[0], spec)}", "Towards"]
        pictures.strip([x, images[0], gallery.x[target]], captions, 112, [False, True, False])
        pictures.strip(images[1:], [spec.contexts[k] for k in source.read_context(images[1:])], 44)
