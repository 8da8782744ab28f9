"""The list of the user's data, with ways to name and remove each."""

from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from lacim_core.workspace import bin, uploads
from ui.panels.data import deleting, moved
from ui.shell import identity, locations, state
from ui.widgets import text


def choose(dataset: str, notices: DeltaGenerator) -> Path | None:
    """None if there is none, or it is not where it was."""
    if upload := locations.chosen(dataset):
        own = {each.name: each.title for each in uploads.listed(identity.owner(), dataset)}
        with text.fold("Switch, rename or remove"), st.container(horizontal=True, vertical_alignment="bottom"):
            binding = state.bound("data", upload.name, str(hash(tuple(own.items()))), locations.select)
            st.selectbox("Data", list(own), format_func=own.__getitem__, **binding)
            key = f"name of {upload.name} {upload.title}"
            st.text_input(
                "Its name",
                upload.own_title,
                80,
                key,
                placeholder="give it a name",
                on_change=lambda: upload.remember(title=st.session_state[key].strip()),
                width=260,
            )
            deleting.button(
                "Remove",
                "Remove this data",
                upload.name,
                _what_goes(upload),
                lambda: bin.put_data(upload, identity.owner()),
            )
    with notices:
        deleting.show("data", locations.select)
        moved.show(dataset)
    return upload.data if upload and upload.data.exists() else None


def _what_goes(upload: uploads.Upload) -> str:
    words = f"This removes **{text.plain(upload.title)}** and your choices for it."
    if runs := len(bin.trained_on(upload.data)):
        effect = (
            "and can no longer show test inputs or resume" if upload.folder.is_dir() else "and go on reading the folder"
        )
        words += f" Runs that trained on it: {runs}. They keep their results and answers, {effect}."
    return words if upload.folder.is_dir() else f"{words} The folder itself is not touched."
