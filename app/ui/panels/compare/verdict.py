"""Which of two models to use."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from lacim_core.analysis import comparison
from lacim_core.analysis.metrics import paired_test
from lacim_core.data.samples import Samples
from lacim_core.errors import InputError
from lacim_core.models.model import Model
from lacim_core.reports import shortcuts
from lacim_core.shortcuts.forecast import Forecast
from lacim_core.shortcuts.verdict import Verdict
from ui.panels.compare import cards
from ui.shell import data, state
from ui.shell.data import Side
from ui.widgets import text


def unfairness(a: Side, b: Side) -> None:
    if not _same_data(a.model, b.model):
        st.warning("These models were trained or tested on different data, so this is not a fair race.")
    if words := cards.budgets_differ(a.model.plan, b.model.plan):
        st.warning(f"These models had different budgets: {text.plain(words)}.")


def of(a: Side, b: Side) -> Verdict | None:
    """None unless they are two classifiers of the same data."""
    if a.name == b.name or not _same_data(a.model, b.model) or "interval" not in a.model.result["test"]:
        return None
    plans, results = [a.model.plan, b.model.plan], [a.model.result, b.model.result]
    return comparison.verdict(plans, results, [a.short, b.short], _p_value(a.model, b.model))


def show(a: Side, b: Side) -> None:
    if a.name == b.name and state.get("trained"):
        st.info("A second model is still training. Until it is done, A and B are the same.")
    elif a.name == b.name:
        st.info("A and B are the same model, so there is nothing to compare. Choose or train another.")
    elif found := of(a, b):
        told(found)


def told(verdict: Verdict) -> None:
    icon = ":material/balance:" if verdict.use is None else ":material/recommend:"
    st.info(f"**{text.plain(verdict.headline)}** {text.plain(' '.join(verdict.reasons))}", icon=icon)


def forecasts_of(sides: Sequence[Side]) -> list[Forecast] | None:
    if not sides[0].model.source.own_data:
        return None
    return comparison.forecasts([side.model.plan for side in sides], [side.model.result for side in sides])


def forecast(forecasts: Sequence[Forecast], names: Sequence[str], inputs: str) -> None:
    _table(["What to expect", *names], shortcuts.forecast_rows(forecasts, inputs))
    _table(["Group", inputs.capitalize(), *names], shortcuts.group_rows(forecasts))
    guessed = " No context is recorded, so the groups are estimated." if forecasts[-1]["guessed"] else ""
    st.caption(
        f"Each of your training {inputs} was answered by a fit that left it out. A **group** is one class in one "
        f"{forecasts[-1]['word']}, and if that changes every group counts equally. Ranges are 95% intervals.{guessed}"
    )


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    unique = [name + " " * place for place, name in enumerate(heading)]
    st.dataframe(pd.DataFrame(rows, columns=unique), hide_index=True, height="content" if len(rows) < 16 else "auto")


def _same_data(a: Model, b: Model) -> bool:
    digests = {model.result.get("data_digest") for model in (a, b)} - {None}
    return (a.source.options, a.recipe.data) == (b.source.options, b.recipe.data) and len(digests) < 2


def _p_value(a: Model, b: Model) -> float | None:
    try:
        dataset = data.trained_on(a)
    except InputError:
        return None
    same = dataset.test.subject.unique().numel() == a.result["test"]["count"]
    return _paired(a, b, dataset.test) if same and not (dataset.caveat and a.frozen is None) else None


@st.cache_resource(max_entries=64, show_spinner="Running the paired test…", hash_funcs=data.BY_CONTENT)
def _paired(a: Model, b: Model, _test: Samples) -> float:
    if a.backbone or b.backbone:
        logits = [model.over(_test, model.logits) for model in (a, b)]
    else:  # One pass, since drawing the inputs costs more than answering them.
        logits = _test.mapped(a.logits, b.logits)
    first, second = (own.argmax(1) == _test.y for own in logits)
    return paired_test(first, second, _test, a.plan.by_balance)[1]
