"""Change the context, in the pixels or in Z."""

import streamlit as st
import torch

from lacim_core.analysis import interventions
from lacim_core.data.source import Swappable
from ui.components import viewer
from ui.panels import answers, swaps
from ui.shell import data, pages
from ui.widgets import controls, picker, pictures, text


def in_pixels() -> None:
    if not isinstance(source, Swappable):
        return
    images, names = answers.variants(sides[0].model, gallery, index)
    if len(images) < 2:
        return
    text.section("In the pixels", f"The same input in each {word}, with the model's answer. ✓ is right and ✗ is wrong.")
    answers.in_every_context(sides, images, names, int(gallery.y[index]))
    for column, side in zip(st.columns(2), sides, strict=True):
        if "flip_rate" in (measured := side.model.result["interventions"]):
            column.metric(
                f"Answers of {side.letter} that a new {word} flips, over the test set", f"{measured['flip_rate']:.1%}"
            )
            column.caption("{:.1%} to {:.1%}. ".format(*measured["flip_interval"]) + f"{side.rule}.")
    if source.can("scenes") and not source.crossed:
        st.caption("The subject was cut out by a proposed mask, which knows animals best.")
    if source.can("scenes"):
        pages.link("your_image", "Correct the mask, or swap the scene of your own picture")


def grid(decoder: data.Side) -> None:
    st.markdown(f"**Swap**, decoded by {decoder.title}")
    st.caption(
        f"S comes from the row and Z from the column. If they are well parted, each row keeps its {subject} and "
        f"each column its {word}."
    )
    small = pictures.is_tiny(spec.shape)
    others = [(index + step * (len(spec.contexts) + 1)) % len(gallery) for step in range(4 if small else 3)]
    swaps.grid(
        decoder,
        gallery[others].loaded().x,
        swaps.donors(gallery, decoder.model, 6 if small else 4),
        60 if small else 88,
    )
    if (taken := decoder.model.result["interventions"].get("swap_takes_context")) is not None:
        st.caption(f"Over the test set, {taken:.0%} of this model's swaps take the donor's {word}.")


def slide(decoder: data.Side) -> int:
    st.markdown("**Slide** from this input towards another")
    st.caption(f"Moving Z should change only the {word}, and moving S only the {subject}.")
    latent = controls.choice("Move", "move", {"z": "Z", "s": "S"})
    unlike = gallery.y != gallery.y[index]
    if gallery.context is not None and (unlike & (gallery.context != gallery.context[index])).any():
        unlike &= gallery.context != gallery.context[index]
    usual = int(unlike.nonzero()[index % int(unlike.sum())]) if unlike.any() else 0
    target = controls.number("Towards test image", "towards", 0, len(gallery) - 1, usual, st.number_input, width=170)
    positions = torch.tensor([controls.number("How far", "far", 0.0, 1.0, 0.5, step=0.05), *torch.linspace(0, 1, 7)])
    start, end = gallery[[index, target]].loaded().x
    decoded, probabilities = interventions.slide(decoder.model, start, end, latent, positions)
    found = swaps.shown(decoder.model, decoded)
    captions = ["From", f"Answer: {answers.verdict(probabilities[0], spec)}", "Towards"]
    pictures.strip([start, found.images[0], end], captions, 112, [False, True, False])
    pictures.strip(found.images[1:], found.contexts[1:], 48)
    return target


def difference(decoder: data.Side, donor: int) -> None:
    model, (x, other) = decoder.model, gallery[[index, donor]].loaded().x.split(1)
    swapped = model.swap(x, other, keep_detail=True)
    before, after = (answers.verdict(row, spec) for row in model.logits(torch.cat([x, swapped])).softmax(1))
    change = (swapped - x)[0, 0].numpy()
    text.section(
        "What the swap changed",
        f"This scan with the Z of test scan {donor}, less the scan itself. Orange is brighter and blue darker, by up "
        f"to {abs(change).max():.1%} of full brightness. A change that is smooth over the head is the {word}'s; one at "
        "the ventricles or temporal lobes means that Z holds anatomy.",
    )
    viewer.show([viewer.Layer(f"Answer before: {before}. After: {after}", swapped[0, 0].numpy(), change)])


sides = data.pair()
spec, source = sides[0].model.spec, sides[0].model.source
word, subject = source.context_word, source.subject_word
text.heading("Intervene", f"Change the {word} and nothing else. A model that has learned the {subject} will not care.")
gallery = data.test_set(sides[0].model)
index = picker.choose_image(gallery, spec)
in_pixels()
text.section("In the latents")
if generative := swaps.generative_side(sides):
    left, right = st.columns([6, 5], gap="large")
    with left:
        grid(generative)
    with right:
        towards = slide(generative)
    if source.can("anatomy"):
        difference(generative, towards)
