"""Widgets drawn from declared options."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import streamlit as st

from lacim_core.config.options import Option, as_text
from lacim_core.teaching import classroom

AUTOMATIC = "chosen automatically"
_IN_WORDS = {
    "sampling": {
        "none": "No: use every picture as it is",
        "priors": "Yes: draw them, with a shortcut that I set",
        "auto": "Only if the data has none, and no test set",
    }
}


def widget(option: Option, value: Any, key: str, name: str = "", on_change: Callable[[], None] | None = None) -> Any:
    """With `name`, it keeps within the classroom's limits."""
    shared: dict[str, Any] = {"help": option.help, "key": key, "on_change": on_change}
    if option.choices:
        allowed = classroom.ONLY.get(name) if classroom.is_on() else None
        choices = list(dict.fromkeys([*(own for own in option.choices if not allowed or own in allowed), value]))
        typed = name == "network" and not allowed
        return st.selectbox(
            option.label,
            choices,
            choices.index(value),
            lambda choice: _IN_WORDS.get(name, {}).get(choice, choice or AUTOMATIC),
            accept_new_options=typed,
            **shared,
        )
    if option.pattern:
        return st.text_input(option.label, as_text(value, option.separators), placeholder="optional", **shared)
    high = min(option.high, classroom.MOST.get(name, option.high)) if classroom.is_on() else option.high
    if option.kind is int:
        return st.number_input(option.label, int(option.low), int(high), int(value), **shared)
    step = float(value) / 2 or 0.1
    return st.number_input(option.label, float(option.low), float(high), float(value), step, "%g", **shared)


def cells(options: Mapping[str, Option], columns: int = 4) -> Iterator[tuple[str, Option]]:
    """Each option but lists of numbers, while its cell of a grid is the place to draw."""
    names = [name for name, option in options.items() if option.pattern or not option.separators]
    for start in range(0, len(names), columns):
        for column, name in zip(st.columns(columns), names[start : start + columns], strict=False):
            with column:
                yield name, options[name]


def form(options: Mapping[str, Option], values: Mapping[str, Any], key: str, columns: int = 4) -> dict[str, Any]:
    """A new `values` gives new widgets, so a preset shows at once."""
    return {
        name: widget(option, values[name], f"{key} {name} {values[name]}", name)
        for name, option in cells(options, columns)
    }


def changed(chosen: Mapping[str, Any], options: Mapping[str, Option], values: Mapping[str, Any]) -> bool:
    return any(
        as_text(value, options[name].separators) != as_text(values[name], options[name].separators)
        for name, value in chosen.items()
    )
