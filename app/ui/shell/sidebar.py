"""The dataset and the two models that every page works with."""

from typing import Any

import streamlit as st

from lacim_core.data import SOURCES
from lacim_core.models.plan import Plan
from ui.components import sharing
from ui.shell import data, identity, locations, pages, state
from ui.widgets import text


def draw() -> None:
    with st.sidebar:
        if st.session_state["page"] != "lessons":  # A lesson brings its own models.
            _in_use()
        sharing.buttons()
        identity.way_back()


def _in_use() -> None:
    dataset = state.get("dataset")
    trained = state.get("trained").split(",") if state.get("trained") else []
    # Before the models are listed, so that a run which ends in between is not let go unseen.
    if trained and not any(run.name in trained and run.state.active for run in identity.runs()):
        state.put(trained="")
    choices, problems = data.choices(dataset)
    _take_up_trained(trained, choices)
    if st.session_state.pop("palette changed", False):
        _follow_the_palette(choices)
    if missing := [name for name in (state.get("a"), state.get("b")) if name and name not in choices]:
        st.toast(text.plain(f"{missing[0][:80]} is not among your models, so it is not shown."))
    legend = st.container(key="legend", gap=None)
    with st.expander("Change the dataset or models", type="compact", key="dataset and models"):
        binding = state.bound("dataset", dataset, changed=state.choose_dataset)
        st.selectbox("Dataset", list(pages.datasets()), format_func=lambda name: SOURCES[name].title, **binding)
        _pick_both(choices)
    locations.note_chosen()
    if st.session_state["page"] != "your_scan":  # It names its own.
        with legend:
            _legend(dataset, choices)
    for problem in problems:
        st.warning(text.plain(problem))


def _legend(dataset: str, choices: dict[str, data.Choice]) -> None:
    pair = {slot.upper(): choices[state.get(slot)] for slot in "ab" if state.get(slot)}
    source, where = SOURCES[dataset], pair["A"].plan.data if pair else locations.data(dataset)
    st.caption(f"**{text.plain(locations.title(where) if source.own_data and where else source.title)}**")
    labels = data.labels({own.name: own.plan for own in pair.values()}, numbered=False)
    for letter, own in pair.items():
        st.caption(text.plain(f"{letter}: {labels[own.name]}, {'pretrained' if own.pretrained else 'yours'}"))


def _pick_both(choices: dict[str, data.Choice]) -> None:
    if not choices:
        state.put(a="", b="")
        st.caption("Your models appear here once they are trained.")
        return
    choices = dict(sorted(choices.items(), key=lambda pair: pair[1].pretrained))  # The user's own come first.
    labels = data.labels({name: own.plan for name, own in choices.items()})
    labels |= {name: f"{labels[name]} (pretrained)" for name, own in choices.items() if own.pretrained}
    if not (a := _pick("a", choices, labels, _usual_baseline(choices), "Usually the plain model.")):
        state.put(b="")
        return
    held = locations.holding(choices[a].plan)
    if held and (not state.get("data") or st.session_state.get("last a", a) != a):
        state.put(data=held.name)  # It follows the model, so that every page speaks of the same data.
    st.session_state["last a"] = a
    alike = {name: choice for name, choice in choices.items() if choice.shares_test_with(choices[a])}
    if st.session_state.get("b stands in") == state.get("b"):
        state.put(b="")
    st.session_state["b stands in"] = a if len(alike) == 1 else None
    help = "Only models that can be shown the same test inputs as A are listed."
    _pick("b", alike, labels, _usual_rival(choices[a], alike), help)


def _follow_the_palette(choices: dict[str, data.Choice]) -> None:
    """Each model gives way to its twin in the other colours. If either has none, both stay."""
    safe = state.get("palette") == "safe"

    def twin(own: data.Choice) -> str:
        wanted = {name: value for name, value in own.changes.items() if name != "palette"}
        wanted |= {"palette": "safe"} if safe else {}
        same = (other for other in (own, *choices.values()) if other.plan.recipe.method == own.plan.recipe.method)
        return next((other.name for other in same if other.changes == wanted), "")

    twins = {slot: twin(choices[state.get(slot)]) for slot in "ab" if state.get(slot) in choices}
    if all(twins.values()):
        state.put(**twins)
    elif SOURCES[state.get("dataset")].can("handwriting"):
        st.toast("These two models keep the colours that they were trained on. New ones get the chosen colours.")


