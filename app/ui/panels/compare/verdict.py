"""Which of two models is ahead."""

import streamlit as st

from lacim_core.analysis.metrics import paired_test
from lacim_core.analysis.report import discounts
from lacim_core.data.samples import Samples
from lacim_core.errors import InputError
from lacim_core.models.model import Model
from ui.panels.compare import cards
from ui.shell import data
from ui.shell.data import Side
from ui.widgets import text

_LEVEL = 0.05


def unfairness(a: Side, b: Side) -> None:
    if not _same_data(a.model, b.model):
        st.warning("These models were trained or tested on different data, so this is not a fair race.")
    if words := cards.budgets_differ(a.model.plan, b.model.plan):
        st.warning(f"These models had different budgets: {text.plain(words)}.")


def show(a: Side, b: Side) -> None:
    if a.name == b.name:
        st.info("A and B are the same model, so there is nothing to compare. Choose or train another.")
        return
    if not _same_data(a.model, b.model) or "interval" not in a.model.result["test"]:
        return
    scores = {side.letter: cards.measured(side.model.plan, side.model.result["test"]) for side in (a, b)}
    behind, ahead = sorted((a, b), key=lambda side: scores[side.letter]["accuracy"])
    low, high = scores[behind.letter], scores[ahead.letter]
    measure = "balanced accuracy" if cards.by_balance(a.model.plan) else "accuracy"
    points = f"{100 * (high['accuracy'] - low['accuracy']):.1f} points of {measure}"
    if (p := _p_value(a.model, b.model)) is None:
        clear = low["interval"][1] < high["interval"][0]
        overlap = "do not overlap" if clear else "overlap"
        why = f"Their test set is not at hand for a paired test. The intervals {overlap}."
    else:
        clear = p < _LEVEL
        chance = "< 0.001" if p < 0.001 else f"= {p:.2g}"
        why = f"A paired test on the same test set gives p {chance}, for this one seed."
    if idle := [side.letter for side in (a, b) if "shortcut" in side.model.result and not discounts(side.model.result)]:
        why += f" {' and '.join(idle)} discounted nothing, so no difference is the confounder's doing."
    if clear:
        title = f"{ahead.letter}: {ahead.model.method.title}" if ahead.letter in idle else ahead.title
        st.info(f"**{text.plain(title)}** is ahead in the test, by {points}. {why}")
    else:
        st.info(f"Neither model is clearly ahead: they differ by {points}. {why}")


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
    return paired_test(first, second, _test, cards.by_balance(a.plan))[1]
