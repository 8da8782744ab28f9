"""Widgets drawn from declared options."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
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
    },
    "test_fold": {"1/5": "a fifth of the data"},
    "test_classes": {"all": "every class", "any": "some may be missing"},
    "anchor": {
        "none": "not used",
        "auto": "recorded if it is, or else found",
        "learned": "found by the model",
        "recorded": "as recorded in the data",
    },
}
_NUMBERS = "numbers in forms"


def in_words(name: str, value: str) -> str:
    return _IN_WORDS.get(name, {}).get(value, value or AUTOMATIC)


def widget(option: Option, value: Any, key: str, name: str, on_change: Callable[[], None] | None = None) -> Any:
    """It keeps within the classroom's limits."""
    shared: dict[str, Any] = {"help": option.help, "key": key, "on_change": on_change}
    if option.choices:
        allowed = classroom.ONLY.get(name) if classroom.is_on() else None
        choices = list(dict.fromkeys([*(own for own in option.choices if not allowed or own in allowed), value]))
        typed = name == "network" and not allowed
        return st.selectbox(
            option.label, choices, choices.index(value), partial(in_words, name), accept_new_options=typed, **shared
        )
    if option.pattern:
        return st.text_input(option.label, as_text(value, option.separators), placeholder="optional", **shared)
    if classroom.is_on():
        option = replace(option, high=min(option.high, classroom.MOST.get(name, option.high)))
    # The field has no bounds of its own: the browser would keep a number beyond them to itself, and the old one would
    # be used in silence.
    st.session_state.setdefault(_NUMBERS, {})[key] = option
    if option.kind is int:
        number = st.number_input(option.label, value=int(value), **shared)
    else:
        number = st.number_input(option.label, value=float(value), step=float(value) / 2 or 0.1, format="%g", **shared)
    if refusal := _refusal(option, number):
        st.error(refusal)
        return value
    return number


def all_valid() -> bool:
    """For a button that acts on the page's forms. It says what is wrong with them."""
    shown = {key: option for key, option in st.session_state.get(_NUMBERS, {}).items() if key in st.session_state}
    refusals = [refusal for key, option in shown.items() if (refusal := _refusal(option, st.session_state[key]))]
    if refusals:
        st.error(f"Mend the settings first. {' '.join(refusals)}")
    return not refusals


def _refusal(option: Option, number: float) -> str:
    if option.low <= number <= option.high:
        return ""
    bounds = (
        f"at least {option.low:,.10g}" if math.isinf(option.high) else f"from {option.low:,.10g} to {option.high:,.10g}"
    )
    return f"{option.label} is {number:,.10g}, and must be {bounds}."


def cells(options: Mapping[str, Option], columns: int = 4) -> Iterator[tuple[str, Option]]:
    """Each option but lists of numbers, while its cell of a grid is the place to draw."""
    names = [name for name, option in options.items() if option.pattern or not option.separators]
    for start in range(0, len(names), columns):
        for column, name in zip(st.columns(columns), names[start : start + columns], strict=False):
            with column:
                yield name, options[name]


def form(options: Mapping[str, Option], values: Mapping[str, Any], columns: int = 4) -> dict[str, Any]:
    """A new `values` gives new widgets, so a preset shows at once."""
    return {
        name: widget(option, values[name], f"data {name} {values[name]}", name)
        for name, option in cells(options, columns)
    }


def changed(chosen: Mapping[str, Any], options: Mapping[str, Option], values: Mapping[str, Any]) -> bool:
    return any(
        as_text(value, options[name].separators) != as_text(values[name], options[name].separators)
        for name, value in chosen.items()
    )
