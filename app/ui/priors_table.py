"""Priors as an editable table, and back."""

from typing import Any

import pandas as pd
import streamlit as st

from lacim_core.datasets.base import ContextSource
from lacim_core.datasets.priors import usual_context
from lacim_core.errors import InputError

SIZE, NOISE = "Images", "Label noise"


def rate_columns(source: ContextSource) -> list[str]:
    count = len(source.contexts)
    return [f"P({source.contexts[usual_context(y, count)]} | {name})" for y, name in enumerate(source.classes)]


def to_table(source: ContextSource) -> pd.DataFrame:
    priors = source.priors
    table = pd.DataFrame(priors.agreement, columns=rate_columns(source))
    return table.assign(**{SIZE: pd.array([size or None for size in priors.size], "Int64"), NOISE: priors.label_noise})


def from_table(table: pd.DataFrame, source: ContextSource) -> dict[str, Any]:
    if table.empty:
        raise InputError("the table needs at least one environment")
    rates = table[rate_columns(source)]
    if rates.isna().any(axis=None):
        raise InputError("every environment needs a probability for each class")

    def shortest(values: list[Any]) -> list[Any]:
        return values[:1] if len(set(values)) == 1 else values

    return {
        "agreement": [shortest(row) for row in rates.astype(float).to_numpy().tolist()],
        "size": shortest([0 if pd.isna(size) else int(size) for size in table[SIZE]]),
        "label_noise": shortest([0.0 if pd.isna(noise) else float(noise) for noise in table[NOISE]]),
    }


def edit(table: pd.DataFrame, source: ContextSource, key: str) -> pd.DataFrame:
    number = st.column_config.NumberColumn
    columns = {
        name: number(min_value=0.0, max_value=1.0, step=0.001, default=0.9, required=True)
        for name in rate_columns(source)
    }
    columns[SIZE] = number(min_value=0, step=1, help="Leave it empty for an equal share of the images that are left.")
    columns[NOISE] = number(min_value=0.0, max_value=0.5, step=0.01, default=0.0, help="The share of wrong labels.")
    return st.data_editor(table, key=key, num_rows="dynamic", column_config=columns, placeholder="equal share")
