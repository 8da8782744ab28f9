"""The rules that the data offers, the user's answer for each, and one button to train."""

import streamlit as st

from lacim_core.errors import MissingData
from ui.panels.shortcuts import rules, tagging
from ui.panels.train import progress
from ui.shell import decisions, draft, locations, pages, state, surveys
from ui.widgets import controls, text

answer = text.title("Shortcuts")
if draft.plan().source.own_data and draft.plan().data is None:
    raise MissingData("shortcuts are looked for in your own data: give it first")
progress.keep_warm()
survey = surveys.of(plan := decisions.plan(), rules.first_look)
state.tie_to_data("view")  # Tagging would hide what was found in the new data.
views = {"found": "What was found", "tag": "I know the context"}
with st.container(horizontal=True, horizontal_alignment="distribute"):
    view = (
        controls.segments("Show", "view", views, label_visibility="collapsed") if survey.pixels.inventory else "found"
    )
    trains = st.button("Train a plain model and LaCIM", type="primary", icon=":material/play_arrow:")
if view == "tag":
    answer.markdown(
        "If you know what goes with the label and should not matter, tag a few examples. That spreads to the rest."
    )
    tagging.show(survey)

outcome = surveys.outcome(survey)
shown = [own for own in outcome.finding.proposals if own.basis != "whole" or own.decision]
if view == "found":
    answer.markdown(f"**{text.plain(rules.finding(outcome))}**")
    st.caption(
        "A **context** is something about an input that should not decide its label, such as a background. One that "
        "goes with the label is a **shortcut**: a model that leans on it fails when it changes."
    )
if trains:
    progress.start(decisions.pair(plan))
    st.switch_page(pages.path("compare"))
if decisions.must_ask_again():
    st.warning("You answered a rule that an earlier release found. Look at today's, and answer again.")
for note in outcome.notes:
    st.caption(text.plain(note))
for proposal in shown if view == "found" else [own for own in shown if own.basis == "tags"]:
    rules.card(survey, outcome, proposal)
rules.expectation(survey, outcome)
others = [own for own in outcome.finding.proposals if own.basis == "whole" and not own.decision]
if view == "found" and others:
    with text.fold(f"Other things that go with the label ({len(others)})", expanded=not shown):
        for proposal in others:
            rules.card(survey, outcome, proposal)
if plan.source.own_data:
    locations.show_chosen(plan.source.name)
