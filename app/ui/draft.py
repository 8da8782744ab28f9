"""The training data that the user is designing. Environments edits it; Train and Theory read it."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import streamlit as st

from lacim_core.datasets import SOURCES
from lacim_core.datasets.base import Dataset
from lacim_core.errors import InputError
from lacim_core.options import declared
from lacim_core.plan import Plan
from lacim_core.recipe import Recipe
from ui import state

CUSTOM = "Your own"


def plan() -> Plan:
    """The draft with a plain classifier. An address that holds a broken draft gets the default one."""
    try:
        return _plan(dict(parse_qsl(state.get("priors"), separator=";")))
    except InputError:
        return _plan({})


def options() -> dict[str, str]:
    return plan().changes()


def save(values: Mapping[str, Any]) -> None:
    """Raises `InputError` and keeps the old draft if these are no valid options."""
    state.put(priors=";".join(f"{name}={value}" for name, value in _plan(values).changes().items()))


def dataset() -> Dataset:
    return _dataset(plan().recipe)


@st.cache_resource(max_entries=3, show_spinner="Preparing the data…", hash_funcs={Recipe: Recipe.to_json})
def _dataset(recipe: Recipe) -> Dataset:
    return Plan.of(recipe).dataset()


def preset_choice(label: str = "Preset") -> None:
    presets = {preset.title: preset for preset in SOURCES[state.get("dataset")].presets}
    current = plan().source.options
    title = next(
        (title for title, preset in presets.items() if _plan(preset.options).source.options == current), CUSTOM
    )

    def apply() -> None:
        if preset := presets.get(st.session_state["preset"]):
            save(preset.options)

    st.session_state["preset"] = title
    st.selectbox(label, [*presets, *[CUSTOM] * (title == CUSTOM)], key="preset", on_change=apply)
    st.caption(presets[title].summary if title in presets else ", ".join(f"`{k}={v}`" for k, v in options().items()))


def _plan(values: Mapping[str, Any]) -> Plan:
    known = declared(SOURCES[state.get("dataset")].options_type)
    return Plan.of(Recipe(state.get("dataset"), "erm", options={k: v for k, v in values.items() if k in known}))
