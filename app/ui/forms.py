"""Widgets drawn from declared options."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from lacim_core.options import Option


def widget(option: Option, value: Any, key: str) -> Any:
    shared: dict[str, Any] = {"help": option.help, "key": key}
    if option.choices:
        return st.selectbox(option.label, option.choices, option.choices.index(value), **shared)
    if option.kind is int:
        return st.number_input(option.label, int(option.low), int(option.high), int(value), **shared)
    step = float(value) / 2 or 0.1
    return st.number_input(option.label, float(option.low), float(option.high), float(value), step, "%g", **shared)


def form(options: Mapping[str, Option], values: Mapping[str, Any], key: str, columns: int = 4) -> dict[str, Any]:
    """A widget for each single-valued option. A new `values` gives new widgets, so a preset shows at once."""
    names, chosen = [name for name, option in options.items() if not option.separators], {}
    for start in range(0, len(names), columns):
        for column, name in zip(st.columns(columns), names[start : start + columns], strict=False):
            with column:
                chosen[name] = widget(options[name], values[name], f"{key} {name} {values[name]}")
    return chosen
