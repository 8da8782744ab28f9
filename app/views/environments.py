"""Edit the training priors, and see what they can teach."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st
import torch

from lacim_core.analysis import interventions
from lacim_core.analysis.environments import diagnose
from lacim_core.data.priors import MIN_SIZE, Priors, usual_context
from lacim_core.data.samples import Dataset
from lacim_core.data.source import ContextSource
from lacim_core.errors import InputError
from ui.panels import swaps
from ui.shell import data, draft, pages, state
from ui.widgets import controls, forms, pictures, priors_table, sketch, text


def diagnosis(priors: Priors, dataset: Dataset) -> None:
    sizes = dataset.train.environment.bincount().tolist()
    found = diagnose(priors, sizes, len(dataset.spec.contexts))
    st.markdown(
        f"A rule that sees only the {word} scores **{found.shortcut_accuracy:.0%}** in training and "
        f"**{found.shortcut_test_accuracy:.0%}** in the test. About **{found.rule_breakers:,}** of {sum(sizes):,} "
        "training images break it."
    )
    if found.too_alike:
        st.warning(
            f"These environments are too alike to reveal a shortcut: at this size, {word} goes with the label in the "
            "same way in all of them. A method that only compares environments has nothing to go on.",
            icon=":material/warning:",
        )
    else:
        st.success("These environments differ enough to reveal a shortcut.", icon=":material/check:")
    spread(priors, dataset.spec.classes)
    if found.test_outside:
        st.caption("The test lies **outside** all that training shows, so a model must reach beyond it.")
    else:
        st.caption("The test lies **inside** what training shows: it is a mixture of these environments.")


def spread(priors: Priors, classes: tuple[str, ...]) -> None:
    """Each environment's prior and the test's, on a line for each class that differs."""
    rates = np.vstack([priors.agreement, priors.test_agreement])
    names = classes if np.ptp(rates, axis=1).any() else [""]
    rows = {name: (trained, test) for name, (*trained, test) in zip(names, rates.T.tolist(), strict=False)}
    sketch.ranges(sketch.percent(f"Images with the usual {word}"), rows, "Training environments", "Test")


def training_data() -> Dataset:
    """Drawn training data does not depend on the test's prior, so its slider need not draw it again."""
    if source.own_data:
        return draft.dataset()
    options = {name: value for name, value in draft.options().items() if name != "test_agreement"}
    return data.built(data.planned(replace(plan.recipe, options=options)))


def most_images() -> int | None:
    """That the training environments can share."""
    if source.own_data:
        return None
    kept = {name: value for name, value in draft.options().items() if name in (*source.variant_options, "source")}
    try:
        return len(data.built(data.planned(replace(plan.recipe, options=kept))).train)
    except InputError:
        return None


