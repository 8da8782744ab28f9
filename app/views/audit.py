"""Audit a classifier that was trained elsewhere, on the user's pictures."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

import lacim_core as lacim
from lacim_core.analysis.report import in_words
from lacim_core.audit.report import Report
from lacim_core.errors import InputError, MissingData
from lacim_core.jobs import worker
from lacim_core.models.plan import Plan
from lacim_core.readers import archives, tables
from lacim_core.teaching import classroom
from lacim_core.training.run import Run, State
from ui.panels.train import progress
from ui.shell import data, draft, identity, locations
from ui.widgets import controls, text

FORMS = {"table": "A table of predictions", "onnx": "An ONNX file", "ours": "One of your models"}


def listed(typed: str, kind: type = str) -> list[Any] | None:
    try:
        return [kind(part.strip()) for part in typed.split(",")] if typed.strip() else None
    except ValueError as error:
        raise InputError(f"{typed[:60]!r} is not one number, or three with commas between them") from error


def ask(form: str) -> Report | None:
    """The form, and the audit if it was just sent."""
    file = None
    given: dict[str, Any] = {}
    with st.form(f"audit {form}", border=False):
        if form == "ours":
            choices = data.choices(plan.recipe.dataset)[0]
            name = st.selectbox(
                "Model",
                list(choices),
                format_func=data.labels({name: own.plan for name, own in choices.items()}).__getitem__,
            )
        elif form == "table":
            file = st.file_uploader("A table with the columns `path` and `prediction`", list(tables.SUFFIXES))
            given["classes"] = st.text_input("Classes, if its predictions are numbers", placeholder="cat, dog")
        else:
            file = st.file_uploader("A network from a batch of pictures to a score for each class", ["onnx"])
            with st.container(horizontal=True):
                given["classes"] = st.text_input("Classes, in the order of its outputs", placeholder="cat, dog")
                given["size"] = st.number_input("Size, if it takes any", 8, 1024, None, width=170)
                given["mean"] = st.text_input("Mean of pixels in 0-1", placeholder="0.485, 0.456, 0.406")
                given["std"] = st.text_input("Standard deviation", placeholder="0.229, 0.224, 0.225")
            st.caption("A file that this app exported needs none of these.")
        if not st.form_submit_button("Audit it", type="primary", icon=":material/fact_check:"):
            return None
    given |= {key: listed(given[key], str if key == "classes" else float) for key in given.keys() - {"size"}}
    assert plan.data is not None
    how = {
        name: plan.recipe.options[name] for name in ("layout", "columns", "table", "manifest", "encoding", "exclude")
    }
    with locations.progress_shown(), TemporaryDirectory() as folder:
        if form == "ours" and name:
            return lacim.audit(data.folder_of(name), plan.data, **how)
        if file is None:
            raise InputError(
                "train a model first" if form == "ours" else "choose a file first, and wait for it to arrive"
            )
        (path := archives.inside(Path(folder), Path(file.name).name)).write_bytes(file.getvalue())
        try:
            return lacim.audit(path, plan.data, **how, **given)
        except InputError as error:
            raise InputError(str(error).replace(str(path), path.name)) from error


def next_step(report: Report, step: Plan, run: Run | None, was_active: bool) -> None:
    worker.wake()
    if run is None:
        if st.button("Train LaCIM on these pictures", type="primary", icon=":material/play_arrow:"):
            progress.start([step.recipe])
            st.rerun()
    elif run.state.active != was_active:
        st.rerun()
    elif run.state is not State.FINISHED:
        progress.show(run)
    else:
        scores = report.beside(model := data.model(run.name))
        titles = {"audited": report.found["classifier"], "trained": model.plan.title}
        for column, (key, score) in zip(st.columns(2, border=True), scores.items(), strict=True):
            column.metric(text.plain(titles[key]), f"{score['accuracy']:.1%}")
            column.caption(f"Balanced accuracy: {in_words(score)}")
        st.caption(
            f"Both on the same {scores['trained']['count']:,} pictures, which LaCIM did not train on. The audited "
            "classifier may have."
        )
        progress.show(run)


plan = draft.plan()
text.heading(
    "Audit", "Bring a classifier that you already have, and see where it fails on your pictures and what it leans on."
)
if plan.data is None:
    raise MissingData("an audit needs your labelled pictures")
forms = {key: title for key, title in FORMS.items() if key != "onnx" or not classroom.is_on()}
try:
    if new := ask(controls.segments("Classifier", "form", forms, label_visibility="collapsed")):
        st.session_state["audited"] = plan.data, new
except InputError as error:
    st.session_state.pop("audited", None)
    st.error(text.plain(str(error)))
audited, report = st.session_state.get("audited", (None, None))
if audited == plan.data:
    text.section(f"Audit of {text.plain(report.found['classifier'])}")
    st.download_button(
        "Download the report", report.html, "audit.html", "text/html", icon=":material/download:", on_click="ignore"
    )
    st.html(report.sections())
    text.section("The next step", "LaCIM-d with the learned confounder trains on the same pictures, for a comparison.")
    step = Plan.of(replace(plan.recipe, method="lacim-d", options=draft.options() | {"anchor": "learned"}))
    run = identity.run_of(step.recipe)
    active = run is not None and run.state.active
    st.fragment(next_step, run_every=progress.poll_seconds() if active else None)(report, step, run, active)
