"""Samples from the prior that LaCIM-d_s learned, p(s, z | d_s), as the user moves d_s."""

import math
from collections.abc import Sequence

import streamlit as st

from lacim_core.analysis import interventions
from lacim_core.data.priors import usual_context
from lacim_core.domains.brains.cohort.columns import SEXES
from lacim_core.models.model import Model
from ui.panels.explore import answers, swaps
from ui.shell import data, state
from ui.widgets import controls, pictures, text

_SHOWN = 18
_TITLES = {"apoe4": "APOE4 alleles", "ptau": "P-tau", "av45": "AV45", "fdg": "FDG"}


def show() -> None:
    choices = data.choices(state.get("dataset"))[0]
    names = [
        name for name in (state.get("b"), state.get("a"), *choices) if name and choices[name].plan.has_learned_prior
    ]
    if not names:
        return
    with text.fold("The prior that LaCIM learned"):
        _samples(data.sides(names[:1])[0])


def _samples(side: data.Side) -> None:
    model = side.model
    spec, tiny = model.spec, pictures.is_tiny(model.spec.shape)
    st.caption(
        f"{text.plain(side.called)} learns which S and Z go with a description of where an input "
        "came from, which the paper calls d_s. Change the description, and it draws new samples from the same random "
        "numbers. Nothing is trained again."
    )
    left, right = st.columns([1, 2], gap="large")
    with left:
        decoded, probabilities = interventions.sample_prior(model, _description(model), 192 if tiny else 24)
        labels, found = probabilities.argmax(1).tolist(), swaps.shown(model, decoded)
        if all(found.contexts):
            usual = [spec.contexts[usual_context(y, len(spec.contexts))] for y in labels]
            agree = sum(map(str.__eq__, usual, found.contexts)) / len(usual)
            st.metric(f"Samples with their label's usual {model.source.context_word}", f"{agree:.0%}")
        st.caption("This prior is one Gaussian with independent coordinates, so it often follows d_s only loosely.")
    with right:
        images = found.images[:_SHOWN]
        said = answers.verdicts(model, images) if spec.features else [spec.classes[y] for y in labels]
        captions = ["\n".join(filter(None, words)) for words in zip(said, found.contexts, strict=False)]
        pictures.strip(images, captions[:_SHOWN], 60 if tiny else 96)
        if spec.features:
            st.caption("This model draws features. Each sample is shown as a real test image near it, with its answer.")


def _description(model: Model) -> list[float]:
    spec, ds = model.spec, []
    of_people = model.source.can("anatomy")  # Each scan has its own, so an environment's mean is no limit.
    columns = st.columns(1 if len(spec.attributes) < 4 else 2)
    for index, (name, seen) in enumerate(zip(spec.attributes, zip(*spec.environment_ds, strict=True), strict=True)):
        with columns[index % len(columns)]:
            if of_people and name == "sex":
                titles = {str(code): sex for code, sex in enumerate(SEXES)}
                ds.append(float(controls.choice("Sex", f"ds{index}", titles, widget=st.selectbox)))
            else:
                ds.append(_slider(name, f"ds{index}", seen, of_people))
    return ds


def _slider(name: str, key: str, seen: Sequence[float], of_people: bool) -> float:
    """Far from what it saw the network gives noise, so the slider reaches a few such ranges out."""
    rate = not of_people and all(0 <= value <= 1 for value in seen)
    span = max(max(seen) - min(seen), 0 if rate else 0.08 * abs(seen[0]), 0.01)
    digits = 3 if rate else max(0, 1 - math.floor(math.log10(3 * span)))
    low, high, first = (round(value, digits) for value in (min(seen) - 3 * span, max(seen) + 3 * span, seen[0]))
    low, high = (max(low, 0.0), min(high, 1.0)) if rate else (low, high)
    label, form = text.plain(_TITLES.get(name, name[:1].upper() + name[1:])), "percent" if rate else f"%.{digits}f"
    value = controls.number(label, key, float(low), float(high), float(first), step=10.0**-digits, format=form)
    if not of_people and not round(min(seen), digits) <= value <= round(max(seen), digits):
        ends = " to ".join(f"{100 * end:g}%" if rate else f"{end:g}" for end in (min(seen), max(seen)))
        st.caption(f"Training saw only {ends}, so this is a guess by the network.")
    return value
