"""A dataset's proposed rules, each with its pictures, its cost and the user's verdict."""

from collections import OrderedDict
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import streamlit as st

from lacim_core.analysis.metrics import with_interval
from lacim_core.analysis.survey import Survey, standing
from lacim_core.config.recipe import Recipe
from lacim_core.methods.confounding.anchor import AnchorOptions
from lacim_core.methods.confounding.rules import Proposal
from lacim_core.models.plan import Plan
from lacim_core.networks import words
from lacim_core.reports import shortcuts
from lacim_core.teaching import classroom
from lacim_core.workspace import device
from ui.shell import data, decisions, locations
from ui.widgets import text

_MOST_SURVEYS = 6
_surveys: OrderedDict[Recipe, Survey] = OrderedDict()
_kept: "WeakKeyDictionary[Survey, dict[Any, Any]]" = WeakKeyDictionary()


def survey_of(plan: Plan) -> Survey:
    """While a backbone reads a large set, the rules of a sample are shown. What it has read is kept on disk."""
    dataset = data.built(plan)
    if (known := _surveys.get(plan.recipe)) and known.pixels.test is dataset.test:
        return known
    with locations.progress_shown():
        early = st.empty()
        if first := Survey.sample_size(plan, dataset):
            sample = Survey.of(plan, dataset, device.for_pages(), first)
            with early.container():
                st.info(f"A first look, at {first:,} of the {len(dataset.train):,} training pictures. It may change.")
                for proposal in sample.found.proposals[:2]:
                    card(sample, proposal)
        survey = Survey.of(plan, dataset, device.for_pages())
        with st.spinner("Looking for rules…"):
            assert survey.found
    early.empty()
    _surveys[plan.recipe] = survey
    if len(_surveys) > _MOST_SURVEYS:
        _surveys.popitem(last=False)
    return survey


def proposals_of(survey: Survey) -> list[Proposal]:
    """As the user has decided them."""
    plan, known = survey.plan, {own.id for own in survey.found.proposals}
    chosen = decisions.options(plan)
    if not set(filter(None, chosen.get("confirm", "").split(","))) <= known:
        for id in chosen.pop("confirm").split(","):
            decisions.decide(plan, id, "confirm" if id in known else "")
        chosen = decisions.options(plan)
    options = data.planned(replace(plan.recipe, options={**plan.recipe.options, **chosen})).method_options
    assert isinstance(options, AnchorOptions)
    kept = _kept.setdefault(survey, {})
    if kept.get("proposals", [None])[0] != options:
        with locations.progress_shown():
            kept["proposals"] = options, survey.proposals(options)
    return kept["proposals"][1]


def name_next(survey: Survey, proposals: list[Proposal]) -> None:
    """Name one more rule and draw the page again, so that nobody waits for all of them."""
    kept = _kept.setdefault(survey, {})
    if not words.is_at_hand():
        return
    for proposal in proposals:
        if survey.can_be_named(proposal) and ("words", proposal.id) not in kept:
            with locations.progress_shown():
                kept["words", proposal.id] = survey.words(proposal)
            st.rerun()
    named = {own.id: survey.names(own, kept["words", own.id]) for own in proposals if ("words", own.id) in kept}
    decisions.remember_names(survey.plan, named)


def offer_words(survey: Survey) -> None:
    if words.is_at_hand() or classroom.is_on() or not survey.pixels.spec.is_image:
        return
    label = f"Name the rules in words (downloads {words.DOWNLOAD_MB} MB, once)"
    if st.button(label, icon=":material/download:", help="It fetches Google's SigLIP. Your pictures stay here."):
        with locations.progress_shown():
            words.fetch()
        st.rerun()


def card(survey: Survey, proposal: Proposal, open_to_verdict: bool = False) -> None:
    kept = _kept.setdefault(survey, {})
    named = kept.get(("words", proposal.id))
    if (entry := kept.get(("card", proposal.id))) is None or entry[0] is not proposal.rule or entry[1] != named:
        values = shortcuts.rule_values(survey, proposal, named)
        entry = kept["card", proposal.id] = proposal.rule, named, values, shortcuts.grid(values)
    values, grid = entry[2:]
    with st.container(border=True):
        badge = ":blue-badge[Discounted]" if proposal.used else ":gray-badge[Left alone]"
        st.markdown(f"{badge} **{text.plain(values['sentence'])}**")
        st.html(grid)
        if cost := values["cost"]:
            help = "Quick linear models, scored on training inputs that they were not fitted to. Classes count equally."
            titles = {"exceptions": f"the {cost['exceptions']['count']:,} exceptions", "others": "the usual ones"}
            for column, (name, title) in zip(st.columns(2), titles.items(), strict=True):
                plain, change = cost[name]["accuracy"], cost["discounted"][name]["accuracy"] - cost[name]["accuracy"]
                column.metric(
                    f"A plain model, on {title}",
                    f"{plain:.0%}",
                    f"{100 * change:+.0f} points with the rule discounted",
                    help=f"{with_interval(cost[name])}. {help}",
                )
        st.caption(f"Rule `{proposal.id}`. {standing(proposal)}")
        if open_to_verdict:
            with st.container(horizontal=True):
                _verdict(survey.plan, proposal)


def _verdict(plan: Plan, proposal: Proposal) -> None:
    labels = {"confirm": "Confirm: it is a shortcut", "dismiss": "Dismiss: it should count"}
    for verdict, label in ({"": "Take it back"} if proposal.decision else labels).items():
        st.button(label, f"{verdict} {proposal.id}", on_click=decisions.decide, args=(plan, proposal.id, verdict))
