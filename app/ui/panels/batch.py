"""Several uploaded pictures at once, with their answers as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from lacim_core.analysis import predictions
from lacim_core.errors import InputError
from lacim_core.readers.folders import is_litter
from lacim_core.readers.images import MAX_BYTES, MAX_PIXELS, decode_picture
from lacim_core.system import progress, spreadsheets
from ui.shell import locations
from ui.shell.data import Side

MOST_FILES = 500


def uploads(what: str) -> list[UploadedFile]:
    limits = f"{what}: up to {MOST_FILES} files, each of at most {MAX_PIXELS // 10**6} megapixels"
    files = st.file_uploader(limits, accept_multiple_files=True, max_upload_size=MAX_BYTES // 10**6)
    if len(files) > MOST_FILES:
        raise InputError(
            f"that is {len(files):,} files and the limit is {MOST_FILES}: remove some, or use `lacim predict`"
        )
    return [file for file in files if not is_litter(file.name)]


def choose(files: list[UploadedFile], sides: Sequence[Side]) -> UploadedFile | None:
    """With several files, show every answer and let the user pick one to look at."""
    if len(files) < 2:
        return next(iter(files), None)
    answers, known = {}, st.session_state.setdefault("batch answers", {})
    with locations.progress_shown():
        for file in progress.counted("Answering", files, len(files)):
            key = file.file_id, *(side.name for side in sides)
            answers[key] = known.get(key) or _answers(file, sides)
    st.session_state["batch answers"] = answers
    rows = predictions.as_rows(
        {side.title: [pair[index] for pair in answers.values()] for index, side in enumerate(sides)}
    )
    st.dataframe(
        pd.DataFrame(rows[1:], columns=rows[0]),
        hide_index=True,
        placeholder="",
        height=min(38 + 35 * (len(rows) - 1), 290),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        readable = [index for index, pair in enumerate(answers.values()) if "error" not in pair[0]]
        index = st.selectbox("Look at", readable, format_func=lambda index: files[index].name, width=320)
        st.download_button(
            "CSV", lambda: spreadsheets.as_csv(rows), "answers.csv", icon=":material/download:", on_click="ignore"
        )
        st.download_button(
            "Excel", lambda: spreadsheets.as_xlsx(rows), "answers.xlsx", icon=":material/download:", on_click="ignore"
        )
    return None if index is None else files[index]


def _answers(file: UploadedFile, sides: Sequence[Side]) -> list[Mapping[str, Any]]:
    try:
        prepared = sides[0].model.prepare(decode_picture(file.getvalue(), file.name))
    except InputError as error:
        return [{"file": file.name, "error": str(error)}] * len(sides)
    return [side.model.predict_prepared([prepared])[0] for side in sides]