def compare_with_baseline(name: str) -> None:
    """Show a model beside its counterpart, with the baseline as A."""
    dataset = data.model(name).recipe.dataset
    choices = data.choices(dataset)[0]
    state.choose_dataset(dataset)
    state.put(trained="", **_paired(choices[name], choices))


def _paired(own: data.Choice, choices: dict[str, data.Choice]) -> dict[str, str]:
    """With no counterpart, it stands on both sides."""
    plan = own.plan
    others = [choice for choice in choices.values() if choice.shares_test_with(own) and choice.name != own.name]
    leads = plan.recipe.method in (plan.source.opening[0], "erm")
    others = [choice for choice in others if (not _is_baseline(choice.plan) if leads else _is_baseline(choice.plan))]

    def likeness(choice: data.Choice) -> tuple[Any, ...]:
        other = choice.plan
        same = sum(other.recipe.options[name] == plan.recipe.options[name] for name in ("network", "steps"))
        usual = other.recipe.method == plan.source.opening[leads], other.anchor != "none"
        return other.source.options == plan.source.options, same + (other.recipe.seed == plan.recipe.seed), *usual

    partner = max(others, key=likeness, default=own).name
    return {"a": own.name, "b": partner} if leads else {"a": partner, "b": own.name}


def _is_baseline(plan: Plan) -> bool:
    return plan.recipe.method == plan.source.opening[0] or not plan.recipe.method.startswith("lacim")


def _take_up_trained(names: list[str], choices: dict[str, data.Choice]) -> None:
    """Runs that were started together become the pair, as each finishes."""
    done = {name: choices[name] for name in names if name in choices}
    if done and st.session_state.get("taken up") != list(done):
        last = min(reversed(done.values()), key=lambda choice: _is_baseline(choice.plan))
        pair = _paired(last, done if len(names) > 1 else choices)
        if pair["a"] == pair["b"]:  # Two of a kind were trained, and are compared as they are.
            pair["a"] = next(name for name, choice in done.items() if choice.shares_test_with(last))
        state.put(**pair)
        st.session_state["taken up"] = list(done)


def _usual_baseline(choices: dict[str, data.Choice]) -> str:
    """Of the chosen data, if it has one, and palette. Among equals it is the pretrained one, or else the newest."""
    source = SOURCES[dataset := state.get("dataset")]
    chosen, safe = locations.data(dataset) if source.own_data else None, state.get("palette") == "safe"

    def unlike(choice: data.Choice) -> tuple[Any, ...]:
        plan = choice.plan
        other_palette = (plan.recipe.options.get("palette") == "safe") != safe
        usual = plan.recipe.method == source.opening[0]
        return other_palette, not usual, not _is_baseline(plan), not choice.pretrained, _changes(choice)

    own = [choice for choice in choices.values() if chosen in (None, choice.plan.data)]
    return min(own, key=unlike).name if own else ""


def _usual_rival(first: data.Choice, alike: dict[str, data.Choice]) -> str:
    def unlike(choice: data.Choice) -> tuple[Any, ...]:
        plan = choice.plan
        usual = plan.recipe.method == plan.source.opening[1]
        anchored = plan.anchor == "learned" if choice.pretrained else plan.anchor != "none"
        return choice is first, not usual, _is_baseline(plan), not anchored, not choice.pretrained, _changes(choice)

    return min(alike.values(), key=unlike).name


def _changes(choice: data.Choice) -> int:
    return len(choice.changes) if choice.pretrained else 0


def _pick(slot: str, choices: dict[str, data.Choice], labels: dict[str, str], usual: str, help: str) -> str:
    name = state.get(slot) if state.get(slot) in choices else usual
    state.put(**{slot: name})
    st.selectbox(
        f"Model {slot.upper()}",
        list(choices),
        0 if name else None,
        format_func=labels.__getitem__,
        help=help,
        **state.bound(slot, name or None),
    )
    if not name:
        return ""
    plan = choices[name].plan
    changes = ", ".join(f"{option}={value}" for option, value in choices[name].changes.items())
    changes = locations.without_paths(changes)[:200]
    origin = "pretrained" if choices[name].pretrained else f"seed {plan.recipe.seed}"
    origin += f", on {title}" if (title := locations.title_of(plan)) else ""
    st.caption(text.plain(f"{plan.recipe.method}, {origin}{', ' if changes else ''}{changes}"))
    return name
