"""S and Z as scatter plots, with probes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import streamlit as st
import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis import latents, slides
from lacim_core.analysis.pictures import to_image
from lacim_core.data.samples import Samples
from lacim_core.models.model import Model
from ui.components import scatter
from ui.shell import data
from ui.shell.data import Side
from ui.widgets import charts, pictures

_MOST_NAMED = 12  # groups in a legend
_ACROSS, _CELL = 20, 48  # of the sheet of thumbnails
_LOW_TO_HIGH = np.array([[68, 1, 84], [33, 145, 140], [230, 200, 20]])


@dataclass(frozen=True)
class Marks:
    """What tells the points apart: a group for each if there are `names`, and otherwise a measurement."""

    title: str
    values: Tensor
    names: Sequence[str] = ()
    shapes: "Marks | None" = None  # a second grouping, shown at the same time


@dataclass(frozen=True)
class Projected:
    values: dict[str, Tensor]  # "s" and perhaps "z"
    points: dict[str, np.ndarray]  # the same, in the unit square
    sheet: str  # every input's thumbnail in one picture


def points_for(model: Model) -> int:
    if len(model.spec.shape) > 3 and not model.source.own_data:
        return 60
    return 200 if math.prod(model.spec.shape) > 40_000 else 400


@st.cache_resource(max_entries=48, show_spinner="Projecting…", hash_funcs=data.BY_CONTENT)
def projected(model: Model, _samples: Samples, which: object, how: str) -> Projected:
    """`which` names the samples, for the cache."""
    parts = [latents.latent_spaces(model, x) for x in model.embedded(_samples).batches()]
    values = {space: torch.cat([part[space] for part in parts]) for space in parts[0]}
    points = {space: latents.project(own, how) for space, own in values.items()}
    return Projected(values, {space: in_unit_square(own) for space, own in points.items()}, sheet_of(_samples))


def in_unit_square(points: np.ndarray) -> np.ndarray:
    return (points - points.min(0)) / np.ptp(points, axis=0).clip(1e-9)


def sheet_of(samples: Samples) -> str:
    cell = min(_CELL, max(samples.shape))
    sheet = Image.new("RGB", (_ACROSS * cell, math.ceil(len(samples) / _ACROSS) * cell))
    for row, x in enumerate(x for batch in samples.batches() for x in batch):
        sheet.paste(to_image(x).resize((cell, cell)), (row % _ACROSS * cell, row // _ACROSS * cell))
    return pictures.data_url(sheet)


def draw(
    side: Side,
    found: Projected,
    marks: Marks,
    words: Sequence[str],
    ringed: Tensor | int | None = None,
    lit: Tensor | None = None,
    clicked: Callable[[int], None] = lambda row: None,
    caught: Callable[[list[int]], None] = lambda rows: None,
) -> None:
    """`ringed` is a row, or an input that is not among them. Rows that are not `lit` are faint."""
    own = latents.latent_spaces(side.model, ringed[None]) if isinstance(ringed, Tensor) else {}

    def ring(space: str) -> list[float] | None:
        if own:
            return latents.placed(own[space][0], found.values[space], found.points[space]).clip(0, 1).tolist()
        return None if ringed is None else found.points[space][ringed].tolist()

    titles = latents.panel_titles(side.model)
    titled = replace(found, points={titles[space]: at for space, at in found.points.items()})
    sharp = pictures.is_tiny(side.model.spec.shape)
    plot(titled, marks, words, list(map(ring, found.points)), lit, clicked, caught, sharp)


def plot(
    found: Projected,
    marks: Marks,
    words: Sequence[str],
    rings: Sequence[list[float] | None] = (),
    lit: Tensor | None = None,
    clicked: Callable[[int], None] = lambda row: None,
    caught: Callable[[list[int]], None] = lambda rows: None,
    sharp: bool = False,
) -> None:
    panels = [
        {"title": title, "points": at.astype(float).round(3).tolist(), "ring": ring}
        for (title, at), ring in zip_longest(found.points.items(), rings)
    ]
    view = {"panels": panels, "words": list(words), "sheet": found.sheet, "across": _ACROSS, "sharp": sharp}
    view["lit"] = [True] * len(words) if lit is None else lit.tolist()
    scatter.plots(view | _looks(marks), clicked, caught)


def as_png(side: Side, found: Projected, marks: Marks) -> bytes:
    titles, second = latents.panel_titles(side.model), marks.shapes or Marks("", marks.values)
    points = {titles[space]: at for space, at in found.points.items()}
    return slides.scatter_png(points, marks.values, marks.names, second.values if marks.shapes else None, second.names)


def probes(side: Side) -> None:
    spec, scores, word = side.model.spec, side.model.result["latents"], side.model.source.context_word
    named = {"label": "Label", "context": word.capitalize()}
    found = [
        (f"{title} from {space.upper()}", scores.get(f"{target}_from_{space}"))
        for space in "sz"
        for target, title in named.items()
    ]
    for cell, (title, score) in zip(st.columns(4), found, strict=True):
        if score is not None:
            cell.metric(title if side.model.has_latents else title.replace("from S", "from the layer"), f"{score:.0%}")
    chances = [
        f"{1 / len(spec.classes):.0%} for the label",
        *([f"{1 / len(spec.contexts):.0%} for the {word}"] if "context_from_s" in scores else []),
    ]
    if "label_from_s" in scores:
        st.caption(
            f"How well a linear probe can read each from these points, on test inputs. "
            f"Chance is {' and '.join(chances)}. {side.rule}."
        )


def _looks(marks: Marks) -> dict[str, object]:
    values = marks.values.tolist()
    if marks.names:
        colours = [charts.marker(index, name)["color"] for index, name in enumerate(marks.names)]
        legend = [(name, colours[index], index) for index, name in enumerate(marks.names[:_MOST_NAMED])]
        looks: dict[str, object] = {"colours": [colours[value] for value in values], "shapes": values, "legend": legend}
        if second := marks.shapes:
            legend = [(name, colour, 2) for name, colour, _ in legend]
            legend += [(name, charts.GREY, index) for index, name in enumerate(second.names[:_MOST_NAMED])]
            looks |= {"shapes": second.values.tolist(), "legend": legend, "hollow": True}
        return looks
    stops = np.linspace(min(values), max(values) + 1e-9, len(_LOW_TO_HIGH))

    def colour(value: float) -> str:
        return "rgb({:.0f},{:.0f},{:.0f})".format(*(np.interp(value, stops, channel) for channel in _LOW_TO_HIGH.T))

    legend = [(f"{marks.title} {stop:.3g}", colour(stop), 0) for stop in stops]
    return {"colours": list(map(colour, values)), "shapes": [0] * len(values), "legend": legend}
