"""Start runs, watch them, and manage past ones."""

from dataclasses import replace
from typing import Any

import streamlit as st

from lacim_core.config.options import Option, declared
from lacim_core.config.recipe import MAX_SEED, Recipe
from lacim_core.data.source import OwnData, Source
from lacim_core.errors import InputError
from lacim_core.jobs import worker
from lacim_core.methods.base import Options
from lacim_core.methods.defaults import unsuited
from lacim_core.models.plan import PRESET, Plan
from lacim_core.teaching import classroom
from ui.panels.train import crossval, device, progress, runs
from ui.panels.train.variants import SHARED, Variant, variants
from ui.shell import data, draft, pages, state
from ui.widgets import forms, text

SEED = Option("Seed", "It decides the first weights and every random draw.", int, high=MAX_SEED)


def opening(source: Source, recipe: Recipe) -> dict[str, Any]:
    """What the form shows until the user changes it."""
    usual = dict(Plan.of(recipe).recipe.options)
    return usual | dict(source.lesson_options) if usual["network"] == "compact" else usual


def remembered(option: Option, name: str, usual: Any) -> Any:
    """A widget whose value is in the address once it is not the usual one. An address can name no folder."""
    try:
        value = option.parse(name, state.get(name) or usual)
        classroom.check(Recipe(options={name: value}))
        if value not in (*option.choices, usual, st.session_state.get(f"typed {name}")) and option.choices:
            value = usual
    except InputError:
        value = usual
    key = f"all {state.get('dataset')} {name} {usual}"

    def changed() -> None:
        st.session_state[f"typed {name}"] = chosen = st.session_state[key]
        state.put(**{name: "" if chosen == usual else chosen})

    return forms.widget(option, value, key, name, changed)


def new_runs() -> None:
    plan, known = draft.plan(), variants()
    dataset, source = plan.recipe.dataset, plan.source
    left, right = st.columns([2, 3], gap="large")
    with left:
        draft.preset_choice("Training data")
        if source.kind != "vectors":
            pages.link(*(("data", "Choose the data") if source.own_data else ("environments", "Edit the environments")))
    with right:
        first, second = source.opening
        pair = [first, second if source.kind == "vectors" else f"{second}-learned"]
        names = [name for name in state.get("methods").split(",") if name in known] if state.get("methods") else pair
        binding = state.bound("methods", names := list(dict.fromkeys(names)))
        binding["on_change"] = lambda: state.put(methods=",".join(st.session_state[binding["key"]]) or "none")
        st.multiselect("Methods", list(known), format_func=lambda name: known[name].title, **binding)
        st.caption(
            "  \n".join(
                f"**{known[name].title}** (`{known[name].method.name}`): {known[name].summary}" for name in names
            )
        )
    by = crossval.way() if isinstance(source, OwnData) else "once"
    shared: dict[str, Any] = dict(draft.options())
    chosen = {}

    def recipe(variant: Variant, options: dict[str, Any], seed: int = 0) -> Recipe:
        return Recipe(dataset, variant.method.name, seed, shared | variant.options | options, plan.recipe.data)

    with st.expander("Options"):
        if source.kind == "vectors" or not source.presets:  # No other page edits its options.
            shared |= forms.form(draft.editable(), plan.recipe.options, "data")
        seed_column, *columns = st.columns(4)
        with seed_column:
            seed = remembered(SEED, "seed", 0)
        # One value of each for all, so that the methods get the same encoder and budget.
        for column, name in zip(columns, SHARED, strict=True):
            option = PRESET if name == "preset" else declared(Options)[name]
            if name == "network":
                option = replace(option, choices=tuple(own for own in option.choices if not unsuited(own, source)))
            with column:
                if name != "preset" or not classroom.is_on():
                    shared[name] = remembered(
                        option, name, opening(source, recipe(known["erm"], {})).get(name, "default")
                    )
        for tab, name in zip(st.tabs([known[name].title for name in names]) if names else (), names, strict=True):
            with tab:
                chosen[name] = forms.form(known[name].editable(), opening(source, recipe(known[name], {})), name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pressed = st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=not names)
        device.show()
    if pressed:
        try:
            if source.own_data and plan.data:
                data.forget(plan.data)
            if source.kind != "vectors" and by == "once":
                draft.dataset()  # Data that is missing or does not fit is refused here, before a run exists.
            progress.start(crossval.expanded([recipe(known[name], chosen[name], seed) for name in names], by))
        except InputError as error:
            st.error(text.plain(str(error)))


text.heading("Train", "Training runs in its own process. Change page, refresh or close the tab, and it goes on.")
worker.keep_warm()
new_runs()
text.section("Runs")
runs.show()
