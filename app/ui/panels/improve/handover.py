"""The recommended model for other programs: its network, weights for another network, and answers for a folder."""

import io
import zipfile
from collections.abc import Sequence
from functools import partial

import streamlit as st

from lacim_core.analysis import comparison, predictions
from lacim_core.analysis.report import model_card
from lacim_core.analysis.survey import Survey
from lacim_core.errors import InputError
from lacim_core.models import export
from lacim_core.models.model import Model
from lacim_core.readers.folders import is_litter
from lacim_core.readers.images import decode_picture
from lacim_core.reports import weights
from lacim_core.system import progress
from lacim_core.system.spreadsheets import as_csv
from ui.panels.compare import verdict
from ui.shell import data, locations, trouble
from ui.shell.data import Side
from ui.widgets import controls, text


def show(sides: Sequence[Side]) -> None:
    found = verdict.of(*sides)
    if found and found.use is not None:
        chosen, why = sides[found.use], ", the recommended model"
    else:
        chosen = sides[int(comparison.ignores_a_rule(sides[1].model.result))]
        why = ", though neither model is clearly better" if found else ""
    st.markdown(f"These are for **{text.plain(chosen.short)}**{why}.")
    # Only a model that uses contexts was trained with the user's answers.
    answered = next((side for side in reversed(sides) if side.model.plan.anchor != "none"), sides[1])
    makers = {
        "The network (ONNX), with its card": ("model.zip", partial(_network, chosen.model, False)),
        "The same in 8 bits, for a phone": ("small-model.zip", partial(_network, chosen.model, True)),
        "Each picture's group and weight": ("weights.csv", partial(_weights, answered.model)),
    }
    with st.container(horizontal=True):
        pressed = [title for title in makers if st.button(title, icon=":material/construction:")]
    for title in pressed:
        with trouble.shown(), st.spinner("Making it…"), locations.progress_shown():
            st.session_state["handed over"] = chosen.name, makers[title][0], makers[title][1]()
    with st.form("answers", clear_on_submit=True, border=False):
        files = st.file_uploader("Answers for a whole folder", accept_multiple_files="directory")
        if st.form_submit_button("Answer them") and isinstance(files, list) and files:
            with locations.progress_shown():
                st.session_state["handed over"] = chosen.name, "answers.csv", _answers(chosen, files)
    if (made := st.session_state.get("handed over")) and made[0] == chosen.name:
        controls.download(f"Save {made[1]}", made[2], made[1], type="primary")


def _network(model: Model, small: bool) -> bytes:
    card, buffer = model_card(model), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("model.onnx", export.as_onnx(model, card, small))
        archive.writestr("MODEL_CARD.md", card)
    return buffer.getvalue()


def _weights(model: Model) -> bytes:
    """For the data as it is today, under the answers that the model was trained with."""
    survey = Survey.of(model.plan, data.built(model.plan), model.device)
    return as_csv(weights.table(survey, survey.outcome(model.plan.method_options)))


def _answers(side: Side, files: Sequence[io.BytesIO]) -> bytes:
    rows: list[dict[str, object]] = []
    kept = sorted((file for file in files if not is_litter(file.name.rpartition("/")[2])), key=lambda file: file.name)
    for file in progress.counted("Answering", kept, len(kept)):
        try:
            picture = decode_picture(file.getvalue(), file.name, side.model.spec.shape[-1])
            rows += map(dict, side.model.predict_prepared([side.model.prepare(picture, name=file.name)]))
        except InputError as error:
            rows.append({"file": file.name, "error": str(error)})
    return as_csv(predictions.as_rows({side.short: rows}))
