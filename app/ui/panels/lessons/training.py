"""A lesson whose models must first be trained here."""

import streamlit as st

from lacim_core.teaching.lessons import Training
from lacim_core.training.run import Run
from ui.panels.data import fetching
from ui.panels.train import progress
from ui.shell import identity


def models(training: Training) -> dict[str, str]:
    """Their names once both are finished. Until then it leads the way, and gives none."""
    plans = training.plans()
    runs = [run for plan in plans if (run := identity.run_of(plan.recipe))]
    if len(runs) == len(plans) and all(run.finished for run in runs):
        return dict(zip("ab", (run.name for run in runs), strict=True))
    st.markdown(training.text)
    st.caption(f"The data is {plans[0].source.credit}.")
    if not fetching.offer(plans[0]):
        return {}
    if any(run.state.active for run in runs):
        progress.watch(runs, lambda: _bars(runs))
    elif st.button("Train the two models", type="primary", icon=":material/play_arrow:"):
        progress.start(
            [plan.recipe for plan in plans if not ((run := identity.run_of(plan.recipe)) and run.finished)],
            compared=False,
        )
        st.rerun()
    for run in runs:
        if not (run.finished or run.state.active):
            progress.show(run)
    return {}


def _bars(runs: list[Run]) -> None:
    for run in runs:
        st.progress(*progress.bar(run))
