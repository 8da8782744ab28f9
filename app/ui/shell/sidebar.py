"""The dataset and the two models that every page works with."""

import streamlit as st

from lacim_core.data import SOURCES
from ui.components import sharing
from ui.shell import data, pages, state
from ui.widgets import text


def draw() -> None:
    with st.sidebar:
        if st.session_state["page"] != "lessons":  # A lesson brings its own models.
            _models()
        sharing.buttons()


def _models() -> None:
    source = SOURCES[dataset := state.get("dataset")]
    binding = state.bound("dataset", dataset)
    binding["on_change"] = lambda: state.put(
        dataset=st.session_state[binding["key"]], **dict.fromkeys(state.OF_A_DATASET, "")
    )
    st.selectbox("Dataset", list(pages.datasets()), format_func=lambda name: SOURCES[name].title, **binding)
    choices, problems = data.choices(dataset)
    if missing := [name for name in (state.get("a"), state.get("b")) if name and name not in choices]:
        st.toast(text.plain(f"{missing[0][:80]} is not among your models, so it is not shown."))
    if choices:
        labels = data.labels(
            {name: own.plan for name, own in choices.items()}, [name for name, own in choices.items() if own.pretrained]
        )
        a = _pick("a", choices, labels, source.opening[0], "Usually the baseline.")
        alike = {name: choice for name, choice in choices.items() if choice.shares_test_with(choices[a])}
        _pick(
            "b", alike, labels, source.opening[1], "Only models that can be shown the same test inputs as A are listed."
        )
    else:
        state.put(a="", b="")
        st.caption("Your models appear here once they are trained.")
    for problem in problems:
        st.warning(text.plain(problem))


def compare_with_baseline(name: str) -> None:
    """Make a model B. A becomes the plain classifier that trained on the most similar data, if there is one."""
    plan = data.model(name).plan
    choices = data.choices(plan.recipe.dataset)[0]
    others = [choice for choice in choices.values() if choice.shares_test_with(choices[name]) and choice.name != name]

    def likeness(choice: data.Choice) -> tuple[bool, bool, bool]:
        own = choice.plan
        same = own.method_options.steps == plan.method_options.steps
        return own.source.options == plan.source.options, own.recipe.method == plan.source.opening[0], same

    if state.get("dataset") != plan.recipe.dataset:
        state.put(**dict.fromkeys(state.OF_A_DATASET, ""))
    state.put(dataset=plan.recipe.dataset, a=max(others, key=likeness).name if others else name, b=name)


def _pick(slot: str, choices: dict[str, data.Choice], labels: dict[str, str], method: str, help: str) -> str:
    usual = [name for name, choice in choices.items() if choice.plan.recipe.method == method]
    usual.sort(
        key=lambda name: (
            choices[name].plan.anchor != "learned",
            choices[name].pretrained and len(choices[name].changes),
        )
    )
    name = next(name for name in (state.get(slot), *usual, *choices) if name in choices)
    state.put(**{slot: name})
    st.selectbox(
        f"Model {slot.upper()}",
        list(choices),
        format_func=labels.__getitem__,
        help=help,
        **state.bound(slot, name),
    )
    plan = choices[name].plan
    changes = ", ".join(f"{option}={value}" for option, value in choices[name].changes.items())[:200]
    origin = "pretrained" if choices[name].pretrained else f"seed {plan.recipe.seed}"
    st.caption(text.plain(f"{plan.recipe.method}, {origin}{', ' if changes else ''}{changes}"))
    return name
