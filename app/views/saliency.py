"""Where each model looks."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from lacim_core.analysis.saliency import PATCHES
from lacim_core.domains.brains.brains import Brains
from ui.panels.brains import brain, worklist
from ui.panels.explore import gallery, maps
from ui.shell import data, selection
from ui.widgets import controls, text

TARGETS = {
    "prediction": "The prediction",
    "s": "The S unit most tied to the label",
    "z": "The Z unit most tied to the label",
}
ON_A_SHEET = 6


def of_pictures(shown: selection.Gallery, answer: DeltaGenerator) -> None:
    sides, source = shown.sides, shown.model.source
    chosen, place = gallery.choose(shown), st.container()
    with text.fold("Settings"), st.container(horizontal=True, gap="medium"):
        view = controls.segments("Show", "show", {"one": "This picture", "sheet": "A sheet"})
        how = maps.method_choice(sides)
        target = "prediction" if how == PATCHES or view == "sheet" else controls.choice("Explain", "target", TARGETS)
        search = (how, target, view) == ("occlusion", "prediction", "one") and controls.toggle(
            "Explain the search instead of the encoder",
            "search",
            help=f"{text.ENCODER_AND_SEARCH} Only occlusion can explain the search. It takes a few seconds.",
            disabled=not any(side.model.has_latents for side in sides),
        )
    with place:
        if view == "sheet":
            others = [row for row in gallery.matching(shown)[: ON_A_SHEET + 1].tolist() if row != chosen.index]
            maps.sheet(sides, [chosen, *(selection.of_row(shown, row) for row in others[: ON_A_SHEET - 1])], how)
        found = maps.side_by_side(sides, chosen, how, target, search) if view == "one" else ""
    caveat = f"Only a swap shows whether a model leans on the {source.context_word}."
    answer.markdown(f"{found or 'These maps show which parts of a picture each answer rests on.'} {caveat}")
    for side in sides:
        if seen := side.model.result.get("saliency"):
            st.caption(
                f"Over {seen['count']} test images, {seen['on_subject']:.0%} of {side.letter}'s plain gradient is on "
                f"the {source.subject_word}, which covers {seen['subject_area']:.0%}."
            )


def of_brain(shown: selection.Gallery, answer: DeltaGenerator) -> None:
    sides, source = shown.sides, shown.model.source
    views = {"one": "One scan", "mean": "Many scans"}
    if controls.segments("Show", "show", views, label_visibility="collapsed") == "mean":
        brain.group_means(sides, shown.everything, answer)
    else:
        chosen = gallery.choose(shown)
        assert isinstance(source, Brains) and chosen.index is not None
        how = brain.one_scan(sides, source.test_scan(shown.everything[[chosen.index]]), answer, chosen.label)
        worklist.show(shown, how)


sides = data.pair()
answer = text.title("Saliency")
(of_brain if sides[0].model.source.can("anatomy") else of_pictures)(selection.Gallery.of(sides), answer)
