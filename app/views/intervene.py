"""Change the context, in the pixels or in Z."""

import streamlit as st
import torch

from lacim_core.analysis import interventions
from lacim_core.data.source import Swappable
from lacim_core.domains.brains.maps.backdrop import Backdrop
from ui.components import viewer
from ui.panels.brains import atlases
from ui.panels.compare import flips
from ui.panels.explore import answers, gallery, scene_swap, swaps
from ui.shell import contexts, data, selection
from ui.widgets import controls, pictures, text


def in_pixels() -> None:
    if source.can("scenes"):
        text.section("The same subject in other surroundings", "✓ is right and ✗ is wrong.")
        caveat = st.container()
        scene_swap.show(sides, chosen)
        if source.own_data and not contexts.can_be_cut_out(sides):
            caveat.info(
                "This context lies on the subject too, as a style or a colour cast does, so it cannot be cut out. "
                "These swaps change only the surroundings: see what the context itself does under **In the latents**."
            )
    elif isinstance(source, Swappable) and len((found := answers.variants(shown, chosen))[0]) > 1:
        words = f"The same input in each {word}, with the model's answer. ✓ is right and ✗ is wrong."
        text.section("In the pixels", words)
        answers.in_every_context(sides, *found, chosen.label, chosen.given.doubtful)
    else:
        return
    flips.show(sides)


def grid(decoder: data.Side, detail: bool) -> None:
    st.markdown(f"**Swap**, decoded by {text.plain(decoder.title)}")
    st.caption(
        f"S comes from the row and Z from the column. If they are well parted, each row keeps its {subject} and "
        f"each column its {word}. Under each picture is the model's answer to it."
    )
    small = pictures.is_tiny(spec.shape)
    others = [(index + step * (len(spec.contexts) + 1)) % len(test) for step in range(1, 4 if small else 3)]
    rows = torch.cat([chosen.x[None], test[others].loaded().x])
    swaps.grid(decoder, rows, swaps.donors(test, decoder.model, 6 if small else 4), detail, 66 if small else 92)
    if (taken := decoder.model.result["interventions"].get("swap_takes_context")) is not None:
        st.caption(f"Over the test set, {taken:.0%} of this model's swaps take the donor's {word}.")


def slide(decoder: data.Side, detail: bool) -> int:
    st.markdown("**Slide** from this input towards another")
    st.caption(f"Moving Z should change only the {word}, and moving S only the {subject}.")
    latent, model = controls.choice("Move", "move", {"z": "Z", "s": "S"}), decoder.model
    unlike = test.y != (int(model.logits(chosen.x[None]).argmax()) if chosen.label is None else chosen.label)
    if chosen.context is not None and (unlike & (test.context != chosen.context)).any():
        unlike &= test.context != chosen.context
    usual = int(unlike.nonzero()[index % int(unlike.sum())]) if unlike.any() else 0
    target = controls.number(
        f"Towards test {source.input_word}", "towards", 0, len(test) - 1, usual, st.number_input, width=170
    )
    positions = torch.tensor([controls.number("How far", "far", 0.0, 1.0, 0.5, step=0.05), *torch.linspace(0, 1, 5)])
    ends = torch.cat([chosen.x[None], test[[target]].loaded().x])
    decoded = interventions.slide(model, ends[0], ends[1], latent, positions, detail)[0]
    ((middle, said), *steps), (first, last) = swaps.captioned(model, decoded, ends)
    pictures.strip([ends[0], middle, ends[1]], [f"From\n{first}", said, f"Towards\n{last}"], 112, [False, True, False])
    pictures.strip([x for x, _ in steps], [words for _, words in steps], 66)
    return target


def difference(decoder: data.Side, donor: int) -> None:
    model, x, other = decoder.model, chosen.x[None], test[[donor]].loaded().x
    swapped = model.swap(x, other, keep_detail=True)
    before, after = answers.verdicts(model, torch.cat([x, swapped]))
    change = (swapped - x)[0, 0].numpy()
    if abs(change).max() < 1 / 255:  # The viewer would stretch it over its whole scale.
        text.section("What the swap changed", "Nothing that can be seen: this decoder draws the two scans' Z alike.")
        return
    text.section(
        "What the swap changed",
        f"This scan with the Z of test scan {donor}, less the scan itself. Orange is brighter and blue darker, by up "
        f"to {abs(change).max():.1%} of full brightness. A change that is smooth over the head is the {word}'s; one at "
        "the ventricles or temporal lobes means that Z holds anatomy.",
    )
    layer = viewer.Layer(f"Answer before: {before}. After: {after}", change)
    viewer.show(Backdrop.of_cube(swapped[0, 0].numpy()), [layer], atlases.current(), ("darker", "brighter"))


sides = data.pair()
spec, source = sides[0].model.spec, sides[0].model.source
word, subject = source.context_word, source.subject_word
text.heading("Intervene", f"Change the {word} and nothing else. A model that has learned the {subject} will not care.")
chosen = gallery.choose(shown := selection.Gallery.of(sides))
test, index = shown.everything, chosen.index or 0
in_pixels()
text.section("In the latents")
if (generative := swaps.generative_side(sides)) and generative.model.spec.features:
    swaps.as_z_moves(sides, generative, chosen)
elif generative:
    detail = swaps.keep_detail(generative.model)
    left, right = st.columns([3, 2], gap="large")
    with left:
        grid(generative, detail)
    with right:
        towards = slide(generative, detail)
    if source.can("anatomy"):
        difference(generative, towards)
