"""Where each model looks."""

import streamlit as st

from lacim_core.domains.brains.brains import Brains
from ui.panels import answers, brain
from ui.shell import data
from ui.widgets import controls, picker, text

TARGETS = {
    "prediction": "The prediction",
    "s": "The S unit most tied to the label",
    "z": "The Z unit most tied to the label",
}


def of_picture() -> None:
    row = gallery[[picker.choose_image(gallery, spec)]].loaded()
    how = answers.explainer_choice(sides)
    target = controls.choice("Explain", "target", TARGETS)
    search = (how, target) == ("occlusion", "prediction") and controls.toggle(
        "Explain the search instead of the encoder",
        "search",
        help="The search has no gradient back to the pixels, so only occlusion can explain it. It takes a few seconds.",
        disabled=not any(side.model.has_latents for side in sides),
    )
    answers.saliency_maps(sides, row.x[0], how, target, search, None if row.mask is None else row.mask[0])
    for column, side in zip(st.columns(2), sides, strict=True):
        if seen := side.model.result.get("saliency"):
            column.caption(
                f"Over {seen['count']} test images, {seen['on_subject']:.0%} of {side.letter}'s plain gradient is on "
                f"the {source.subject_word}, which covers {seen['subject_area']:.0%}."
            )


def of_brain() -> None:
    if (
        controls.segments("Show", "show", {"one": "One scan", "mean": "Group means"}, label_visibility="collapsed")
        == "mean"
    ):
        brain.group_means(sides, gallery)
    else:
        assert isinstance(source, Brains)
        row = gallery[[picker.choose_image(gallery, spec)]]
        brain.one_scan(sides, source.test_scan(row), int(row.y[0]))


sides = data.pair()
source, spec = sides[0].model.source, sides[0].model.spec
text.heading(
    "Saliency",
    f"Which {'pixels' if source.kind == 'images' else 'voxels'} does an answer rest on? A map shows where, not why: if "
    f"{source.context_word} and {source.subject_word} share a place, only an intervention tells them apart.",
)
gallery = data.test_set(sides[0].model)
(of_brain if source.can("anatomy") else of_picture)()
