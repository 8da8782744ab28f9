"""Audit a classifier that was trained elsewhere, on the user's pictures."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

import lacim_core as lacim
from lacim_core.analysis.metrics import with_interval
from lacim_core.auditing import predictions
from lacim_core.auditing.report import Report
from lacim_core.domains.photos.images import READING
from lacim_core.errors import Ambiguous, InputError, MissingData
from lacim_core.models import naming
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.readers import archives
from lacim_core.readers.layouts import list_pictures
from lacim_core.shortcuts.origins import BEST
from lacim_core.teaching import classroom
from lacim_core.training.run import Run
from ui.panels.shortcuts import tagging
from ui.panels.train import progress
from ui.shell import advice, data, decisions, draft, identity, locations
from ui.widgets import controls, text

FORMS = {"table": "A table of predictions", "onnx": "An ONNX file", "ours": "One of your models"}
SCORED = {"auto": "The test split, if there is one", "validation": "The validation split", "all": "Every picture"}


def reading(plan: Plan) -> dict[str, Any]:
    """The options that decide which pictures there are, and their labels."""
    return {name: plan.recipe.options[name] for name in (*READING, "exclude", "corrections")}


def fingerprint(plan: Plan) -> int:
    """It changes with anything that an audit's figures depend on: the files, their labels, and which are excluded."""
    assert plan.data is not None
    try:
        items = list_pictures(plan.data, **{name: plan.recipe.options[name] for name in READING}).files
        about = tuple((item, item.path.stat().st_mtime_ns) for item in items)
    except (InputError, OSError):
        about = ()
    return hash((plan.data, repr(reading(plan)), repr(about)))


def listed(typed: str, kind: type = str) -> list[Any] | None:
    try:
        return [kind(part.strip()) for part in typed.split(",")] if typed.strip() else None
    except ValueError as error:
        raise InputError(f"{typed[:60]!r} is not one number, or three with commas between them") from error


def ask(plan: Plan, form: str) -> Report | None:
    """The form, and the audit if it was just sent."""
    files: list[Any] = []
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
            words = "A table with the column `path`, and `prediction` or a probability for each class"
            files = [file] if (file := st.file_uploader(words, list(predictions.SUFFIXES))) else []
            given["classes"] = st.text_input("Classes, if its predictions are numbers", placeholder="cat, dog")
        else:
            words = "A network from pictures to scores: its `.onnx` file, and the file of its weights if it has one"
            files = st.file_uploader(words, accept_multiple_files=True)
            with st.container(horizontal=True):
                given["classes"] = st.text_input("Classes, in the order of its outputs", placeholder="cat, dog")
                given["size"] = st.number_input("Size, if it takes any", value=None, step=1, width=170)
                given["mean"] = st.text_input("Mean of pixels in 0-1", placeholder="0.485, 0.456, 0.406")
                given["std"] = st.text_input("Standard deviation", placeholder="0.229, 0.224, 0.225")
            given["bgr"] = st.checkbox("It takes blue, green and red in that order, as OpenCV reads them")
            st.caption("A file that this app exported needs none of these.")
        if form != "ours":
            given["split"] = st.selectbox("Pictures to score", list(SCORED), format_func=SCORED.__getitem__, width=300)
        if not st.form_submit_button("Audit it", type="primary", icon=":material/fact_check:"):
            return None
    given |= {
        key: listed(given[key], str if key == "classes" else float) for key in given.keys() & {"classes", "mean", "std"}
    }
    if given.get("size") is not None and not 8 <= given["size"] <= 1024:
        raise InputError(f"Size is {given['size']:,}, and must be from 8 to 1,024")
    assert plan.data is not None
    how: dict[str, Any] = reading(plan) | decisions.options(decisions.plan())
    with locations.progress_shown(), TemporaryDirectory() as folder:
        if form == "ours" and name:
            return lacim.audit(lacim.load(data.folder_of(name), "auto"), plan.data, **how)
        if not files:
            raise InputError(
                "train a model first" if form == "ours" else "choose a file first, and wait for it to arrive"
            )
        paths = [archives.inside(Path(folder), Path(file.name).name) for file in files]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file.getvalue())
        if len(chosen := [path for path in paths if form == "table" or path.suffix.lower() == ".onnx"]) != 1:
            raise InputError("choose one file whose name ends in .onnx")
        try:
            return lacim.audit(chosen[0], plan.data, **how, **given)
        except InputError as error:
            words = error.question if isinstance(error, Ambiguous) else str(error)
            words += ". The Data page has the choices" if isinstance(error, Ambiguous) and folder not in words else ""
            raise InputError(words.replace(str(chosen[0]), chosen[0].name)) from error


def outcome(report: Report, run: Run) -> None:
    if run.finished:
        side_by_side(report, data.model(run.name))
    progress.show(run)


def side_by_side(report: Report, model: Model) -> None:
    try:
        scores = report.beside(model)
    except InputError as error:
        st.warning(text.sentence(str(error)))
        return
    titles = {"audited": report.found["classifier"], "trained": naming.title(model.plan)}
    for column, (key, score) in zip(st.columns(2, border=True), scores.items(), strict=True):
        column.metric(text.plain(titles[key]), f"{score['accuracy']:.1%}")
        column.caption(f"Balanced accuracy: {with_interval(score)}")
    st.caption(
        f"Both on the same {scores['trained']['count']:,} pictures, which LaCIM did not train on. The audited "
        "classifier may have."
    )


plan = draft.plan()
text.heading(
    "Audit", "Bring a classifier that you already have, and see where it fails on your pictures and what it leans on."
)
if plan.data is None:
    raise MissingData("an audit needs your labelled pictures")
locations.show_chosen(plan.recipe.dataset)
forms = {key: title for key, title in FORMS.items() if key != "onnx" or not classroom.is_on()}
try:
    if new := ask(plan, controls.segments("Classifier", "form", forms, label_visibility="collapsed")):
        st.session_state["audited"] = plan.data, fingerprint(plan), new
except InputError as error:
    st.session_state.pop("audited", None)
    st.error(text.plain(advice.in_words(str(error))))
audited, as_it_was, report = st.session_state.get("audited", (None, None, None))
if audited == plan.data and as_it_was != fingerprint(plan):
    st.info("The pictures or their labels have changed since the last audit. Audit it again.")
elif audited == plan.data:
    text.section(f"Audit of {text.plain(report.found['classifier'])}")
    controls.download("Download the report", report.html, "audit.html")
    st.html(report.sections())
    tagging.from_slices(report.found["slices"])
    text.section("The next step", "LaCIM trains on the same pictures, for a comparison.")
    step = Plan.of(
        decisions.applied(replace(plan.recipe, method="lacim-d", options=draft.options() | {"anchor": BEST}))
    )
    if run := identity.run_of(step.recipe):
        progress.watch([run], partial(outcome, report, run))
    elif st.button("Train LaCIM on these pictures", type="primary", icon=":material/play_arrow:"):
        progress.start([step.recipe])
        st.rerun()
