"""Edit the training priors, and see what they can teach."""

import pandas as pd
import streamlit as st
import torch

from lacim_core.analysis import interventions
from lacim_core.analysis.environments import diagnose
from lacim_core.datasets.base import ContextSource
from lacim_core.datasets.priors import MAX_ENVIRONMENTS, usual_context
from lacim_core.errors import InputError
from lacim_core.options import declared
from ui import data, draft, forms, pages, pictures, priors_table, state, text


def editor(source: ContextSource) -> None:
    """The table's widget holds edits against the table that it was first given, so that one is kept until the draft
    changes by other means."""
    if (
        st.session_state.get("table shows") != state.get("priors")
        or st.session_state.get("table key") not in st.session_state
    ):
        st.session_state["table"] = priors_table.to_table(source)
        st.session_state["table version"] = st.session_state.get("table version", 0) + 1
        st.session_state["table key"] = f"priors {st.session_state['table version']}"
        st.session_state["table shows"] = state.get("priors")
    table = priors_table.edit(st.session_state["table"], source, st.session_state["table key"])

    def save(changed: pd.DataFrame) -> None:
        draft.save(draft.options() | priors_table.from_table(changed, source))

    try:
        before = draft.plan().source.options
        if not table.equals(priors_table.to_table(source)):
            save(table)
    except InputError as error:
        st.error(text.plain(f"Not applied: {error}"))
        return
    st.session_state["table shows"] = state.get("priors")
    if draft.plan().source.options != before:
        st.rerun()
    with st.container(horizontal=True):
        longer = pd.concat([table, table.tail(1)])
        full = len(table) >= MAX_ENVIRONMENTS
        st.button("Add an environment", icon=":material/add:", on_click=save, args=(longer,), disabled=full)
        st.button(
            "Remove the last", icon=":material/remove:", on_click=save, args=(table[:-1],), disabled=len(table) < 2
        )


def diagnosis(source: ContextSource, sizes: list[int]) -> None:
    found, word = diagnose(source.priors, sizes, len(source.contexts)), source.context_word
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
    if found.test_outside:
        st.info("The test prior lies **outside** the convex hull of the training priors: a model must extrapolate.")
    else:
        st.info("The test prior lies **inside** the convex hull of the training priors: it is a mixture of them.")


def samples(source: ContextSource) -> None:
    dataset = draft.dataset()
    text.section(
        "Samples",
        f"The first images of each environment, and then one that lacks its usual {source.context_word}, if any does.",
    )
    for index, name in enumerate(dataset.spec.environments):
        own = (dataset.train.environment == index).nonzero()[:, 0]
        assert dataset.train.context is not None
        odd = dataset.train.context[own] != usual_context(dataset.train.y[own], len(source.contexts))
        rows = torch.arange(min(13, len(own))).tolist()
        rows += [row for row in odd.nonzero()[:1, 0].tolist() if row not in rows]
        st.markdown(
            f"**{name}**: {len(own):,} images, of which {int(odd.sum()):,} lack the usual {source.context_word} "
            "(framed)"
        )
        shown = dataset.train[own[rows]]
        pictures.strip(shown.x, pictures.captions(shown, dataset.spec), 60, odd[rows].tolist())


def learned_prior() -> None:
    names = [side.name for side in reversed(data.pair()) if side.model.has_learned_prior]
    names += [name for name, choice in data.choices(state.get("dataset"))[0].items() if choice.plan.has_learned_prior]
    if not names:
        return
    model = data.model(names[0])
    text.section(
        "The learned prior",
        f"Images decoded from p(s, z | d_s) by {text.plain(names[0])}; choose another such model in the sidebar. "
        "The random draws stay fixed, so only d_s moves them. Nothing is trained again.",
    )
    controls, shown = st.columns([1, 2], gap="large")
    with controls:
        ds = []
        for name, seen in zip(model.spec.attributes, zip(*model.spec.environment_ds, strict=True), strict=True):
            # Far from what it saw the network gives noise, so the slider reaches a few such ranges out.
            span = max(max(seen) - min(seen), 0.01)
            low, high = round(max(0.0, min(seen) - 3 * span), 3), round(min(1.0, max(seen) + 3 * span), 3)
            ds.append(st.slider(f"d_s: {name}", low, high, float(seen[0]), 0.001, "%.3f", key=f"ds {names[0]} {name}"))
            if not min(seen) <= ds[-1] <= max(seen):
                st.caption(f"Training saw only {min(seen):g} to {max(seen):g}, so this is a guess by the network.")
        images, probabilities = interventions.sample_prior(model, ds, 192)
        labels, contexts = probabilities.argmax(1), model.context_source.read_context(images)
        agree = (contexts == usual_context(labels, len(model.spec.contexts))).float().mean()
        st.metric(f"Samples with their label's usual {model.context_source.context_word}", f"{agree:.0%}")
        st.caption("This prior is one Gaussian with independent coordinates, so it often follows d_s only loosely.")
    with shown:
        captions = [f"{model.spec.classes[y]}\n{model.spec.contexts[k]}" for y, k in zip(labels, contexts, strict=True)]
        pictures.strip(images[:18], captions[:18], 60)


plan = draft.plan()
source = plan.source
assert isinstance(source, ContextSource)
text.heading(
    "Environments",
    f"Decide how strongly {source.context_word} goes with the label in each training environment. "
    "A change here makes new data, so it reaches a model only through training.",
)
left, right = st.columns([3, 2], gap="large")
with left:
    draft.preset_choice()
    editor(source)
    with st.expander("Shortcut, labels and palette"):
        chosen = forms.form(declared(source.options_type), plan.recipe.options, "data", 2)
        if any(plan.recipe.options[name] != value for name, value in chosen.items()):
            # Rates for each class would not fit another number of classes.
            means = {"agreement": source.priors.agreement.mean(1).round(3).tolist()}
            means["test_agreement"] = round(float(source.priors.test_agreement.mean()), 3)
            draft.save(draft.options() | means | chosen)
            st.rerun()
with right:
    st.session_state["test agreement"] = round(100 * float(source.priors.test_agreement.mean()))
    st.slider(
        f"Test images that have the usual {source.context_word}",
        0,
        100,
        format="%d%%",
        key="test agreement",
        on_change=lambda: draft.save(draft.options() | {"test_agreement": st.session_state["test agreement"] / 100}),
    )
    diagnosis(source, draft.dataset().train.environment.bincount().tolist())
    if st.button("Train on these", type="primary", icon=":material/arrow_forward:"):
        st.switch_page(pages.path("train"))
samples(source)
learned_prior()
