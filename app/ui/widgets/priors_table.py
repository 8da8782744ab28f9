"""Priors as an editable table, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from lacim_core.data.priors import MAX_ENVIRONMENTS, Priors, usual_context
from lacim_core.errors import InputError
from ui.widgets import text

NUMBER, SIZE, NOISE = "No.", "Images", "Wrong labels"
_SHARE = "Share of {}"
_MOST_NOISE = 50


def to_table(priors: Priors, classes: Sequence[str], contexts: Sequence[str]) -> pd.DataFrame:
    """In percent."""
    names = [f"{name} in {contexts[usual_context(y, len(contexts))]}" for y, name in enumerate(classes)]
    table = pd.DataFrame(priors.agreement, columns=names)
    if priors.first_class_share:
        table[_SHARE.format(classes[0])] = priors.first_class_share
    table = (100 * table.assign(**{NOISE: priors.label_noise})).round(8)
    table.insert(0, NUMBER, range(1, len(table) + 1))
    return table.assign(**{SIZE: pd.array([size or None for size in priors.size], "Int64")})


def from_table(table: pd.DataFrame) -> dict[str, Any]:
    """A value out of range is refused, and never bent into it."""
    if table.empty:
        raise InputError("the table needs at least one environment")
    percent = table.drop(columns=[NUMBER, SIZE]).astype(float)
    for name, column in percent.items():
        most = _MOST_NOISE if name == NOISE else 100
        if wrong := [(row, value) for row, value in enumerate(column, 1) if value < 0 or value > most]:
            raise InputError(f"{name} is {wrong[0][1]:g}% in environment {wrong[0][0]}, and must be from 0 to {most}%")
    noise = (fractions := (percent / 100).round(10)).pop(NOISE)
    shares = fractions.filter(regex=f"^{_SHARE.format('')}")
    if (rates := fractions.drop(columns=shares.columns)).isna().any(axis=None):
        raise InputError("every environment needs a percentage for each class")

    def shortest(values: list[Any]) -> list[Any]:
        return values[:1] if len(set(values)) == 1 else values

    return {
        "agreement": [shortest(row) for row in rates.to_numpy().tolist()],
        "size": shortest([0 if pd.isna(size) else int(size) for size in table[SIZE]]),
        "label_noise": shortest(noise.fillna(0.0).tolist()),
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
    share = "The share of that class which has that context."
    columns = {name: number(step=0.1, format="%g%%", required=True, help=share) for name in current}
    columns[NUMBER] = number(disabled=True, width=40, help="The environment's number.")
    columns[SIZE] = number(step=1, help="Leave it empty for an equal share of the images that are left.")
    columns[NOISE] = number(step=0.1, format="%g%%", help=f"The share of wrong labels, up to {_MOST_NOISE}%.")
    table = st.data_editor(
        kept["table"], key=kept["table key"], column_config=columns, placeholder="equal share", hide_index=True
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
        add = st.button("Add an environment", icon=":material/add:", disabled=len(table) >= MAX_ENVIRONMENTS)
        remove = st.button("Remove the last", icon=":material/remove:", disabled=len(table) < 2)
    if add or remove:  # Not in a callback: in a fragment, a callback's message would replace the page's styles.
        try:
            save(from_table(pd.concat([table, table.tail(1)]) if add else table[:-1]))
        except InputError as error:
            st.error(text.plain(f"Not applied: {error}"))
        else:
            st.rerun()
