"""What a model found and ignored, in words and in pictures."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from lacim_core.analysis.metrics import with_interval
from lacim_core.analysis.report import describe_shortcut, shortcut_heading, shortcut_status
from lacim_core.data.samples import Samples
from lacim_core.errors import InputError
from lacim_core.models.model import Model
from lacim_core.models.results import Result, rules_of
from ui.shell import data
from ui.shell.data import Side
from ui.widgets import pictures, text

_ICONS = {
    "found": "search",
    "suspected": "help",
    "proposed": "rule",
    "dismissed": "close",
    "none": "check",
    "untestable": "block",
}
_KINDS = {"follow": "Follow the rule", "break": "Break it"}


def sentence(result: Result) -> str:
    return f"**{shortcut_heading(result)}.** {describe_shortcut(result)}" if "shortcut" in result else ""


def notice(result: Result) -> None:
    if words := sentence(result):
        st.info(words, icon=f":material/{_ICONS[shortcut_status(result)[0]]}:")


def of_sides(sides: Sequence[Side]) -> None:
    """B's finding, or A's if only A looked."""
    if side := next((side for side in reversed(sides) if _illustrated(side.model)), None):
        text.section(f"The rule that {side.letter} {'found' if _is_found(side.model) else 'suspects'}")
        rules(side.model)


def _illustrated(model: Model) -> list[dict[str, Any]]:
    return [rule for rule in rules_of(model.result) if "classes" in rule]


def rules(model: Model) -> None:
    if not (found := _illustrated(model)):
        return
    st.caption(
        "Training inputs of each class that follow the rule, beside those that break it. What differs between the "
        "two is what the rule sees. Accuracy is the model's, on held-out inputs of each kind."
    )
    train = _training_set(model)
    tabs = st.tabs([f"Rule {number + 1}" for number in range(len(found))]) if len(found) > 1 else [st.container()]
    for tab, rule in zip(tabs, found, strict=True):
        with tab:
            if column := rule["column"]:
                name = (
                    model.source.context_word
                    if column["name"] == "context" and not model.source.own_data
                    else column["name"]
                )
                st.markdown(
                    f"Of the recorded columns, it best matches **{text.plain(name)}**, which explains "
                    f"{column['match']:.0%} of it."
                )
            elif model.spec.contexts or len(model.spec.environments) > 1:
                st.markdown("It matches no recorded column.")
            for entry in rule["classes"]:
                _of_class(entry, model, train)


def _is_found(model: Model) -> bool:
    return shortcut_status(model.result)[0] == "found"


def _training_set(model: Model) -> Samples | None:
    if len(model.spec.shape) == 1:
        return None
    try:
        dataset = data.trained_on(model)
    except InputError as error:
        st.caption(f"The pictures cannot be shown. {text.sentence(str(error))}")
        return None
    counted = {entry["label"]: entry for entry in _illustrated(model)[0]["classes"]}
    if any(
        int((dataset.train.y == model.spec.classes.index(label)).sum()) != sum(entry[k]["trained"] for k in _KINDS)
        for label, entry in counted.items()
    ):
        st.caption("The data is no longer what this model trained on, so its pictures are not shown.")
        return None
    return dataset.train


def _of_class(entry: dict[str, Any], model: Model, train: Samples | None) -> None:
    for column, (kind, title) in zip(st.columns(2, gap="large"), _KINDS.items(), strict=True):
        own = entry[kind]
        with column:
            accuracy = f"Accuracy {with_interval(own)}" if "accuracy" in own else "None were held out"
            st.markdown(
                f"**{text.plain(entry['label'])}: {title.lower()}**, {own['trained']:,} in training  \n{accuracy}"
            )
            if train is not None and own["rows"]:
                shown = train[own["rows"]].loaded().x
                pictures.strip(shown, [""] * len(shown), 56 if pictures.is_tiny(model.spec.shape) else 64)
