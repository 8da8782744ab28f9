"""The draft's survey of shortcuts, worked out once for all visitors, and what comes of it under the user's answers."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import streamlit as st

from lacim_core.analysis.survey import Outcome, Survey
from lacim_core.config.recipe import Recipe
from lacim_core.data.dataset import Dataset
from lacim_core.models.plan import Plan
from lacim_core.networks import is_backbone
from lacim_core.workspace import device
from ui.shell import data, decisions, locations

T = TypeVar("T")
_MOST_SURVEYS, _MOST_KEPT = 6, 64
_SAMPLES = (150, 600)  # training pictures, for a first look
_surveys: OrderedDict[Recipe, Survey] = OrderedDict()
_kept: "WeakKeyDictionary[Survey, OrderedDict[Any, Any]]" = WeakKeyDictionary()


def of(plan: Plan, first_look: Callable[[Survey, Outcome], None] | None = None) -> Survey:
    """While a backbone reads a large set, `first_look` is shown a sample's rules. What it has read is kept on disk."""
    dataset = data.built(plan)
    if (known := _surveys.get(plan.recipe)) and known.pixels is dataset:
        return known
    with locations.progress_shown():
        early = st.empty()
        if first_look and (some := _sample(plan, dataset)):
            sample = Survey.of(plan, some, device.for_pages())
            with early.container():
                st.info(f"A first look, at {len(some.train):,} of your pictures. It may change.")
                first_look(sample, sample.outcome(replace(plan.method_options, anchor="learned")))  # type: ignore[call-arg]
        survey = Survey.of(plan, dataset, device.for_pages())
        with st.spinner("Looking for shortcuts…"):
            survey.outcome(plan.method_options, everything=True)
    early.empty()
    _surveys[plan.recipe] = survey
    if len(_surveys) > _MOST_SURVEYS:
        _surveys.popitem(last=False)
    return survey


def outcome(survey: Survey) -> Outcome:
    """As the user has decided. An answer or a name for a rule that the data no longer has is dropped, and that is
    said."""
    plan = survey.plan
    known = {own.id: own for own in _under(survey, plan.method_options).finding.proposals}
    for id in decisions.verdicts(plan).keys() - known.keys():
        decisions.decide(plan, id, "")
        st.toast("A shortcut that you answered is no longer found in this data, so that answer was dropped.")
    for id, names in decisions.names().items():
        if id in known and len(names) != known[id].rule.contexts:
            decisions.name(id, ())
            st.toast("A shortcut now has another number of contexts, so their names were dropped.")
    return _under(survey, data.planned(decisions.applied(plan.recipe)).method_options)


def kept(survey: Survey, key: Any, make: Callable[[], T]) -> T:
    """For what is slow to work out from a survey. It goes when the survey does."""
    own = _kept.setdefault(survey, OrderedDict())
    if key not in own:
        with locations.progress_shown():
            own[key] = make()
        while len(own) > _MOST_KEPT:
            own.popitem(last=False)
    return own[key]


def _under(survey: Survey, options: Any) -> Outcome:
    return kept(survey, options, lambda: survey.outcome(options, everything=True))


def _sample(plan: Plan, dataset: Dataset) -> Dataset | None:
    """None if all the rows take little longer. It has no files, so that its rules are not saved."""
    size = min(max(len(dataset.train) // 7, _SAMPLES[0]), _SAMPLES[1])
    if not is_backbone(plan.method_options.network) or len(dataset.train) <= 2 * size:
        return None
    return replace(dataset, train=dataset.train[:size], inventory=None, spare_validation=False)
