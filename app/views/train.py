"""Start runs, watch them, and manage past ones."""

from typing import Any

import streamlit as st

from lacim_core.config.options import declared
from lacim_core.config.recipe import MAX_SEED, Recipe
from lacim_core.data.source import OwnData, Source
from lacim_core.errors import InputError
from lacim_core.methods.base import Options
from lacim_core.models.plan import PRESET, Plan
from lacim_core.serving import classroom, worker
from lacim_core.training.run import Run
from ui.panels import crossval, deleting, progress
from ui.panels.variants import SHARED, Variant, variants
from ui.shell import data, draft, identity, pages, state
from ui.widgets import forms, text


def opening(source: Source, recipe: Recipe) -> dict[str, Any]:
    """What the form shows until the user changes it."""
    usual = dict(Plan.of(recipe).recipe.options)
    return usual | dict(source.lesson_options) if usual["network"] == "compact" else usual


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
        names = st.multiselect(
            "Methods",
            list(known),
            [first, second if source.kind == "vectors" else f"{second}-learned"],
            format_func=lambda name: known[name].title,
            key=f"methods {dataset}",
            persist_state="session",
        )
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
        seed = seed_column.number_input("Seed", 0, MAX_SEED, 0)
        # One value of each for all, so that the methods get the same encoder and budget.
        for column, name in zip(columns, SHARED, strict=True):
            option = PRESET if name == "preset" else declared(Options)[name]
            usual = opening(source, recipe(known["erm"], {})).get(name, "default")
            with column:
                if name != "preset" or not classroom.is_on():
                    shared[name] = forms.widget(option, usual, f"all {dataset} {name} {usual}", name)
        for tab, name in zip(st.tabs([known[name].title for name in names]) if names else (), names, strict=True):
            with tab:
                chosen[name] = forms.form(known[name].editable(), opening(source, recipe(known[name], {})), name)
    if st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=not names):
        try:
            if source.own_data and plan.data:
                data.forget(plan.data)
            if source.kind != "vectors":
                draft.dataset()  # Data that is missing or does not fit is refused here, before a run exists.
            progress.start(crossval.expanded([recipe(known[name], chosen[name], seed) for name in names], by))
        except InputError as error:
            st.error(text.plain(str(error)))


def describe(run: Run) -> str:
    try:
        recipe = run.recipe
        held = recipe.options.get("test_fold") or recipe.options.get("test_environment")
        what = f"{recipe.method_name} on {recipe.dataset}{f' without {held}' if held else ''}"
        return f"{run.created:%d %b %H:%M:%S}, {what}, seed {recipe.seed} ({run.name[-4:]})"
    except InputError:
        return run.name


def past_runs(was_active: bool) -> None:
    worker.wake()
    runs = {run.name: run for run in identity.runs()}
    states = {name: run.state for name, run in runs.items()}
    if any(value.active for value in states.values()) != was_active:
        st.rerun()  # Start or stop polling, and let the sidebar list what has finished.
    deleting.show("run", lambda name: state.put(run=name))
    if not runs:
        st.info("No runs yet. Press **Start training**: the curves appear here as it goes.")
        return
    # Runs that were started together are shown one after the other, until the user picks one.
    follow = st.session_state.get("follow", [])
    if state.get("run") not in follow:
        follow.clear()
    elif len(follow) > 1 and states.get(follow[0]) == "finished":
        state.put(run=follow[1])
        del follow[0]
    name = state.get("run") if state.get("run") in runs else next(iter(runs))
    st.selectbox("Run", list(runs), format_func=lambda name: describe(runs[name]), **state.bound("run", name))
    with st.container(border=True):
        try:
            progress.show(runs[name])
        except InputError as error:
            st.error(text.plain(str(error)))
            progress.delete_button(runs[name])
    st.dataframe([{"Run": describe(run), "State": str(states[name])} for name, run in runs.items()], key="runs")


text.heading("Train", "Training runs in its own process. Change page, refresh or close the tab, and it goes on.")
new_runs()
text.section("Runs")
active = any(run.state.active for run in identity.runs())
st.fragment(past_runs, run_every=progress.poll_seconds() if active else None)(active)
