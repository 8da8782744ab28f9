"""The core's messages in the app's terms: a control's label for an option's name, and a button for its advice."""

import re
from collections.abc import Callable
from typing import Any

import streamlit as st

from lacim_core.config.options import Option, declared
from lacim_core.data import SOURCES
from lacim_core.methods import METHODS
from ui.shell import draft, locations, state
from ui.widgets import forms, text

_PAGES = {"`lacim inspect`": "the Data page", "`lacim shortcuts`": "the Shortcuts page"}
_SETTING = re.compile(r"(?P<verb>--set |\bset )?(?<![^\s(`])`?(?P<name>[a-z_\d]+)=(?P<value>[^\s,;)`]*[^\s,;)`.])`?")


def in_words(message: str) -> str:
    known = _options()

    def about(match: re.Match[str]) -> str:
        return f"{known[match[1]].label}: " if match[1] in known else match[0]

    def setting(match: re.Match[str]) -> str:
        if match["name"] not in known:
            return match[0]
        return f"{'choose ' if match['verb'] else ''}“{_title(match['name'], match['value'])}”"

    message = re.sub(r"\boption (\w+): ", about, locations.without_paths(message))
    for command, page in _PAGES.items():
        message = message.replace(f" or with {command}", "").replace(command, page)
    return _SETTING.sub(setting, message)


def show(message: str, box: Callable[..., Any] = st.error) -> None:
    """With a button for each setting of the data that it advises."""
    box(text.plain(in_words(message)))
    editable = draft.editable()
    advised = {(match["name"], match["value"]) for match in _SETTING.finditer(message)}
    for name, value in sorted(advised):
        if name in editable and not editable[name].is_path:
            st.button(
                text.plain(_title(name, value)), key=f"{name} {value} {message}", on_click=_take, args=(name, value)
            )


def _take(name: str, value: str) -> None:
    if name == "columns":  # It lists several choices, and the others stand.
        value = ",".join(filter(None, (draft.options().get(name), value)))
    draft.change({name: value} | ({"test_environment": ""} if name == "test_fold" else {}))


def _title(name: str, value: str) -> str:
    return f"{_options()[name].label}: {forms.in_words(name, value)}"


def _options() -> dict[str, Option]:
    known = declared(SOURCES[state.get("dataset")].options_type)
    for method in METHODS.values():
        known = declared(method.options_type) | known
    return known
