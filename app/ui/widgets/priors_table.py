"""Priors as an editable table, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from lacim_core.data.priors import MAX_ENVIRONMENTS, Priors, usual_context
from lacim_core.errors import InputError
from ui.widgets import text

SIZE, NOISE = "Images", "Label noise"
_SHARE = "Share of {}"


def to_table(priors: Priors, classes: Sequence[str], contexts: Sequence[str]) -> pd.DataFrame:
    names = [f"P({contexts[usual_context(y, len(contexts))]} | {name})" for y, name in enumerate(classes)]
    table = pd.DataFrame(priors.agreement, columns=names)
    if priors.first_class_share:
        table[_SHARE.format(classes[0])] = priors.first_class_share
    return table.assign(**{SIZE: pd.array([size or None for size in priors.size], "Int64"), NOISE: priors.label_noise})


def from_table(table: pd.DataFrame) -> dict[str, Any]:
    if table.empty:
        raise InputError("the table needs at least one environment")
    rates, shares = table.filter(regex=r"^P\("), table.filter(regex=f"^{_SHARE.format('')}")
    if rates.isna().any(axis=None):
        raise InputError("every environment needs a probability for each class")

    def shortest(values: list[Any]) -> list[Any]:
        return values[:1] if len(set(values)) == 1 else values

    return {
        "agreement": [shortest(row) for row in rates.astype(float).to_numpy().tolist()],
        "size": shortest([0 if pd.isna(size) else int(size) for size in table[SIZE]]),
        "label_noise": shortest([0.0 if pd.isna(noise) else float(noise) for noise in table[NOISE]]),
    } | ({"cat_share": shortest(shares.iloc[:, 0].fillna(0.5).tolist())} if shares.size else {})


def editor(current: pd.DataFrame, save: Callable[[dict[str, Any]], None]) -> None:
    """The widget holds edits against the table that it was first given, so that one is kept until `current` changes
    by other means."""
    kept, shown = st.session_state, st.session_state.get("table shows")
    if kept.get("table key") not in kept or not (kept.pop("table edited", False) or current.equals(shown)):
        kept["table"], kept["table version"] = current, kept.get("table version", 0) + 1
        kept["table key"] = f"priors {kept['table version']}"
    kept["table shows"] = current
    number = st.column_config.NumberColumn
    columns = {name: number(min_value=0.0, max_value=1.0, step=0.001, default=0.9, required=True) for name in current}
    columns[SIZE] = number(min_value=0, step=1, help="Leave it empty for an equal share of the images that are left.")
    columns[NOISE] = number(min_value=0.0, max_value=0.5, step=0.01, default=0.0, help="The share of wrong labels.")
    table = st.data_editor(
        kept["table"], key=kept["table key"], num_rows="dynamic", column_config=columns, placeholder="equal share"
    )
    try:
        if (values := from_table(table)) != from_table(current) and values != kept.get("table saved"):
            save(values)
            kept["table edited"], kept["table saved"] = True, values
            st.rerun()
    except InputError as error:
        st.error(text.plain(f"Not applied: {error}"))
        return
    kept.pop("table saved", None)
    with st.container(horizontal=True):
        longer, full = from_table(pd.concat([table, table.tail(1)])), len(table) >= MAX_ENVIRONMENTS
        st.button("Add an environment", icon=":material/add:", on_click=save, args=(longer,), disabled=full)
        st.button(
            "Remove the last",
            icon=":material/remove:",
            on_click=lambda: save(from_table(table[:-1])),
            disabled=len(table) < 2,
        )
