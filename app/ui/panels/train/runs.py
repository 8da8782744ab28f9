"""The user's runs: one in full, and a table of all."""

from contextlib import suppress
from typing import Any

import streamlit as st

from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.training.run import MAX_TITLE, Run, State
from ui.panels.compare import cards
from ui.panels.data import deleting
from ui.panels.train import progress
from ui.shell import advice, data, identity, state
from ui.widgets import text


def show() -> None:
    deleting.show("run", lambda name: state.put(run=name))
    if not (runs := {run.name: run for run in identity.runs()}):
        st.info("No runs yet. Press **Start training**: the curves appear here as it goes.")
        return
    plans, started = {}, {}
    for run in runs.values():
        with suppress(InputError):
            plans[run.name] = data.planned(run.recipe)
            started[run.name] = run.created.timestamp()  # Its name tells only the second, which a pair shares.
    labels = {name: name for name in runs} | data.labels(plans)
    for name, plan in plans.items():
        labels[name] += "" if plan.recipe.dataset == state.get("dataset") else f" ({plan.source.title.lower()})"
    states = {name: run.state for name, run in runs.items()}
    here = [name for name in started if plans[name].recipe.dataset == state.get("dataset")]
    name = _followed(states, sorted(here, key=started.__getitem__, reverse=True))
    # These stay outside the part that polls, so that no poll can set them.
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox("Run", list(runs), format_func=labels.__getitem__, **state.steady("run", name, labels))
        key = f"name of {name}"
        st.text_input(
            "Its name",
            runs[name].title,
            MAX_TITLE,
            key,
            placeholder="give it a name",
            on_change=lambda: _rename(runs[name], st.session_state[key]),
            width=260,
        )
    watched = [run for run in runs.values() if run.name == name or states[run.name].active]
    progress.watch(watched, lambda: _in_full(runs[name], labels[name]), lambda run: run.state)  # as the table has it
    progress.catch_up()
    rows = [{"Run": labels[name], "State": str(states[name])} | _about(runs[name], plans.get(name)) for name in runs]
    st.expander(f"All {len(rows)} of your runs").dataframe(rows, key="runs", placeholder="")


def _followed(states: dict[str, State], of_this_dataset: list[str]) -> str:
    """Until the user picks one: the next that is training, or the newest if it did not finish, or else model B."""
    training = [run.name for run in progress.under_way() if run.state.active]
    unfinished = [name for name in of_this_dataset[:1] if states[name] is not State.FINISHED]
    names = (state.get("run"), *training, *unfinished, state.get("b"), state.get("a"), *of_this_dataset, *states)
    return next(name for name in names if name in states)


def _in_full(run: Run, label: str) -> None:
    with st.container(border=True):
        try:
            progress.show(run, label)
        except InputError as error:
            st.error(text.plain(advice.in_words(str(error))))
            progress.delete_button(run, label)


def _about(run: Run, plan: Plan | None) -> dict[str, Any]:
    with suppress(InputError):
        if plan:
            score = cards.test_score(plan, data.result_of(run)) if run.finished else ""
            return cards.facts(plan) | {"Test": score, "Started": f"{run.created:%d %b %H:%M}"}
    return {}


def _rename(run: Run, title: str) -> None:
    with suppress(FileNotFoundError):  # The browser's word can arrive after the run was deleted.
        run.rename(title)
