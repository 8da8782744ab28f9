"""Saliency maps of pictures: one input large, or a sheet of several."""

from collections.abc import Sequence
from html import escape

import streamlit as st
from torch import Tensor

from lacim_core.analysis import saliency, slides
from lacim_core.analysis.pictures import overlay, ramp, scale_of
from lacim_core.models.model import Model
from ui.panels.explore import answers
from ui.shell.data import BY_CONTENT, Side
from ui.shell.selection import Selected
from ui.widgets import controls, pictures, text

_CHECKERS = (
    " It also lights up where something could be added, and its checkerboard is the network's own: the first layer "
    "steps two pixels at a time, so it sees some more often than others."
)


def usual_method(*models: Model) -> str:
    if (model := models[0]).source.can("anatomy"):
        # The gradient of a sum over places is nearly the same for every scan.
        return "grad-cam" if all(own.method.encoder.has_exact_cam for own in models) else "gradient"
    if model.backbone:
        return "grad-cam" if model.backbone.has_cam_layer else "smoothgrad"
    return "occlusion"


def method_choice(sides: Sequence[Side]) -> str:
    titles = {name: explainer.title for name, explainer in saliency.EXPLAINERS.items()}
    if not all(side.model.backbone.has_cam_layer for side in sides if side.model.backbone):
        del titles["grad-cam"]
    return controls.segments("Method", "method", titles, usual_method(*(side.model for side in sides)))


def side_by_side(
    sides: Sequence[Side], chosen: Selected, how: str, target: str = "prediction", search: bool = False
) -> None:
    x, mask = chosen.x, chosen.mask
    first, *columns = st.columns([1, *[2] * len(sides)], gap="medium")
    with first:
        st.markdown("**The input**")
        pictures.strip([x], [""], 200)
        strided = how in ("gradient", "smoothgrad") and not sides[0].model.spec.features
        st.caption(f"{saliency.EXPLAINERS[how].reading}{_CHECKERS if strided else ''} Each map has its own scale.")
    for column, side in zip(columns, sides, strict=True):
        with column:
            said = answers.said(side.model, chosen.given, chosen.label)
            st.markdown(f"**{text.plain(side.title)}**  \nAnswer: **{text.plain(said)}**")
            if target == "z" and not side.model.has_latents:
                st.info("This model has no Z.")
                continue
            explanation = _explained(side.model, x, how, target, search and side.model.has_latents)
            picture = pictures.figure(overlay(x, explanation), f"Map of {explanation.of}", 340)
            st.html(f"{picture}{_colour_bar(explanation, scale_of(explanation))}")
            if mask is not None:
                share, word = saliency.share_within(explanation.values, mask), side.model.source.subject_word
                st.markdown(f"**{share:.0%}** of the map is on the {word}, which covers {mask.float().mean():.0%}.")


def sheet(sides: Sequence[Side], inputs: Sequence[Selected], how: str) -> None:
    """The inputs in a row, and under them a row of maps for each model, as in the paper's Figure 7."""
    classes, explainer = sides[0].model.spec.classes, saliency.EXPLAINERS[how]
    rows = [[(one.x, one.name[-24:] if one.label is None else classes[one.label]) for one in inputs]]
    for side in sides:
        found = [_explained(side.model, one.x, how, "prediction", False) for one in inputs]
        rows.append(
            [
                (overlay(one.x, own), answers.said(side.model, one.given, one.label))
                for one, own in zip(inputs, found, strict=True)
            ]
        )
    headings = ["Input", *(side.title for side in sides)]
    body = [
        [f"<b>{escape(name)}</b>", *(pictures.figure(x, words, 124) for x, words in row)]
        for name, row in zip(headings, rows, strict=True)
    ]
    pictures.grid(body)
    st.html(_colour_bar(found[0]))
    key = "Orange raises the answer and blue lowers it." if explainer.signed else "Brighter is stronger."
    st.caption(note := f"{explainer.reading} {key} Each map has its own scale.")
    short = [heading.replace(" + ", "\n+ ").replace(", ", ",\n") for heading in headings]
    pictures.png_button(
        "The sheet, as PNG", lambda: slides.grid_png(rows, explainer.title, note, short), "saliency.png"
    )


def _colour_bar(explanation: saliency.Explanation, scale: float | None = None) -> str:
    colours = ",".join("rgb({},{},{})".format(*colour) for colour in ramp(explanation.signed).tolist())
    end = "" if scale is None else f"{scale:.2g}"
    labels = [f"{end and '–'}{end} against", "0", f"{end} for"] if explanation.signed else ["0", end or "strongest"]
    ticks = "".join(f"<span>{label}</span>" for label in labels)
    return (
        f'<div class="colour-bar"><div style="background:linear-gradient(90deg,{colours})"></div><p>{ticks}</p></div>'
    )


@st.cache_resource(max_entries=256, show_spinner="Explaining…", hash_funcs=BY_CONTENT)
def _explained(model: Model, x: Tensor, how: str, target: str, search: bool) -> saliency.Explanation:
    return saliency.explain(model, x, how, target, search)
