"""Start runs, watch them, and manage past ones."""

from typing import Any

import streamlit as st

from lacim_core.datasets.base import ContextSource
from lacim_core.errors import InputError
from lacim_core.methods import METHODS
from lacim_core.options import declared
from lacim_core.plan import PRESET, Plan
from lacim_core.recipe import MAX_SEED, Recipe
from lacim_core.runs import worker
from lacim_core.runs.run import Run
from ui import draft, forms, pages, progress, state, text


def new_runs() -> None:
    dataset, plan = state.get("dataset"), draft.plan()
    left, right = st.columns([2, 3], gap="large")
    with left:
        draft.preset_choice("Training data")
        if isinstance(plan.source, ContextSource):
            st.page_link(pages.path("environments"), label="Edit the environments", icon=":material/tune:")
    with right:
        methods = st.multiselect(
            "Methods",
            list(METHODS),
            ["erm", "lacim-anchored"] if isinstance(plan.source, ContextSource) else ["lacim-pooled", "lacim-ds"],
            format_func=lambda name: f"{METHODS[name].title}",
            key=f"methods {dataset}",
            persist_state="session",
        )
        st.caption("  \n".join(f"**{METHODS[name].title}** (`{name}`): {METHODS[name].summary}" for name in methods))
    data_options: dict[str, Any] = dict(draft.options())
    chosen = {}
    with st.expander("Options"):
        if not isinstance(plan.source, ContextSource):
            data_options |= forms.form(declared(plan.source.options_type), plan.recipe.options, "data")
        seed_column, preset_column, steps_column, _ = st.columns(4)
        seed = seed_column.number_input("Seed", 0, MAX_SEED, 0)
        with preset_column:
            preset = forms.widget(PRESET, "default", "method preset")
        with steps_column:  # One number for all, so that the methods get the same budget.
            usual = Plan.of(Recipe(dataset, "erm", options={"preset": preset})).method_options
            steps = forms.widget(declared(type(usual))["steps"], usual.steps, f"steps {usual.steps}")
        for tab, name in zip(
            st.tabs([METHODS[name].title for name in methods]) if methods else (), methods, strict=True
        ):
            own = {key: option for key, option in declared(METHODS[name].options_type).items() if key != "steps"}
            with tab:
                chosen[name] = forms.form(
                    own, Plan.of(Recipe(dataset, name, options=data_options | {"preset": preset})).recipe.options, name
                )
    if st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=not methods):
        if isinstance(plan.source, ContextSource):
            draft.dataset()  # Sizes that do not fit are refused here, before a run exists.
        recipes = [Recipe(dataset, name, seed, data_options | chosen[name] | {"steps": steps}) for name in methods]
        runs = [worker.submit(recipe) for recipe in recipes]
        state.put(run=runs[0].name)
        st.session_state["follow"] = [run.name for run in runs]


def describe(run: Run) -> str:
    try:
        recipe = run.recipe
        return (
            f"{run.created:%d %b %H:%M:%S}, {recipe.method} on {recipe.dataset}, seed {recipe.seed} ({run.name[-4:]})"
        )
    except InputError:
        return run.name


def past_runs(was_active: bool) -> None:
    worker.wake()
    runs = {run.name: run for run in Run.saved()}
    states = {name: run.state for name, run in runs.items()}
    if any(value.active for value in states.values()) != was_active:
        st.rerun()  # Start or stop polling, and let the sidebar list what has finished.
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
            st.button("Delete this run", on_click=runs[name].delete, key="delete damaged", disabled=states[name].active)
    st.dataframe([{"Run": describe(run), "State": str(states[name])} for name, run in runs.items()], key="runs")


text.heading("Train", "Training runs in its own process. Change page, refresh or close the tab, and it goes on.")
new_runs()
text.section("Runs")
active = any(run.state.active for run in Run.saved())
st.fragment(past_runs, run_every=1 if active else None)(active)
