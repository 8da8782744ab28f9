"""The dataset and the two models that every page works with."""

import streamlit as st

from lacim_core.datasets import SOURCES
from lacim_core.errors import InputError
from lacim_core.paths import product_root
from ui import data, state, text

_OPENING = {"digits": ("erm", "lacim-anchored"), "simulation": ("lacim-pooled", "lacim-ds")}


def draw() -> None:
    with st.sidebar:
        if (dataset := state.get("dataset")) not in SOURCES:
            state.put(dataset=(dataset := state.DEFAULTS["dataset"]))
        binding = state.bound("dataset", dataset)
        binding["on_change"] = lambda: state.put(dataset=st.session_state[binding["key"]], a="", b="", priors="")
        st.selectbox("Dataset", list(SOURCES), format_func=lambda name: SOURCES[name].title, **binding)

        choices, problems = data.choices(dataset)
        if not choices:
            raise InputError(f"{product_root() / 'pretrained'} holds no model of {dataset}: install the app again")
        if missing := [name for name in (state.get("a"), state.get("b")) if name and name not in choices]:
            st.toast(text.plain(f"{missing[0][:80]} is not on this machine, so another model is shown."))
        first, second = (f"{dataset}-{method}" for method in _OPENING[dataset])
        a = _pick("a", choices, first, "Usually the baseline.")
        alike = {name: choice for name, choice in choices.items() if choice.plan.variant == choices[a].plan.variant}
        _pick("b", alike, second, "Only models that take the same kind of image as A are listed.")
        for problem in problems:
            st.warning(text.plain(problem))


def compare_with_baseline(name: str) -> None:
    """Make a model B. A becomes the plain classifier that trained on the most similar data, if there is one."""
    plan = data.model(name).plan
    others = [
        choice
        for choice in data.choices(plan.recipe.dataset)[0].values()
        if choice.plan.variant == plan.variant and choice.name != name
    ]

    def likeness(choice: data.Choice) -> tuple[bool, bool]:
        return choice.plan.source.options == plan.source.options, choice.plan.recipe.method == "erm"

    state.put(dataset=plan.recipe.dataset, a=max(others, key=likeness).name if others else name, b=name)


def _pick(slot: str, choices: dict[str, data.Choice], usual: str, help: str) -> str:
    name = next(name for name in (state.get(slot), usual, *choices) if name in choices)
    state.put(**{slot: name})
    st.selectbox(
        f"Model {slot.upper()}",
        list(choices),
        format_func=lambda name: choices[name].label,
        help=help,
        **state.bound(slot, name),
    )
    plan = choices[name].plan
    changes = ", ".join(f"{option}={value}" for option, value in plan.changes().items())
    origin = "pretrained" if choices[name].pretrained else f"seed {plan.recipe.seed}"
    st.caption(text.plain(f"{plan.recipe.method}, {origin}{', ' * bool(changes)}{changes}"))
    return name
