"""What the audits of pictures and of scans share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from lacim_core.data.confounds import MEANING
from lacim_core.data.source import OwnData
from lacim_core.models.plan import Plan
from ui.shell import advice, data, locations, pages, state
from ui.widgets import forms, text

_SPLITS = {"train": "for training", "validation": "for checks on the way", "test": "for the test"}


def found(plan: Plan) -> dict[str, Any]:
    """The audit, kept until the data or its options change."""

    def inspected() -> dict[str, Any]:
        assert isinstance(plan.source, OwnData) and plan.data is not None
        with locations.progress_shown():
            return plan.source.inspect(plan.data)[0]

    return state.kept("audit", plan.recipe, inspected)


def verdict(plan: Plan, audit: Mapping[str, Any]) -> None:
    """Whether it can be trained on, and the way on."""
    if "problem" in audit:
        advice.show(f"It cannot be trained on yet: {audit['problem'].removeprefix(f'{plan.data}: ')}")
    else:
        names = [name for name in dict.fromkeys([*_SPLITS, *audit["splits"]]) if name in audit["splits"]]
        splits = ", ".join(f"{audit['splits'][name]:,} {_SPLITS.get(name, name)}" for name in names)
        notes = (note for note in audit["notes"] if not note.startswith("The table "))
        st.success(text.plain(advice.in_words(f"Ready: {splits}. {' '.join(notes)}")))
    with st.container(horizontal=True):
        looking = st.button("Look for shortcuts", type="primary", icon=":material/rule:", disabled="problem" in audit)
        training = st.button("Train on these", type="tertiary", disabled="problem" in audit)
        if st.button("Read the files again", type="tertiary", icon=":material/refresh:") and plan.data:
            state.forget("audit", "cohort", "registered", "levels", "library")
            data.forget(plan.data)
            st.rerun()
    if (looking or training) and forms.all_valid():
        st.switch_page(pages.path("shortcuts" if looking else "train"))


def warnings(audit: Mapping[str, Any]) -> None:
    tied = [entry["words"] for entry in audit["confounds"]]
    for warning in audit["warnings"]:
        if warning not in tied:
            advice.show(warning, st.info)
    if tied:
        listed = "".join(f"\n- {text.plain(words.removesuffix(MEANING))}" for words in tied)
        st.warning(
            "If any of these is not part of what you classify, a model could take it as a shortcut: add examples that "
            f"break it, if you can.\n{listed}"
        )


def counts(audit: Mapping[str, Any], by: str) -> None:
    """Classes across, and environments or contexts down."""
    cells = pd.DataFrame(audit["cells"])
    if by in cells:
        table = cells.replace({by: {"": "all"}}).pivot_table("count", by, "label", "sum", fill_value=0)
        st.dataframe(table.rename_axis(by.capitalize()), width="content")


def tables(audit: Mapping[str, Any]) -> None:
    used = (f"{t['file']} ({t['rows']:,} rows, {t['encoding'] or 'a workbook'})" for t in audit["tables"][:8])
    if words := ", ".join(used):
        st.caption(text.plain(f"Tables read: {words}{'…' if len(audit['tables']) > 8 else '.'}"))
    for entry in audit["ignored_tables"][:8]:
        st.caption(text.plain(f"Table ignored: {entry['file']}, since {entry['error']}."))


def skipped(audit: Mapping[str, Any]) -> None:
    if rows := audit["skipped"]:
        with st.expander(f"Skipped: {len(rows):,}", expanded=len(rows) < 6, icon=":material/warning:"):
            st.dataframe([{"File": row["file"], "Why": row["error"]} for row in rows[:5000]])
