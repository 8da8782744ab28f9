"""Widgets that pages share. Their values live in the address, so that a link shows the same view. A wrong value is
dropped."""

import math
import mimetypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st

from ui.shell import state

Number = TypeVar("Number", int, float)


def choice(
    label: str,
    name: str,
    options: Sequence[str] | Mapping[str, str],
    default: str | None = None,
    widget: Callable[..., Any] | None = None,
    **more: Any,
) -> str:
    """Radio buttons in a row, unless `widget` is another kind. A mapping gives each option's title."""
    name, values = state.on_this_page(name), list(options)
    value = next(value for value in (state.get(name), default, values[0]) if value in values)
    if isinstance(options, Mapping):
        more["format_func"] = options.__getitem__
    if widget is None:
        widget, more["horizontal"] = st.radio, more.get("horizontal", True)
    widget(label, values, **state.bound(name, value), **more)
    return str(value)


def segments(
    label: str, name: str, options: Sequence[str] | Mapping[str, str], default: str | None = None, **more: Any
) -> str:
    return choice(label, name, options, default, st.segmented_control, required=True, **more)


def toggle(label: str, name: str, default: bool = False, **more: Any) -> bool:
    name = state.on_this_page(name)
    return st.toggle(label, **state.bound(name, (state.get(name) or str(default)) == "True"), **more)


def number(
    label: str,
    name: str,
    low: Number,
    high: Number,
    default: Number,
    widget: Callable[..., Any] | None = None,
    **more: Any,
) -> Number:
    """A slider, unless `widget` is another kind."""
    name = state.on_this_page(name)
    try:
        given = float(state.get(name))
    except ValueError:
        given = math.nan
    value = type(default)(given) if low <= given <= high else default
    # The browser is told of a new value only once. If it draws the widget anew, it falls back on the one given here.
    (widget or st.slider)(label, low, high, value, **state.bound(name, value), **more)
    return value


def palette() -> None:
    """It reaches Start, the lessons and new runs."""

    def changed(to_safe: bool) -> None:
        st.session_state["palette changed"] = True  # The sidebar then finds the models' twins.
        state.put(palette="safe" if to_safe else "")

    help = "Blue and orange digits, with models that were trained on those."
    st.toggle(
        "Colour-blind palette", help=help, **state.bound("palette", state.get("palette") == "safe", changed=changed)
    )


def download(label: str, content: str | bytes | Callable[[], str | bytes], file: str, **more: Any) -> None:
    """A click on it does not run the page again. A function is called only on that click."""
    more.setdefault("icon", ":material/download:")
    st.download_button(label, content, file, mimetypes.guess_type(file)[0], on_click="ignore", **more)