def save(values: dict[str, Any]) -> None:
    sizes = list(values["size"]) * (len(values["agreement"]) // len(values["size"]))
    if (most := most_images()) and (needed := sum(size or MIN_SIZE for size in sizes)) > most:
        raise InputError(f"these environments need {needed:,} images, and there are {most:,}")
    draft.save(draft.options() | values)


def samples(dataset: Dataset) -> None:
    spec, train = dataset.spec, dataset.train
    more = f", and then one that lacks its usual {word}, if any does" if dataset.priors else ""
    text.section("Samples", f"The first images of each environment{more}.")
    count, width = (13, 60) if pictures.is_tiny(spec.shape) else (8, 96)
    for index, name in enumerate(spec.environments):
        own = train[train.environment == index]
        odd = torch.zeros(len(own), dtype=torch.bool)
        if dataset.priors and own.context is not None:
            odd = own.context != usual_context(own.y, len(spec.contexts))
        rows = list(dict.fromkeys([*range(min(count, len(own))), *odd.nonzero()[:1, 0].tolist()]))
        lacking = f", of which {int(odd.sum()):,} lack the usual {word} (framed)" if dataset.priors else ""
        st.markdown(f"**{text.plain(name)}**: {len(own):,} images{lacking}")
        shown = own[rows].loaded()
        pictures.strip(shown.x, pictures.captions(shown, spec), width, odd[rows].tolist())


def learned_prior() -> None:
    choices = data.choices(state.get("dataset"))[0]
    names = [
        name for name in (state.get("b"), state.get("a"), *choices) if name and choices[name].plan.has_learned_prior
    ]
    if not names:
        return
    model = data.model(names[0])
    spec = model.spec
    text.section(
        "The learned prior",
        f"Images decoded from p(s, z | d_s) by {text.plain(data.sides(names[:1])[0].called)}. "
        "The random draws stay fixed, so only d_s moves them. Nothing is trained again.",
    )
    left, right = st.columns([1, 2], gap="large")
    with left:
        ds = []
        for index, (name, seen) in enumerate(zip(spec.attributes, zip(*spec.environment_ds, strict=True), strict=True)):
            # Far from what it saw the network gives noise, so the slider reaches a few such ranges out.
            rate = all(0 <= value <= 1 for value in seen)
            span = max(max(seen) - min(seen), 0.01 if rate else 0.08 * abs(seen[0]), 0.01)
            low, high = round(min(seen) - 3 * span, 3), round(max(seen) + 3 * span, 3)
            low, high = (max(low, 0.0), min(high, 1.0)) if rate else (low, high)
            ds.append(
                controls.number(
                    f"d_s: {text.plain(name)}", f"ds{index}", low, high, float(seen[0]), step=0.001, format="%.3f"
                )
            )
            if not min(seen) <= ds[-1] <= max(seen) and not model.source.can("anatomy"):
                st.caption(f"Training saw only {min(seen):g} to {max(seen):g}, so this is a guess by the network.")
        decoded, probabilities = interventions.sample_prior(model, ds, 192 if pictures.is_tiny(spec.shape) else 24)
        labels, found = probabilities.argmax(1).tolist(), swaps.shown(model, decoded)
        if all(found.contexts):
            usual = [spec.contexts[usual_context(y, len(spec.contexts))] for y in labels]
            agree = sum(map(str.__eq__, usual, found.contexts)) / len(usual)
            st.metric(f"Samples with their label's usual {word}", f"{agree:.0%}")
        st.caption("This prior is one Gaussian with independent coordinates, so it often follows d_s only loosely.")
    with right:
        captions = [f"{spec.classes[y]}\n{name}" for y, name in zip(labels, found.contexts, strict=True)]
        pictures.strip(found.images[:18], captions[:18], 60 if pictures.is_tiny(spec.shape) else 96)


def other_options(priors: Priors) -> None:
    options = draft.editable()
    with st.expander("More about the data"):
        if forms.changed(chosen := forms.form(options, plan.recipe.options, "data", 2), options, plan.recipe.options):
            # Rates for each class would not fit another number of classes.
            means = {"agreement": priors.agreement.mean(1).round(3).tolist()}
            means["test_agreement"] = round(float(priors.test_agreement.mean()), 3)
            draft.save(
                draft.options() | (means if chosen.get("labels") != plan.recipe.options.get("labels") else {}) | chosen
            )
            st.rerun()


def design(priors: Priors, classes: tuple[str, ...], contexts: tuple[str, ...]) -> None:
    left, right = st.columns([3, 2], gap="large")
    with left:
        draft.preset_choice()
        priors_table.editor(priors_table.to_table(priors, classes, contexts), save)
        if most := most_images():
            st.caption(f"The environments share {most:,} images, and each needs at least {MIN_SIZE}.")
        if priors.paired:
            st.caption("With two shortcuts, each rate is that of either one on its own. They are drawn independently.")
        if not source.own_data:
            other_options(priors)
    with right:
        st.session_state["test agreement"] = round(100 * float(priors.test_agreement.mean()))
        st.slider(
            f"Test images that have the usual {word}",
            0,
            100,
            format="%d%%",
            key="test agreement",
            on_change=lambda: draft.save(
                draft.options() | {"test_agreement": st.session_state["test agreement"] / 100}
            ),
        )
        diagnosis(priors, training_data())
        if st.button("Train on these", type="primary", icon=":material/arrow_forward:"):
            st.switch_page(pages.path("train"))


def usable_dataset() -> Dataset:
    """Priors that the user's data cannot fill must not lock them out of the table."""
    try:
        return draft.dataset()
    except InputError:
        priors = {name: value for name, value in draft.options().items() if name not in source.variant_options}
        if priors:
            st.button(
                "Reset the priors",
                on_click=draft.save,
                args=({k: v for k, v in draft.options().items() if k not in priors},),
            )
        raise


plan = draft.plan()
source, word = plan.source, plan.source.context_word
text.heading(
    "Environments",
    "The groups that a model trains on. A shortcut shows itself by working better in one than in another."
    if source.own_data
    else f"Decide how strongly {word} goes with the label in each training environment. "
    "A change here makes new data, so it reaches a model only through training.",
)
if isinstance(source, ContextSource):
    design(source.priors, source.classes, source.contexts)
elif (given := usable_dataset()).priors:
    design(given.priors, given.spec.classes, given.spec.contexts)
else:
    st.info("These environments come with the data, so there are no priors to edit.")
    if source.reads_data:
        pages.link("data", "Choose how the data is split")
samples(training_data())
learned_prior()
