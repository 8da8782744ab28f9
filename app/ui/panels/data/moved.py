"""Point again at data that was moved, for its runs too."""

import contextlib
from pathlib import Path

import streamlit as st

from lacim_core.errors import InputError
from lacim_core.teaching import classroom
from lacim_core.workspace import uploads
from ui.shell import identity
from ui.widgets import text


def show(dataset: str) -> None:
    if classroom.is_on():
        return
    places = [upload.data for upload in uploads.listed(identity.owner(), dataset)]
    for run in identity.runs():
        with contextlib.suppress(InputError):
            places += [Path(recipe.data)] if (recipe := run.recipe).dataset == dataset and recipe.data else []
    for index, place in enumerate(p for p in dict.fromkeys(places) if not p.exists() and uploads.owner_of(p) is None):
        with st.form(f"moved {index}"):
            st.markdown(
                f"**{text.plain(str(place))}** is not there. If it was moved, your choices and runs can follow it."
            )
            with st.container(horizontal=True, vertical_alignment="bottom"):
                typed = st.text_input("Where it is now")
                sent = st.form_submit_button("Point at it")
            if sent:
                try:
                    uploads.follow(identity.owner(), dataset, place, typed, identity.runs())
                except InputError as error:
                    st.error(text.plain(str(error)))
                else:
                    st.rerun()
