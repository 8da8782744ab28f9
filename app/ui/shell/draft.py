"""The training data that the user is designing. Data and Environments edit it; Train and Theory read it."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote

import streamlit as st

from lacim_core.config.options import Option, declared
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.data.dataset import Dataset
from lacim_core.data.source import Preset
from lacim_core.errors import InputError
from lacim_core.models import naming
from lacim_core.models.plan import Plan
from lacim_core.teaching import classroom
from lacim_core.workspace.uploads import Upload
from ui.shell import data, locations, state
from ui.widgets import forms, text

CUSTOM = "Your own"
_PATHS = "paths of the draft"  # They stay out of the address: a link must not reach into the server's files.


def plan() -> Plan:
    """The draft with a plain classifier. An address that holds a broken draft gets the saved one."""
    shared = {name: value for name, value in parse_qsl(state.get("priors"), separator=";") if name not in _paths()}
    saved = upload.options if (upload := _own_data()) else {}
    if state.get("palette") == "safe":
        saved["palette"] = "safe"
    try:
        return _plan(shared | st.session_state.get(f"{_PATHS} {state.get('dataset')}", {}) | saved)
    except InputError:
        return _plan(saved)


def options() -> dict[str, str]:
    return plan().changes()


def save(values: Mapping[str, Any]) -> None:
    """Raises `InputError` and keeps the old draft if these are no valid options.

    How the user's own files are read is saved with those files. The rest goes to the address, where the palette
    stands alone so that it outlasts the priors.
    """
    changes = (new := _plan(values)).changes()
    if upload := _own_data():
        upload.remember(options={name: changes.pop(name) for name in new.source.variant_options if name in changes})
    if "palette" in new.recipe.options:
        state.put(palette=changes.pop("palette", ""))
    paths = {name: changes.pop(name) for name in _paths() if name in changes}
    st.session_state[f"{_PATHS} {state.get('dataset')}"] = paths
    state.put(priors=";".join(f"{name}={quote(value, ',:= ')}" for name, value in changes.items()))


def change(chosen: Mapping[str, Any]) -> None:
    """For a callback. Options that the dataset lacks are passed over."""
    try:
        save(options() | dict(chosen))
    except InputError as error:
        st.toast(text.sentence(str(error)))


def forget(names: Iterable[str]) -> None:
    save({name: value for name, value in options().items() if name not in names})


def apply(chosen: Mapping[str, Any]) -> None:
    """Save a form's values and draw the page again, if any has changed."""
    known = editable()
    if forms.changed({name: chosen[name] for name in chosen.keys() & known}, known, plan().recipe.options):
        save(options() | dict(chosen))
        st.rerun()


def _own_data() -> Upload | None:
    return locations.chosen(state.get("dataset")) if SOURCES[state.get("dataset")].own_data else None


def dataset() -> Dataset:
    return data.built(plan())


def editable(names: tuple[str, ...] | None = None) -> dict[str, Option]:
    """The dataset's options that a form may show."""
    known = declared(SOURCES[state.get("dataset")].options_type)
    closed = set(classroom.ONLY) if classroom.is_on() else set()
    return {name: known[name] for name in names or known if name in known and name not in closed}


def with_preset(preset: Preset) -> Plan:
    """The draft as a preset would make it."""
    kept = {name: value for name, value in options().items() if name not in _designed(plan())}
    return _plan(kept | dict(preset.options))


def preset_choice(label: str = "Preset") -> None:
    """A design of the user's own stays in the list, so a look at a preset does not lose it."""
    dataset, current = state.get("dataset"), plan()
    presets = {preset.title: preset for preset in SOURCES[dataset].presets}
    if not presets:
        return
    same = (title for title, own in presets.items() if with_preset(own).source.options == current.source.options)
    title, designs = next(same, CUSTOM), st.session_state.setdefault("own designs", {})
    if title == CUSTOM:
        designs[current.recipe.data or dataset] = Preset(CUSTOM, "", _designed(current))
    if design := designs.get(current.recipe.data or dataset):
        presets[CUSTOM] = design

    def take(chosen: str) -> None:
        save(with_preset(presets[chosen]).changes())

    st.selectbox(label, list(presets), **state.bound("design", title, changed=take))
    st.caption(presets[title].summary or text.sentence(naming.describe_priors(current) or "as you set it"))


def _designed(own: Plan) -> dict[str, str]:
    """Neither the palette nor how the user's own files are read is part of a design."""
    outside = own.source.variant_options if own.source.own_data else ("palette",)
    return {name: value for name, value in own.changes().items() if name not in outside}


def _paths() -> list[str]:
    return [name for name, option in declared(SOURCES[state.get("dataset")].options_type).items() if option.is_path]


def _plan(values: Mapping[str, Any]) -> Plan:
    source = SOURCES[dataset := state.get("dataset")]
    own = {name: value for name, value in values.items() if name in declared(source.options_type)}
    found = data.planned(
        Recipe(dataset, "erm", options=own, data=locations.data(dataset) if source.reads_data else None)
    )
    classroom.check(found.recipe)
    return found
