"""Design training environments, under a budget, that defeat the shortcut."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from lacim_core.analysis.metrics import with_interval
from lacim_core.data.source import ContextSource
from lacim_core.models import naming
from lacim_core.models.plan import Plan
from lacim_core.teaching import lessons
from lacim_core.teaching.course import Course
from lacim_core.training.run import Run, State
from ui.panels.train import finding, progress
from ui.shell import data, identity, state
from ui.widgets import priors_table, text

_EDITABLE = ("agreement", "size", "label_noise")


def show(lesson: lessons.Lesson, name: str) -> None:
    challenge = lesson.challenge
    assert challenge is not None
    st.markdown(lesson.intro)
    design, plan = _design(challenge, name)
    source = plan.source
    assert isinstance(source, ContextSource)

    def save(values: Mapping[str, Any]) -> None:
        Plan.of(challenge.recipe(values))
        st.session_state[_slot(name)] = dict(values)
        Course.of(identity.owner()).keep_design(name, values)

    left, right = st.columns([3, 2], gap="large")
    with left:
        applied = priors_table.editor(priors_table.to_table(source.priors, source.classes, source.contexts), save)
    with right:
        images, breakers = challenge.spent(data.built(plan))
        st.progress(*text.tally("Images", images, challenge.images))
        st.progress(*text.tally("Exceptions", breakers, challenge.rule_breakers))
        if over := images > challenge.images or breakers > challenge.rule_breakers:
            st.warning("This design is over budget. Use fewer images, or raise the percentages.")
        run = identity.run_of(plan.recipe)
        ready = applied and not over and run is None
        if st.button("Train on my design", type="primary", icon=":material/play_arrow:", disabled=not ready) and ready:
            Course.of(identity.owner()).keep_design(name, design)
            progress.start([plan.recipe], compared=False)
            st.rerun()
        st.caption(f"The goal is a test accuracy of {challenge.goal:.0%}.")
    if run and not over:
        progress.watch([run], partial(_outcome, lesson, name, challenge, run))


def _slot(name: str) -> str:
    return f"design {name} {Course.of(identity.owner()).attempt}"


def _design(challenge: lessons.Challenge, name: str) -> tuple[dict[str, Any], Plan]:
    """The one being edited, or else the student's saved one, or else the opening one. No link carries a design."""
    kept = Course.of(identity.owner()).lessons.get(name, {}).get("design")
    safe = state.get("palette") == "safe" and "palette" in Plan.of(challenge.recipe(challenge.start)).recipe.options
    palette = {"palette": "safe"} if safe else {}
    for given in (st.session_state.get(_slot(name), {}), kept or {}):
        with suppress(ValueError, TypeError, KeyError):
            design = {option: given[option] for option in _EDITABLE}
            return design, Plan.of(challenge.recipe(design | palette))
    return challenge.start, Plan.of(challenge.recipe(challenge.start | palette))


def _outcome(lesson: lessons.Lesson, name: str, challenge: lessons.Challenge, run: Run) -> None:
    if run.state is not State.FINISHED:
        progress.show(run)
        return
    result = data.model(run.name).result
    text.section("Your result")
    if result["test"]["accuracy"] >= challenge.goal:
        if not (course := Course.of(identity.owner())).is_done(name):
            course.keep_design(name, {option: run.recipe.options[option] for option in _EDITABLE})
            words = naming.describe_priors(data.planned(run.recipe))
            Course.of(identity.owner()).note(name, guess=words, outcome=with_interval(result["test"]), right=True)
            st.rerun()
        st.success(f"You beat the shortcut: {with_interval(result['test'])} in the test.")
        st.markdown(lessons.filled(lesson.explanation, {"a": result}))
    else:
        st.warning(f"Not yet: {with_interval(result['test'])} in the test. Change the table, and train again.")
    if found := finding.sentence(result):
        text.fold("What the model found").markdown(found)
