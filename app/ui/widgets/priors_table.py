"""Priors as a table of fields, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from lacim_core.data.priors import MAX_ENVIRONMENTS, Priors, usual_context
from lacim_core.errors import InputError
from ui.widgets import text

SIZE, NOISE = "Images", "Wrong labels"
_SHARE = "Share of {}"
_MOST_NOISE = 50
_MOST_IN_A_ROW = 5
_REFUSED = "priors refused"  # the table that stands, and why the edits to it were refused


def to_table(priors: Priors, classes: Sequence[str], contexts: Sequence[str]) -> pd.DataFrame:
    """In percent."""
    names = [f"{name} in {contexts[usual_context(y, len(contexts))]}" for y, name in enumerate(classes)]
    table = pd.DataFrame(priors.agreement, columns=names)
    if priors.first_class_share:
        table[_SHARE.format(classes[0])] = priors.first_class_share
    table = (100 * table.assign(**{NOISE: priors.label_noise})).round(8)
    return table.assign(**{SIZE: [float(size or "nan") for size in priors.size]})


def from_table(table: pd.DataFrame) -> dict[str, Any]:
    """A value out of range is refused, and never bent into it."""
    if table.empty:
        raise InputError("the table needs at least one environment")
    percent = table.drop(columns=[SIZE]).astype(float)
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


def editor(current: pd.DataFrame, save: Callable[[dict[str, Any]], None]) -> bool:
    """Returns whether the fields hold what is saved.

    Each cell is a field of its own, since a field sends its value before the click that leaves it. A grid sends it
    after, when a button has already acted on the old one.
    """

    def typed() -> pd.DataFrame:
        cells = {name: [st.session_state.get(_key(row, name)) for row in current.index] for name in current}
        return pd.DataFrame(cells, dtype=float)

    def commit(change: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table) -> None:
        st.session_state.pop(_REFUSED, None)
        try:
            save(from_table(change(typed())))
        except InputError as error:
            st.session_state[_REFUSED] = current, str(error)

    standing, refusal = st.session_state.get(_REFUSED, (None, ""))
    if not current.equals(standing) or _key(0, SIZE) not in st.session_state:
        st.session_state.pop(_REFUSED, None)
        refusal = ""
    for row, values in current.iterrows():
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            st.container(height=33, width=20, border=False).markdown(f"**{row + 1}**")
            for name, value in values.items():
                if not refusal:
                    _hold(_key(row, name), None if pd.isna(value) else float(value))
                _field(row, name, row == 0 or len(values) > _MOST_IN_A_ROW, commit)
    if refusal:
        st.error(text.plain(f"Not applied: {refusal}"))
    with st.container(horizontal=True):
        st.button(
            "Add an environment",
            icon=":material/add:",
            disabled=len(current) >= MAX_ENVIRONMENTS,
            on_click=commit,
            args=(lambda table: pd.concat([table, table.tail(1)]),),
        )
        st.button(
            "Remove the last",
            icon=":material/remove:",
            disabled=len(current) < 2,
            on_click=commit,
            args=(lambda table: table[:-1],),
        )
    return not refusal


def _key(row: int, name: str) -> str:
    return f"prior {row} {name}"


def _hold(key: str, value: float | None) -> None:
    """Only if it differs, or what the user is typing in the next field would be wiped."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value


def _field(row: int, name: str, headed: bool, changed: Callable[[], None]) -> None:
    label = text.plain(name if name == SIZE else f"{name}, %")
    st.number_input(
        label if headed else f"{label}, environment {row + 1}",
        value=None,
        step=1.0,
        format="%g",
        key=_key(row, name),
        on_change=changed,
        placeholder="equal share" if name == SIZE else None,
        label_visibility="visible" if headed else "collapsed",
        width=112,
    )
