"""S and Z as scatter plots, with probes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go
import streamlit as st
import torch
from torch import Tensor

from lacim_core.analysis import latents
from lacim_core.data.samples import Samples
from lacim_core.models.model import Model
from ui.shell import data, locations
from ui.shell.data import Side
from ui.widgets import charts

_HIDDEN = {
    "showticklabels": False,
    "showgrid": False,
    "showline": True,
    "mirror": True,
    "linecolor": "#ddd8ce",
    "automargin": False,
}
_MOST_NAMED = 12  # groups in a legend


@dataclass(frozen=True)
class Marks:
    """What tells the points apart: a group for each if there are `names`, and otherwise a measurement."""

    title: str
    values: Tensor
    names: Sequence[str] = ()


def points_for(model: Model) -> int:
    return 200 if math.prod(model.spec.shape) > 100_000 else 400


def projected(model: Model, samples: Samples, which: str, how: str) -> dict[str, np.ndarray]:
    """`which` names the samples, for the cache."""
    key = f"{which} {len(samples)} {locations.data(model.recipe.dataset) if model.source.reads_data else ''}"
    return _projected(model, samples, key, how)


@st.cache_resource(max_entries=48, show_spinner="Projecting…", hash_funcs=data.BY_CONTENT)
def _projected(model: Model, _samples: Samples, which: str, how: str) -> dict[str, np.ndarray]:
    parts = [latents.latent_spaces(model, x) for x in model.embedded(_samples).batches()]
    return {space: latents.project(torch.cat([part[space] for part in parts]), how) for space in parts[0]}


def chart(points: np.ndarray, marks: Marks, ringed: int | None = None) -> go.Figure:
    figure, values = charts.figure(height=320, xaxis=_HIDDEN, yaxis=_HIDDEN), marks.values.numpy()
    if 0 < sum(len(name) + 6 for name in marks.names) <= 30:  # One line of legend. Fitting the margins draws it twice.
        figure.update_layout(margin_autoexpand=False)

    def add(rows: np.ndarray, name: str, marker: dict, **more: object) -> None:
        # A selection's own index counts within one trace, so each point carries its row.
        hover = f"{charts.as_text(name)}, image %{{customdata[0]}}<extra></extra>"
        x, y = points[rows].T
        figure.add_scatter(
            x=x,
            y=y,
            customdata=rows[:, None].tolist(),
            name=charts.as_text(name),
            mode="markers",
            marker=marker,
            hovertemplate=hover,
            **more,
        )

    for index, name in enumerate(marks.names):
        add(np.flatnonzero(values == index), name, charts.marker(index, name, size=6), showlegend=index < _MOST_NAMED)
    if not marks.names:
        scale = {"color": values, "colorscale": "Viridis", "size": 7, "colorbar": {"thickness": 10}}
        add(np.arange(len(values)), marks.title, scale, showlegend=False)
    if ringed is not None and ringed < len(points):
        add(
            np.array([ringed]),
            "selected image",
            {"symbol": "circle-open", "size": 18, "color": "#1f2430", "line": {"width": 2}},
        )
    return figure


def both_spaces(side: Side, points: dict[str, np.ndarray], draw: Callable[[str], object]) -> None:
    """`draw` is called with "s" and "z", each in its own column."""
    spec, probes, word = side.model.spec, side.model.result["latents"], side.model.source.context_word
    for column, space in zip(st.columns(2, gap="large"), "sz", strict=True):
        with column:
            if space not in points:
                st.info("This model has no Z: all that it keeps of an image is on the left.")
                continue
            st.subheader(space.upper() if side.model.has_latents else "Last layer", anchor=False)
            draw(space)
            for cell, (name, target) in zip(
                st.columns(2), (("Label", "label"), (word.capitalize(), "context")), strict=True
            ):
                if (score := probes.get(f"{target}_from_{space}")) is not None:
                    cell.metric(f"{name} can be read", f"{score:.0%}")
    if "context_from_s" in probes:
        st.caption(
            f"Accuracy of linear probes, on test images whose {word} and label are independent. Chance is "
            f"{1 / len(spec.classes):.0%} for the label and {1 / len(spec.contexts):.0%} for the {word}. {side.rule}."
        )
    elif "label_from_s" in probes:
        st.caption(f"Accuracy of linear probes on test images. {side.rule}.")
