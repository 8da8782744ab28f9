"""Edit the training priors, and see what they can teach."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st
import torch
from streamlit.delta_generator import DeltaGenerator

from lacim_core.analysis.environments import diagnose
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import MIN_SIZE, Priors, usual_context
from lacim_core.data.samples import DataSpec
from lacim_core.data.source import ContextSource, Source
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from ui.panels.explore import learned_prior
from ui.shell import data, draft, pages, state
from ui.widgets import forms, pictures, priors_table, sketch, text


def diagnosis(priors: Priors, dataset: Dataset, word: str, answer: DeltaGenerator) -> None:
    sizes = dataset.train.environment.bincount().tolist()
    found = diagnose(priors, sizes, len(dataset.spec.contexts))
    answer.markdown(
        f"A model that reads only the {word} would score **{found.shortcut_accuracy:.0%}** in training and "
        f"**{found.shortcut_test_accuracy:.0%}** in the test. About **{found.rule_breakers:,}** of the {sum(sizes):,} "
        f"training images are **exceptions**, which lack their class's usual {word}."
    )
    spread(priors, dataset.spec.classes, word)
    if found.test_outside:
        st.caption("The test lies **outside** all that training shows, so a model must reach beyond it.")
    else:
        st.caption("The test lies **inside** what training shows: it is a mixture of these environments.")
    if found.too_alike:
        st.warning(
            "These environments are too alike to reveal a shortcut. Move their percentages further apart, or give "
            "them more images."
        )
    else:
        st.success("These environments differ enough to reveal a shortcut.")


def spread(priors: Priors, classes: tuple[str, ...], word: str) -> None:
    """Each environment's prior and the test's, on a line for each class that differs."""
    rates = np.vstack([priors.agreement, priors.test_agreement])
    names = classes if np.ptp(rates, axis=1).any() else [""]
    rows = {name: (trained, test) for name, (*trained, test) in zip(names, rates.T.tolist(), strict=False)}
    sketch.ranges(sketch.percent(f"Images with the usual {word}"), rows, "Training environments", "Test")


def training_data(plan: Plan) -> Dataset:
    """Drawn training data does not depend on the test's prior, so its slider need not draw it again."""
    if plan.source.own_data:
        return data.built(plan)
    options = {name: value for name, value in draft.options().items() if name != "test_agreement"}
    return data.built(data.planned(replace(plan.recipe, options=options)))


def most_images(plan: Plan) -> int | None:
    """That the training environments can share."""
    if plan.source.own_data:
        return None
    kept = {name: value for name, value in draft.options().items() if name in (*plan.source.variant_options, "source")}
    try:
        return len(data.built(data.planned(replace(plan.recipe, options=kept))).train)
    except InputError:
        return None


def save(values: dict[str, Any]) -> None:
    sizes = list(values["size"]) * (len(values["agreement"]) // len(values["size"]))
    if (most := most_images(draft.plan())) and (needed := sum(size or MIN_SIZE for size in sizes)) > most:
        raise InputError(f"these environments need {needed:,} images, and there are {most:,}")
    draft.save(draft.options() | values)


def save_test(percent: int) -> None:
    draft.save(draft.options() | {"test_agreement": percent / 100})


def samples(source: Source, dataset: Dataset) -> None:
    spec, train = dataset.spec, dataset.train
    more = ". A frame marks an exception" if dataset.priors else ""
    text.section("Samples", f"The first {source.input_word}s of each environment{more}.")
    count, width = (13, 60) if pictures.is_tiny(spec.shape) else (8, 96)
    for index, name in enumerate(spec.environments):
        own = train[train.environment == index]
        odd = torch.zeros(len(own), dtype=torch.bool)
        if dataset.priors and own.context is not None:
            odd = own.context != usual_context(own.y, len(spec.contexts))
        rows = list(dict.fromkeys([*range(min(count, len(own))), *odd.nonzero()[:1, 0].tolist()]))
        lacking = f"{int(odd.sum()):,} of them without" if odd.any() else "all with"
        lacking = f", {lacking} the usual {source.context_word}" if dataset.priors else ""
        st.markdown(f"**{text.plain(name)}**: {len(own):,} {source.input_word}s{lacking}")
        shown = own[rows].loaded()
        pictures.strip(shown.x, pictures.captions(shown, spec), width, odd[rows].tolist())


def other_options(plan: Plan, priors: Priors) -> None:
    options = draft.editable()
    with text.fold("Settings"):
        if forms.changed(chosen := forms.form(options, plan.recipe.options, 2), options, plan.recipe.options):
            # Rates for each class would not fit another number of classes.
            means = {"agreement": priors.agreement.mean(1).round(3).tolist()}
            means["test_agreement"] = round(float(priors.test_agreement.mean()), 3)
            draft.save(
                draft.options() | (means if chosen.get("labels") != plan.recipe.options.get("labels") else {}) | chosen
            )
            st.rerun()


def design(plan: Plan, priors: Priors, names: ContextSource | DataSpec, answer: DeltaGenerator) -> None:
    classes, contexts, word = names.classes, names.contexts, plan.source.context_word
    left, right = st.columns([3 if len(classes) < 3 else 4, 2], gap="large" if len(classes) < 3 else "medium")
    with left:
        draft.preset_choice()
        st.markdown(
            f"Each row is an **environment**: one source of training data, such as a hospital or a camera. Set how "
            f"often each class has its usual {word} there."
        )
        applied = priors_table.editor(priors_table.to_table(priors, classes, contexts), save)
        if most := most_images(plan):
            st.caption(f"The environments share {most:,} images, and each needs at least {MIN_SIZE}.")
        if priors.paired:
            st.caption("With two shortcuts, each rate is that of either one on its own. They are drawn independently.")
        if not plan.source.own_data:
            other_options(plan, priors)
    with right:
        percent = round(100 * float(priors.test_agreement.mean()))
        binding = state.bound("test agreement", percent, changed=save_test)
        st.slider(f"Test images that have the usual {word}", 0, 100, format="%d%%", **binding)
        diagnosis(priors, training_data(plan), word, answer)
        pressed = st.button("Train on these", type="primary", icon=":material/arrow_forward:", disabled=not applied)
        if pressed and applied and forms.all_valid():
            st.switch_page(pages.path("train"))


def usable_dataset(source: Source) -> Dataset:
    """Priors that the user's data cannot fill must not lock them out of the table."""
    try:
        return draft.dataset()
    except InputError:
        if priors := [name for name in draft.options() if name not in source.variant_options]:
            st.button("Reset the priors", on_click=draft.forget, args=(priors,))
        raise


plan = draft.plan()
source = plan.source
answer = text.title("Environments")
if isinstance(source, ContextSource):
    design(plan, source.priors, source, answer)
elif (given := usable_dataset(source)).priors:
    design(plan, given.priors, given.spec, answer)
else:
    answer.markdown(
        f"An **environment** is one source of data, such as a hospital or a camera. Yours come with the data, and "
        f"training has {len(given.spec.environments)}."
    )
    if source.reads_data:
        pages.link("data", "Choose how the data is split")
samples(source, training_data(plan))
learned_prior.show()
