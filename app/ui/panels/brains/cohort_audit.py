"""The user's scans: what was recognised, what to predict, and how each scan fits the template."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import streamlit as st
from PIL import Image

from lacim_core.domains.brains.cohort import columns
from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.brains.cohort.options import AUTO
from lacim_core.domains.brains.mri import Mri
from lacim_core.domains.brains.registration.registration import Registered, register_file
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.system.cache import cache_for
from ui.panels.brains import registering
from ui.panels.data import audits, description, reading
from ui.shell import draft, state
from ui.widgets import forms, text

_HEADINGS = {"code": "Code", "subject": "Subject", "visit": "Visit", "date": "Scan date"}
_HEADINGS |= {"label": "Label", "from": "Label read from", "label_gap_days": "Days to that visit"}
_HEADINGS |= {"row": "Nearest visit", "gap_days": "Days to it", "environment": "Environment", "split": "Split"}
_HEADINGS |= {"left_out": "Why left out", "sex": "Sex", "quality": "Quality", "file": "File"}
# By the option that lets such scans in: what is in doubt, and the user's word on it.
_DOUBTS = {
    "doubtful_sides": ("their files leave left and right in doubt", "I have checked left and right: use them"),
    "doubtful_t1": ("nothing says that they are T1", "They are T1: use them"),
}
_THROUGH_HIPPOCAMPUS = 46  # on the fine grid, at about y = -20 mm


def show(plan: Plan) -> None:
    try:
        cohort = _cohort(plan)
    except InputError as error:
        reading.trouble(plan, error)
        reading.text_options(plan, "columns", "scans", "encoding")
        return
    state.kept("registered", plan.data, partial(registering.wait_for, plan))
    findings = st.container()
    with text.fold(f"How the files are read: {len(cohort.roles)} columns recognised"):
        about_tables = st.container()
        reading.columns(list(columns.ROLES), cohort.roles, cohort.headings, plan.source.options.columns)
        reading.text_options(plan, "scans", "encoding")
        reading.start_again()
    found = audits.found(plan)
    with about_tables:
        audits.tables(found)
    with findings:
        _findings(plan, cohort, found)
    registering.review(plan, found["scans"], partial(_registered, plan, cohort))

    def picture(index: int) -> Image.Image:
        coronal = _registered(plan, cohort, found["scans"][index]).values[::2, _THROUGH_HIPPOCAMPUS, ::2]
        return Image.fromarray(np.rot90(coronal))

    description.show(
        plan,
        found,
        [{"environment": ""} | scan | {"sex": scan["values"].get("sex")} for scan in found["scans"]],
        _HEADINGS,
        picture,
    )


def _findings(plan: Plan, cohort: Cohort, found: Mapping[str, Any]) -> None:
    label, classes = plan.recipe.options["label"], Counter(scan["label"] for scan in found["scans"] if scan["label"])
    counts = text.listed([f"{name} ({count:,})" for name, count in sorted(classes.items())][:6])
    text.answer("found").markdown(
        f"**{len(found['scans']):,} scans of {found['subjects']:,} subjects**, read as {found['layout']}. "
        + text.plain(f"The models will learn to tell {label}{': ' if counts else ''}{counts}.")
    )
    _waiting(plan, found["waiting"])
    audits.verdict(plan, found)
    audits.warnings(found)
    with text.fold("Settings: what to predict, and what to test on", "problem" in found):
        _question(plan, cohort, found["groups"])
    with text.fold("Counts"):
        audits.counts(found, "environment")
        if missing := ", ".join(f"{name} for {count}" for name, count in found["missing"].items() if count):
            st.caption(f"Scans that lack a value: {missing}. They are kept, with the training median in its place.")
    audits.skipped(found)


def _waiting(plan: Plan, counts: Mapping[str, int]) -> None:
    for name, (doubt, word) in _DOUBTS.items():
        if name in counts:
            st.warning(f"{counts[name]:,} scans are left out, since {doubt}. Check them under **Every scan**.")
        if name in counts or plan.recipe.options[name] == "keep":
            given = st.checkbox(word, kept := plan.recipe.options[name] == "keep", key=f"{name} {kept}")
            draft.apply({name: "keep" if given else "leave-out"})


def _cohort(plan: Plan) -> Cohort:
    def matched() -> Cohort:
        assert isinstance(plan.source, Mri) and plan.data is not None
        with st.spinner("Matching scans to visits…"):
            return plan.source.cohort(plan.data)

    key = plan.data, *(plan.recipe.options[name] for name in ("columns", "scans", "manifest", "encoding"))
    return state.kept("cohort", key, matched)


def _registered(plan: Plan, cohort: Cohort, scan: Mapping[str, Any]) -> Registered:
    assert plan.data is not None
    return register_file(
        next(own.path for own in cohort.scans if own.name == scan["file"]), cache_for(plan.data, "scans")
    )


def _question(plan: Plan, cohort: Cohort, groups: list[str]) -> None:
    """The label, the shift and the test set."""
    values, options, chosen = plan.recipe.options, draft.editable(), {}
    for cell, name in zip(st.columns(4), ("label", "shift", "environments", "context"), strict=True):
        first = {"shift": [AUTO], "environments": [""], "context": [AUTO, ""]}.get(name, [])
        choices = list(dict.fromkeys([*first, *cohort.usable(), values[name]]))
        chosen[name] = cell.selectbox(
            options[name].label,
            choices,
            choices.index(values[name]),
            lambda choice: choice or "none",
            key=f"question {name} {values[name]}",
            help=options[name].help,
        )
    added = ("effect",) if values["scanner_effect"] == "added" else ()
    left, rest = st.columns([1, 3])
    with left:
        chosen |= reading.held_out_choice(plan, groups)
    with rest:
        chosen |= forms.form(draft.editable(("label_cuts", "scanner_effect", "grid", "flagged", *added)), values, 3)
    if chosen["label"] == values["shift"] != values["label"]:  # One column cannot be both.
        chosen["shift"] = AUTO
    chosen |= {"test_environment": ""} if chosen["shift"] != values["shift"] else {}
    draft.apply(chosen | ({"label_cuts": ""} if chosen["label"] != values["label"] else {}))
