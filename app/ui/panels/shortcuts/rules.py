"""What was found: the verdict, the forecast, and each rule with its pictures and its one question."""

import streamlit as st

from lacim_core.analysis import sentences, shortcut
from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.reports import shortcuts
from lacim_core.shortcuts.rules import Proposal
from ui.panels.compare import verdict
from ui.shell import decisions, surveys
from ui.widgets import text

_ANSWERS = {"confirm": "No, ignore it", "dismiss": "Yes, it matters"}
_MOST_NAMED = 8


def finding(outcome: Outcome) -> str:
    return sentences.of_finding(outcome.finding.to_json())


def expectation(survey: Survey, outcome: Outcome) -> None:
    """Before any training, where the heads are solved."""
    found, forecasts = surveys.kept(
        survey, (outcome, "verdict"), lambda: (survey.verdict(outcome), survey.forecasts(outcome))
    )
    if found and forecasts:
        st.caption("A forecast for the plain model and LaCIM, if you train them now:")
        verdict.told(found)
        with text.fold("The forecast, group by group"):
            verdict.forecast(forecasts, ["Plain model", "LaCIM"], sentences.inputs_of(survey.pixels.spec))


def first_look(survey: Survey, outcome: Outcome) -> None:
    for proposal in outcome.finding.proposals[:1]:
        card(survey, outcome, proposal, asks=False)


def card(survey: Survey, outcome: Outcome, proposal: Proposal, asks: bool = True) -> None:
    def drawn() -> tuple[dict[str, str], str]:
        about = shortcut.card(survey, outcome, proposal)
        return about, shortcuts.grid(about, survey.pixels)

    about, grid = surveys.kept(survey, (outcome, proposal.id), drawn)
    with st.container(border=True):
        st.markdown(text.plain(about["sentence"]))
        st.html(grid)
        if not asks:
            return
        if proposal.basis != "tags":
            _question(survey, proposal, about["word"])
        tinted = "Tinted groups are the exceptions. " if proposal.goes_with_label else ""
        doubt = "" if proposal.is_known else ", and those in doubt"
        st.caption(f"{text.plain(about['standing'])} {tinted}The counts leave out the test set{doubt}.")
        if survey.pixels.inventory and not proposal.is_known and proposal.rule.contexts <= _MOST_NAMED:
            _naming(survey, proposal)


def _question(survey: Survey, proposal: Proposal, word: str) -> None:
    answered = proposal.decision and not proposal.same_as
    what = f"the {word}" if word != "context" else "what sets the exceptions apart"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Should {what} matter where the model will be used?**", width="content")
        for answer, label in ({"": "Change my answer"} if answered else _ANSWERS).items():
            st.button(
                label, f"{answer} {proposal.id}", on_click=decisions.decide, args=(survey.plan, proposal.id, answer)
            )


def _naming(survey: Survey, proposal: Proposal) -> None:
    usual = shortcut.context_names(proposal, survey.pixels.spec.classes)
    with text.fold("Name these contexts", of=proposal.id), st.form(f"names {proposal.id}", border=False):
        typed = [
            st.text_input(
                f"Your name for “{text.plain(name)}”", name if proposal.names else "", 30, f"name {proposal.id} {place}"
            )
            for place, name in enumerate(usual)
        ]
        st.caption(f"On the command line this rule is `{proposal.id}`.")
        if not st.form_submit_button("Use these names"):
            return
        names = [" ".join(own.split()) for own in typed]
        if any(names) and (not all(names) or len(set(names)) < len(names)):
            st.error("Give each context a name of its own, or clear them all.")
            return
    decisions.name(proposal.id, names)
    st.rerun()
