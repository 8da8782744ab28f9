"""What the audits of pictures and of scans share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from lacim_core.models.plan import Plan
from ui.shell import data, locations, pages
from ui.widgets import text


def found(plan: Plan, audit: Callable[[Any, Path], dict[str, Any]]) -> dict[str, Any]:
    """The audit, kept until the data or its options change."""
    assert plan.data is not None
    if st.session_state.get("audit", [None])[0] != plan.recipe:
        with locations.progress_shown():
            st.session_state["audit"] = plan.recipe, audit(plan.source, plan.data)
    return st.session_state["audit"][1]


def verdict(plan: Plan, audit: Mapping[str, Any]) -> None:
    if "problem" in audit:
        st.error(text.plain(f"It cannot be trained on yet: {audit['problem'].removeprefix(f'{plan.data}: ')}"))
    else:
        names = dict.fromkeys(
            name for name in ("train", "validation", "test", *audit["splits"]) if name in audit["splits"]
        )
        splits = ", ".join(f"{audit['splits'][name]:,} {name}" for name in names)
        notes = (note for note in audit["notes"] if not note.startswith("The table "))
        st.success(text.plain(f"Ready: {splits}. {' '.join(notes)}"))
    for warning in audit["warnings"]:
        st.warning(text.plain(warning), icon=":material/warning:")
    with st.container(horizontal=True):
        if st.button("Look for shortcuts", type="primary", icon=":material/rule:", disabled="problem" in audit):
            st.switch_page(pages.path("shortcuts"))
        if st.button("Train on these", icon=":material/arrow_forward:", disabled="problem" in audit):
            st.switch_page(pages.path("train"))
        if st.button("Read the files again", icon=":material/refresh:") and plan.data:
            for kept in ("audit", "cohort", "levels", "library"):
                st.session_state.pop(kept, None)
            data.forget(plan.data)
            st.rerun()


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
