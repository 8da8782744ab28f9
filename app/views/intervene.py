"""Change the context, in the pixels or in Z."""

from collections.abc import Sequence

import streamlit as st
import torch
from streamlit.delta_generator import DeltaGenerator

from lacim_core.analysis import interventions
from lacim_core.data.samples import Samples
from lacim_core.data.source import Swappable
from ui.panels.brains import scanner_swap
from ui.panels.compare import flips
from ui.panels.explore import answers, gallery, scene_swap, swaps
from ui.shell import data, pages
from ui.shell.data import Side
from ui.shell.selection import Gallery, Selected
from ui.widgets import controls, pictures, text


def flip_rates(sides: Sequence[Side]) -> str:
    """The answer in a sentence, where the whole test set was swapped."""
    source = sides[0].model.source
    word = source.context_word
    rates = [side.model.result["interventions"].get("flip_rate") for side in sides]
    if None in rates or source.own_data:
        return f"If another {word} alone changes a model's answer, that model leans on the {word}."
    shares = [f"**{rate:.0%}** of {text.plain(side.short)}'s" for side, rate in zip(sides, rates, strict=True)]
    return (
        f"Changing the {word}, and nothing else, changes {shares[0]} answers and {shares[1]}. A model that ignores "
        f"the {word} changes none."
    )


def in_pixels(shown: Gallery, chosen: Selected, answer: DeltaGenerator) -> None:
    sides, source = shown.sides, shown.model.source
    if source.can("anatomy"):
        scanner_swap.show(sides, shown, chosen, answer)
        flips.show(sides)
        return
    answer.markdown(flip_rates(sides))
    if source.can("scenes"):
        scene_swap.show(sides, chosen)
        if source.own_data:
            st.caption("These swaps change only the background. A context on the subject itself stays as it is.")
    elif isinstance(source, Swappable) and len((found := answers.variants(shown, chosen))[0]) > 1:
        answers.in_every_context(sides, *found, chosen.label, chosen.given.doubtful)
    if source.own_data:
        flips.show(sides)
    if pages.named("your_image") in pages.serving(source.name):
        pages.link("your_image", "Try it on a picture of your own")


def grid(decoder: Side, test: Samples, chosen: Selected, detail: bool) -> None:
    spec, source = decoder.model.spec, decoder.model.source
    st.markdown(f"**Swap**, decoded by {text.plain(decoder.title)}")
    st.caption(
        f"S comes from the row and Z from the column. If they are well parted, each row keeps its "
        f"{source.subject_word} and each column its {source.context_word}. Under each picture is the model's "
        "answer to it."
    )
    small, index = pictures.is_tiny(spec.shape), chosen.index or 0
    others = [(index + step * (len(spec.contexts) + 1)) % len(test) for step in range(1, 4 if small else 3)]
    rows = torch.cat([chosen.x[None], test[others].loaded().x])
    swaps.grid(decoder, rows, swaps.donors(test, decoder.model, 6 if small else 4), detail, 66 if small else 92)
    if (taken := decoder.model.result["interventions"].get("swap_takes_context")) is not None:
        st.caption(f"Over the test set, {taken:.0%} of this model's swaps take the donor's {source.context_word}.")


def slide(decoder: Side, test: Samples, chosen: Selected, detail: bool) -> None:
    model, source = decoder.model, decoder.model.source
    st.markdown("**Slide** from this input towards another")
    st.caption(f"Moving Z should change only the {source.context_word}, and moving S only the {source.subject_word}.")
    latent = controls.choice("Move", "move", {"z": "Z", "s": "S"})
    unlike = test.y != (int(model.logits(chosen.x[None]).argmax()) if chosen.label is None else chosen.label)
    if chosen.context is not None and (unlike & (test.context != chosen.context)).any():
        unlike &= test.context != chosen.context
    usual = int(unlike.nonzero()[(chosen.index or 0) % int(unlike.sum())]) if unlike.any() else 0
    target = controls.number(
        f"Towards test {source.input_word}", "towards", 0, len(test) - 1, usual, st.number_input, width=170
    )
    positions = torch.tensor([controls.number("How far", "far", 0.0, 1.0, 0.5, step=0.05), *torch.linspace(0, 1, 5)])
    ends = torch.cat([chosen.x[None], test[[target]].loaded().x])
    decoded = interventions.slide(model, ends[0], ends[1], latent, positions, detail)[0]
    ((middle, said), *steps), (first, last) = swaps.captioned(model, decoded, ends)
    pictures.strip([ends[0], middle, ends[1]], [f"From\n{first}", said, f"Towards\n{last}"], 112, [False, True, False])
    pictures.strip([x for x, _ in steps], [words for _, words in steps], 66)


def in_latents(generative: Side, shown: Gallery, chosen: Selected) -> None:
    source = shown.model.source
    word, subject = source.context_word, source.subject_word
    st.caption(f"LaCIM splits each {source.input_word} into **S**, for its {subject}, and **Z**, for its {word}.")
    if generative.model.spec.features:
        swaps.as_z_moves(shown.sides, generative, chosen)
        return
    detail = swaps.keep_detail(generative.model)
    left, right = st.columns([3, 2], gap="large")
    with left:
        grid(generative, shown.everything, chosen, detail)
    with right:
        slide(generative, shown.everything, chosen, detail)


sides = data.pair()
source = sides[0].model.source
answer = text.title("Swaps")
chosen = gallery.choose(shown := Gallery.of(sides))
in_pixels(shown, chosen, answer)
title = "LaCIM's own swaps"
if not source.own_data:
    text.section(title)
with text.fold(title) if source.own_data else st.container():
    if generative := swaps.generative_side(sides):
        in_latents(generative, shown, chosen)
