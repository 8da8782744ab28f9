"""Saliency maps of pictures: one input large, or a sheet of several."""

from collections.abc import Sequence
from html import escape

import streamlit as st
from PIL import Image
from torch import Tensor

from lacim_core.analysis import saliency, slides
from lacim_core.analysis.pictures import over_photo, overlay, ramp, scale_of, to_image
from lacim_core.data.pixels import as_tensor
from lacim_core.models.model import Model
from ui.panels.explore import answers, scene_swap
from ui.shell.data import BY_CONTENT, Side
from ui.shell.selection import Selected
from ui.widgets import controls, pictures, text

_CHECKERS = (
    " It also lights up where something could be added, and its checkerboard is the network's own: the first layer "
    "steps two pixels at a time, so it sees some more often than others."
)


def method_choice(sides: Sequence[Side]) -> str:
    titles = {name: explainer.title for name, explainer in saliency.EXPLAINERS.items()}
    if not all(side.model.backbone.has_cam_layer for side in sides if side.model.backbone):
        del titles["grad-cam"]
    if not all(saliency.has_patch_map(side.model) for side in sides):
        del titles[saliency.PATCHES]
    return controls.segments("Method", "method", titles, saliency.usual_method(*(side.model for side in sides)))


def class_choice(sides: Sequence[Side], chosen: Selected) -> int:
    """Both maps explain one class. If each explained its own answer, any two that disagree would look unlike."""
    classes = sides[0].model.spec.classes
    usual = "The true class" if chosen.label is not None else f"{sides[-1].letter}'s answer"
    titles = {"": usual} | {str(index): name for index, name in enumerate(classes)}
    picked = controls.choice("Evidence for", "class", titles, widget=st.selectbox)
    return int(picked) if picked else _usual_class(sides, chosen)


def _usual_class(sides: Sequence[Side], chosen: Selected) -> int:
    return int(sides[-1].model.logits(chosen.x[None]).argmax()) if chosen.label is None else chosen.label


def side_by_side(
    sides: Sequence[Side], chosen: Selected, how: str, target: str = "prediction", search: bool = False
) -> str:
    """Returns what the maps show, in a sentence."""
    first, *columns = st.columns([1, *[2] * len(sides)], gap="medium")
    x, photo = chosen.x, scene_swap.picture_of(sides, chosen) if sides[0].model.source.can("scenes") else None
    with first:
        label = class_choice(sides, chosen) if target == "prediction" else None
        pictures.strip([photo or x], [""], 200)
        strided = how in ("gradient", "smoothgrad") and not sides[0].model.spec.features
        st.caption(f"{saliency.EXPLAINERS[how].reading}{_CHECKERS if strided else ''} Each map has its own scale.")
    shares = []
    for column, side in zip(columns, sides, strict=True):
        with column:
            said = answers.said(side.model, chosen.given, chosen.label)
            st.markdown(f"**{text.plain(side.title)}**  \nAnswer: **{text.plain(said)}**")
            if target == "z" and not side.model.has_latents:
                st.info("This model has no Z.")
                continue
            found = _explained(side.model, x, how, target, search and side.model.has_latents, label)
            picture = pictures.figure(
                over_photo(photo, found) if photo else overlay(x, found), f"Map of {found.of}", 340
            )
            st.html(f"{picture}{_colour_bar(found, bool(photo), scale_of(found))}")
            shares.append((side, found))
    if (mask := chosen.mask) is None and photo and chosen.mask_file:
        mask = as_tensor(scene_swap.proposed(sides, chosen).mask.image, x.shape[-1])[0] > 0.5
    if not shares:
        return ""
    if mask is None:
        return _for_and_against(shares, "" if label is None else sides[0].model.spec.classes[label])
    parts = [
        f"**{saliency.share_within(own.values, mask):.0%}** of {text.plain(side.short)}'s map" for side, own in shares
    ]
    word = sides[0].model.source.subject_word
    return (
        f"The {word}, as it was outlined, covers {mask.float().mean():.0%} of this picture, and holds "
        f"{text.listed(parts)}."
    )


def _for_and_against(maps: Sequence[tuple[Side, saliency.Explanation]], label: str) -> str:
    if not (label and all(own.signed for _, own in maps)):
        return "The brighter a place, the more the answer rests on it."
    shares = [saliency.share_within(own.values, own.values < 0) for _, own in maps]
    each = [f"**{share:.0%}** of {text.plain(side.short)}'s map" for share, (side, _) in zip(shares, maps, strict=True)]
    return f"Orange speaks for **{text.plain(label)}**, and blue against it. Blue makes up {text.listed(each)}."


def sheet(sides: Sequence[Side], inputs: Sequence[Selected], how: str) -> None:
    """The inputs in a row, and under them a row of maps for each model, as in the paper's Figure 7."""
    classes, explainer = sides[0].model.spec.classes, saliency.EXPLAINERS[how]
    photos = sides[0].model.source.can("scenes")
    rows: list[list[tuple[Tensor | Image.Image, str]]] = [
        [(one.x, one.name[-24:] if one.label is None else classes[one.label]) for one in inputs]
    ]
    for side in sides:
        found = [_explained(side.model, one.x, how, "prediction", False, _usual_class(sides, one)) for one in inputs]
        rows.append(
            [
                (
                    over_photo(to_image(one.x), own) if photos else overlay(one.x, own),
                    answers.said(side.model, one.given, one.label),
                )
                for one, own in zip(inputs, found, strict=True)
            ]
        )
    headings = ["Input", *(side.title for side in sides)]
    body = [
        [f"<b>{escape(name)}</b>", *(pictures.figure(x, words, 124) for x, words in row)]
        for name, row in zip(headings, rows, strict=True)
    ]
    pictures.grid(body)
    st.html(_colour_bar(found[0], photos))
    key = "Orange speaks for the true class and blue against it." if found[0].signed else "Brighter is stronger."
    st.caption(note := f"{explainer.reading} {key} Each map has its own scale.")
    short = [heading.replace(" + ", "\n+ ").replace(", ", ",\n") for heading in headings]
    controls.download("The sheet, as PNG", lambda: slides.grid_png(rows, explainer.title, note, short), "saliency.png")


def _colour_bar(explanation: saliency.Explanation, photo: bool, scale: float | None = None) -> str:
    colours = ",".join("rgb({},{},{})".format(*colour) for colour in ramp(explanation.signed, photo).tolist())
    end = "" if scale is None else f"{scale:.2g}"
    labels = [f"{end and '–'}{end} against", "0", f"{end} for"] if explanation.signed else ["0", end or "strongest"]
    ticks = "".join(f"<span>{label}</span>" for label in labels)
    return (
        f'<div class="colour-bar"><div style="background:linear-gradient(90deg,{colours})"></div><p>{ticks}</p></div>'
    )


@st.cache_resource(max_entries=256, show_spinner="Explaining…", hash_funcs=BY_CONTENT)
def _explained(model: Model, x: Tensor, how: str, target: str, search: bool, label: int | None) -> saliency.Explanation:
    return saliency.explain(model, x, how, target, search, label)
