"""The rules that the data offers, the user's word on each, and one button to train."""

from dataclasses import replace

import streamlit as st

from lacim_core.errors import MissingData
from lacim_core.jobs import worker
from lacim_core.training.run import Run, State
from ui.panels.shortcuts import rules, tagging
from ui.panels.train import progress
from ui.shell import data, decisions, draft, locations, pages, state, trouble
from ui.widgets import text

STARTED = "started from shortcuts"


def train() -> list[Run]:
    shorter = dict(source.lesson_options) if plan.method_options.network == "compact" else {}
    given = {**draft.options(), **shorter, "network": plan.method_options.network}
    plain = replace(plan.recipe, method=source.opening[0], options=given)
    return progress.start([plain, decisions.applied(replace(plan.recipe, options=given | {"anchor": plan.anchor}))])


@trouble.shown()
def follow(runs: list[Run]) -> None:
    worker.wake()
    state.polled()
    if not any(run.state.active for run in runs):
        st.session_state.pop(STARTED, None)
        if all(run.state is State.FINISHED for run in runs):
            state.put(a=runs[0].name, b=runs[1].name, image="", trained="")
            st.switch_page(pages.path("compare"))
        st.switch_page(pages.path("train"))
    for column, run in zip(st.columns(2), runs, strict=True):
        column.markdown(f"**{text.plain(data.planned(run.recipe).title)}**")
        column.progress(*progress.bar(run))
    st.caption("Compare opens when both are done. Train has the details, and can cancel them.")


text.heading(
    "Shortcuts",
    "A shortcut is something that goes with the label in your data and should not decide it. Look at each rule's "
    "exceptions: what sets them apart is what the rule sees.",
)
if (source := draft.plan().source).own_data:
    if draft.plan().data is None:
        raise MissingData("shortcuts are looked for in your own data: give it first")
    locations.show_chosen(source.name)
worker.keep_warm()
survey = rules.survey_of(plan := decisions.plan())
proposals = rules.proposals_of(survey)
with st.container(horizontal=True, vertical_alignment="center"):
    if st.button("Train a plain model and LaCIM", type="primary", icon=":material/play_arrow:"):
        st.session_state[STARTED] = plan.recipe, train()
    rules.offer_words(survey)
    used = " and ".join(f"`{own.id}`" for own in proposals if own.used)
    st.caption(f"LaCIM will discount {used or 'nothing'}.", width="stretch")
started = st.session_state.get(STARTED, (None, []))
if following := started[0] == plan.recipe and all(run.folder.exists() for run in started[1]):
    st.fragment(follow, run_every=progress.poll_seconds())(started[1])
naming = st.container()
if not proposals:
    st.info("No rule was found that goes with the label. One that has no exceptions at all would not show.")
if survey.parts == 1:
    st.caption("This backbone cannot tell a subject from its surroundings, so every rule waits for your word.")
for proposal in proposals:
    rules.card(survey, proposal, proposals[0].basis != "tags")
if survey.pixels.inventory:
    text.section("Give the context yourself", "Say it for some inputs, and it spreads to the rest.")
    tagging.show(survey, proposals)
with naming:
    if not following:
        rules.name_next(survey, proposals)
