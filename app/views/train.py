"""Start runs, watch them, and manage past ones."""

from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, quote

import streamlit as st

from lacim_core.config.options import Option, declared
from lacim_core.config.recipe import MAX_SEED, Recipe
from lacim_core.data.source import OwnData, Source
from lacim_core.errors import InputError
from lacim_core.methods.defaults import unsuited
from lacim_core.methods.options import Options
from lacim_core.models.plan import PRESET, Plan
from lacim_core.teaching import classroom
from ui.panels.train import crossval, device, progress, runs
from ui.panels.train.variants import SHARED, Variant, recommended, variants
from ui.shell import advice, data, decisions, draft, locations, pages, state
from ui.widgets import forms, text

SEED = Option("Seed", "It decides the first weights and every random draw.", int, high=MAX_SEED)


def opening(source: Source, recipe: Recipe) -> dict[str, Any]:
    """What the form shows until the user changes it."""
    usual = dict(Plan.of(recipe).recipe.options)
    return usual | dict(source.lesson_options) if usual["network"] == "compact" else usual


def changed_options() -> dict[str, str]:
    """Of single methods, each named as VARIANT.OPTION."""
    return dict(parse_qsl(state.get("options"), keep_blank_values=True, separator=";"))


def remembered(option: Option, name: str, usual: Any, unusual: list[str], variant: str = "") -> Any:
    """A widget whose value is in the address, and in `unusual`, once it is changed. An address can name no folder."""
    slot = f"{variant}.{name}"
    try:
        value = option.parse(name, changed_options().get(slot, usual) if variant else state.get(name) or usual)
        classroom.check(Recipe(options={name: value}))
        if value not in (*option.choices, usual, st.session_state.get(f"typed {slot}")) and option.choices:
            value = usual
    except InputError:
        value = usual
    key = f"{state.get('dataset')} {slot} {usual}"

    def changed() -> None:
        st.session_state[f"typed {slot}"] = chosen = st.session_state[key]
        if not variant:
            state.put(**{name: "" if chosen == usual else chosen})
            return
        kept = {own: text for own, text in changed_options().items() if own != slot}
        kept |= {} if chosen == usual else {slot: str(chosen)}
        state.put(options=";".join(f"{own}={quote(text, ',: ')}" for own, text in kept.items()))

    if (chosen := forms.widget(option, value, key, name, changed)) != usual and not option.separators:
        unusual.append(f"{option.label}: {forms.in_words(name, str(chosen))}")
    return chosen


def method_choice(source: Source, known: dict[str, Variant]) -> list[str]:
    """Three that suit the data, of which the first two are ticked, and all the others folded away."""
    offered = recommended(source)
    names = state.get("methods").split(",") if state.get("methods") else offered[:2]
    names = [name for name in dict.fromkeys(names) if name in known]

    listed = dict.fromkeys([*offered, *names, *(name for name, own in known.items() if not own.options)])
    titles = {name: known[name].title_on(draft.plan()) for name in listed}

    def choose(chosen: list[str]) -> None:
        state.put(methods=",".join(chosen) or "none")

    st.markdown("**Models** to train")
    for name in dict.fromkeys([*offered, *names]):
        st.session_state[key := f"train {name}"] = name in names
        after = [own for own in names if own != name] if name in names else [*names, name]
        label = f"**{titles[name]}**: {known[name].summary_on(source)}"
        st.checkbox(label, key=key, on_change=choose, args=(after,), wrap=True)
    with text.fold("Other methods"):
        binding = state.bound("methods", names, changed=choose)
        st.multiselect("Methods", list(titles), format_func=titles.__getitem__, **binding)
    return names


def new_runs() -> None:
    plan, known = draft.plan(), variants()
    dataset, source = plan.recipe.dataset, plan.source
    left, right = st.columns([2, 3], gap="large")
    with left:
        if source.own_data:
            locations.show_chosen(dataset)
        draft.preset_choice("How it is used" if source.own_data else f"Training data: {source.title.lower()}")
        if source.kind != "vectors" and not source.own_data:
            pages.link("environments", "Edit the environments")
    with right:
        names = method_choice(source, known)
    shared: dict[str, Any] = dict(draft.options())
    chosen: dict[str, dict[str, Any]] = {}
    unusual: list[str] = []  # what the user has changed, to be named where it cannot be overlooked

    def recipe(variant: Variant, options: dict[str, Any], seed: int = 0) -> Recipe:
        return Recipe(dataset, variant.method.name, seed, shared | variant.options | options, plan.recipe.data)

    with text.fold("Options"):
        by = crossval.way(source) if isinstance(source, OwnData) else "once"
        if source.kind == "vectors" or not source.presets:  # No other page edits its options.
            draft.apply(forms.form(draft.editable(), plan.recipe.options))
        seed_column, *columns = st.columns(4)
        with seed_column:
            seed = remembered(SEED, "seed", 0, unusual)
        # One value of each for all, so that the methods get the same encoder and budget.
        for column, name in zip(columns, SHARED, strict=True):
            option = PRESET if name == "preset" else declared(Options)[name]
            if name == "network":
                option = replace(option, choices=tuple(own for own in option.choices if not unsuited(own, source)))
            with column:
                if name != "preset" or not classroom.is_on():
                    usual = opening(source, recipe(known["erm"], {}))
                    shared[name] = remembered(option, name, usual.get(name, "default"), unusual)
        for tab, name in zip(
            st.tabs([known[name].title_on(plan) for name in names]) if names else (), names, strict=True
        ):
            with tab:
                usual = opening(source, recipe(known[name], {}))
                chosen[name] = {}
                for own, option in forms.cells(known[name].editable(source, usual["network"])):
                    chosen[name][own] = remembered(option, own, usual[own], unusual, name)
    if by != "once":
        unusual.append("Cross-validation")
    if unusual:
        st.caption(text.plain(f"Changed under Options. {'; '.join(dict.fromkeys(unusual))}."))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        pressed = st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=not names)
        device.show()
    if pressed and forms.all_valid():
        try:
            if source.own_data and plan.data:
                data.forget(plan.data)
            if source.kind != "vectors" and by == "once":
                draft.dataset()  # Data that is missing or does not fit is refused here, before a run exists.
            recipes = [decisions.applied(recipe(known[name], chosen[name], seed)) for name in names]
            progress.start(crossval.expanded(recipes, by))
        except InputError as error:
            advice.show(str(error))


text.heading(
    "Train",
    "Train a plain model and LaCIM on the same data, and then compare them. Training goes on if you leave this page.",
)
progress.keep_warm()
new_runs()
text.section("Your runs")
runs.show()
