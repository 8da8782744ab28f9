"""What both models say of some images, and why. Intervene, Saliency and Your image share these."""

from collections.abc import Sequence

import streamlit as st
from torch import Tensor

from lacim_core.analysis import interventions, saliency
from lacim_core.analysis.pictures import overlay
from lacim_core.datasets.base import DataSpec
from ui import pictures
from ui.data import Side


def verdict(probabilities: Tensor, spec: DataSpec, label: int | None = None) -> str:
    """Such as "5-9 (97%) ✓". Without the true label there is no mark."""
    guess = int(probabilities.argmax())
    mark = "" if label is None else " ✓" if guess == label else " ✗"
    return f"{spec.classes[guess]} ({float(probabilities[guess]):.0%}){mark}"


def in_every_context(sides: Sequence[Side], x: Tensor, label: int | None = None) -> None:
    """The pixel swap: one image in each context, with each model's answer."""
    for column, side in zip(st.columns(len(sides), border=True), sides, strict=True):
        model, images = side.model, interventions.in_every_context(side.model, x)
        rows = model.logits(images).softmax(1)
        flips = len(rows.argmax(1).unique()) > 1
        with column:
            st.markdown(f"**{side.title}** {'changes its answer' if flips else 'keeps its answer'}")
            names = zip(model.spec.contexts, rows, strict=True)
            captions = [f"{name}\n{verdict(row, model.spec, label)}" for name, row in names]
            pictures.strip(images, captions, 120 if len(images) < 5 else 80)


def explainer_choice() -> str:
    titles = {name: explainer.title for name, explainer in saliency.EXPLAINERS.items()}
    chosen = st.segmented_control(
        "Method",
        list(titles),
        default="smoothgrad",
        required=True,
        format_func=titles.__getitem__,
        key="explainer",
        persist_state="session",
    )
    return chosen or "smoothgrad"


def saliency_maps(sides: Sequence[Side], x: Tensor, how: str, target: str = "prediction", search: bool = False) -> None:
    explainer = saliency.EXPLAINERS[how]
    key = "Orange raises it and blue lowers it." if explainer.signed else "Brighter is stronger."
    st.caption(f"{explainer.reading} {key} Each map has its own scale, so compare places and not brightness.")
    for column, side in zip(st.columns(len(sides), border=True), sides, strict=True):
        with column:
            st.markdown(f"**{side.title}**")
            if target == "z" and not side.model.has_latents:
                st.info("This model has no Z.")
                continue
            explanation = saliency.explain(side.model, x, how, target, search and side.model.has_latents)
            pictures.strip([x, overlay(x, explanation)], ["The input", f"Map of {explanation.of}"], 200)
