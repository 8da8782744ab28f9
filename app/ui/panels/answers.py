"""What both models say of some images, and why. Intervene, Saliency and Your image share these."""

from collections.abc import Sequence

import streamlit as st
import torch
from torch import Tensor

from lacim_core.analysis import interventions, saliency
from lacim_core.analysis.pictures import overlay
from lacim_core.analysis.predictions import UNSURE
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.models.model import Model
from ui.shell.data import BY_CONTENT, Side
from ui.widgets import controls, pictures


def verdict(probabilities: Tensor, spec: DataSpec, label: int | None = None) -> str:
    """Such as "5-9 (97%) ✓". Without the true label there is no mark."""
    guess = int(probabilities.argmax())
    mark = "" if label is None else " ✓" if guess == label else " ✗"
    return f"{spec.classes[guess]} ({float(probabilities[guess]):.0%}){mark}"


def said(model: Model, x: Tensor, label: int | None = None) -> str:
    """The verdict on one input, unless it is unlike the training data."""
    return UNSURE if model.unfamiliar(x[None]) else verdict(model.logits(x[None]).softmax(1)[0], model.spec, label)


def in_every_context(sides: Sequence[Side], images: Tensor, names: Sequence[str], label: int | None = None) -> None:
    """The pixel swap: one input in each context, with each model's answer."""
    for column, side in zip(st.columns(len(sides), border=True), sides, strict=True):
        rows = side.model.logits(images).softmax(1)
        flips = len(rows.argmax(1).unique()) > 1
        with column:
            st.markdown(f"**{side.title}** {'changes its answer' if flips else 'keeps its answer'}")
            captions = [
                f"{name}\n{verdict(row, side.model.spec, label)}" for name, row in zip(names, rows, strict=True)
            ]
            pictures.strip(images, captions, 120 if len(images) < 4 else 80)


def variants(model: Model, gallery: Samples, index: int) -> tuple[Tensor, Sequence[str]]:
    """A test input in each context that it can be put in, and their names."""
    if model.source.crossed:
        count = len(model.spec.contexts)
        return gallery[index - index % count :][:count].loaded().x, model.spec.contexts
    x = gallery[[index]].loaded().x
    if not (targets := model.swappable.swap_targets):
        return x, ["as it is"]
    return torch.cat([x, interventions.in_every_context(model, x[0])]), ["as it is", *targets]


def explainer_choice(sides: Sequence[Side]) -> str:
    spec, titles = sides[0].model.spec, {name: explainer.title for name, explainer in saliency.EXPLAINERS.items()}
    if not all(side.model.backbone.has_cam_layer for side in sides if side.model.backbone):
        del titles["grad-cam"]
    default = (
        "gradient"
        if sides[0].model.source.can("anatomy")
        else "grad-cam"
        if spec.features and "grad-cam" in titles
        else "smoothgrad"
    )
    return controls.segments("Method", "method", titles, default)


def saliency_maps(
    sides: Sequence[Side],
    x: Tensor,
    how: str,
    target: str = "prediction",
    search: bool = False,
    mask: Tensor | None = None,
) -> None:
    explainer = saliency.EXPLAINERS[how]
    key = "Orange raises it and blue lowers it." if explainer.signed else "Brighter is stronger."
    st.caption(f"{explainer.reading} {key} Each map has its own scale, so compare places and not brightness.")
    for column, side in zip(st.columns(len(sides), border=True), sides, strict=True):
        with column:
            st.markdown(f"**{side.title}**")
            if target == "z" and not side.model.has_latents:
                st.info("This model has no Z.")
                continue
            explanation = _explained(side.model, x, how, target, search and side.model.has_latents)
            pictures.strip([x, overlay(x, explanation)], ["The input", f"Map of {explanation.of}"], 200)
            if mask is not None:
                share, word = saliency.share_within(explanation.values, mask), side.model.source.subject_word
                st.markdown(f"**{share:.0%}** of the map is on the {word}, which covers {mask.float().mean():.0%}.")


@st.cache_resource(max_entries=256, show_spinner="Explaining…", hash_funcs=BY_CONTENT)
def _explained(model: Model, x: Tensor, how: str, target: str, search: bool) -> saliency.Explanation:
    return saliency.explain(model, x, how, target, search)
