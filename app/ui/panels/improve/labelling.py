"""Label the pool's pictures, the most useful first, and look again at doubtful labels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from lacim_core.analysis.advice import Advice
from lacim_core.errors import InputError
from lacim_core.readers.images import read_picture
from lacim_core.teaching import classroom
from lacim_core.workspace import uploads
from lacim_core.workspace.labelling import LEFT_OUT, Labelling
from ui.shell import surveys
from ui.widgets import pictures, text

_SIDE, _NEXT, _KEYED = 280, 6, 9
_DOUBTFUL = 0.1  # A picture that looks less like another class than this is rare or hard, and not mislabelled.


def pool(advice: Advice, labelling: Labelling) -> None:
    paths = labelling.pool()
    with text.fold("Add more unlabelled pictures") if paths else st.container():
        _intake(labelling)
    if not paths:
        return
    ranked, skipped = surveys.kept(advice.survey, (advice.outcome, *paths), partial(advice.pool, paths))
    if skipped:
        st.caption(
            text.plain(f"Pictures that cannot be read: {len(skipped):,}, such as {Path(next(iter(skipped))).name}.")
        )
    done = labelling.labels
    if not (waiting := [own for own in ranked if own["file"] not in done]):
        st.success("Every picture of the pool has been looked at.")
        return
    first = "most likely to break the shortcut" if advice.outcome.groups else "of which the model is least sure"
    st.caption(f"{len(waiting):,} pictures are waiting. Those {first} come first. Click a class, or press its number.")
    left, right = st.columns([1, 2], gap="large")
    with left:
        pictures.strip([_shown(waiting[0]["file"])], [Path(waiting[0]["file"]).name], _SIDE)
    with right:
        _choices(labelling, waiting[0]["file"], advice.survey.pixels.spec.classes, "Skip it")
        following = waiting[1 : 1 + _NEXT]
        pictures.strip([_shown(own["file"]) for own in following], ["next"] * len(following), 72)


def check(advice: Advice, labelling: Labelling) -> None:
    inventory, done = advice.survey.pixels.inventory, labelling.labels
    assert inventory is not None
    found = surveys.kept(advice.survey, (advice.outcome, "check"), advice.check)
    if not (waiting := [own for own in found if own["likeness"] > _DOUBTFUL and own["file"] not in done]):
        st.success("No label is in doubt. A rare picture does not count as a wrong one.")
        return
    own = waiting[0]
    st.caption(f"Pictures that look like typical members of another class: {len(waiting):,}. The surest come first.")
    left, right = st.columns([1, 2], gap="large")
    with left:
        pictures.strip([_shown(inventory.paths[inventory.by_code[own["code"]]])], [own["file"]], _SIDE)
    with right:
        st.markdown(
            f"It is labelled **{text.plain(own['label'])}**, but looks like **{text.plain(own['suggested'])}**."
        )
        _choices(labelling, own["file"], advice.survey.pixels.spec.classes, "Exclude it", own["label"])


def _choices(labelling: Labelling, name: str, classes: Sequence[str], leaving: str, present: str = "") -> None:
    """The keys hold the picture's name, so that a second click cannot fall on the next picture."""
    with st.container(horizontal=True):
        for number, label in enumerate(classes[:_KEYED], 1):
            title = f"Keep {text.plain(label)}" if label == present else text.plain(label)
            st.button(
                title, f"label {number} {name}", shortcut=str(number), on_click=labelling.give, args=(name, label)
            )
        st.button(leaving, f"label 0 {name}", shortcut="0", on_click=labelling.give, args=(name, LEFT_OUT))
    if others := classes[_KEYED:]:
        key = f"other label {name}"
        st.selectbox(
            "Another class", others, None, key=key, on_change=lambda: labelling.give(name, st.session_state[key])
        )


def _shown(path: str | Path) -> Any:
    image = read_picture(path, 2 * _SIDE).image.copy()
    image.thumbnail((2 * _SIDE, 2 * _SIDE))
    return image


def _intake(labelling: Labelling) -> None:
    with st.form("pool", clear_on_submit=True, border=False):
        label = f"Pictures that have no label yet, up to {uploads.MAX_FILES:,}"
        files = st.file_uploader(label, accept_multiple_files=True)
        typed = "" if classroom.is_on() else st.text_input("Or the full path of a folder of them")
        if not st.form_submit_button("Rank them"):
            return
    try:
        if not (files or typed) or len(files) > uploads.MAX_FILES:
            raise InputError(f"choose 1 to {uploads.MAX_FILES:,} pictures, or give a folder")
        labelling.add_files((file.name, file) for file in files)
        if typed:
            labelling.add_folder(uploads.typed_path(typed))
    except InputError as error:
        st.error(text.sentence(str(error)))
        return
    st.rerun()
