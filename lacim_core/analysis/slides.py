"""Figures as PNG files, for a slide or a report."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis.pictures import to_image

Cell = tuple[Tensor | Image.Image, str] | None
_COLOURS, _SHAPES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555"), "o^sDv"


def grid_png(rows: Sequence[Sequence[Cell]], title: str, note: str = "", headings: Sequence[str] = ()) -> bytes:
    """`headings` name the rows."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(max(2.0 * len(rows[0]), 8), 2.2 * len(rows) + 0.9), dpi=150, layout="constrained")
    figure.suptitle(title, fontsize=15, parse_math=False)
    figure.supxlabel(note, fontsize=10, parse_math=False, wrap=True)
    for number, (row, panels) in enumerate(
        zip(rows, figure.subplots(len(rows), len(rows[0]), squeeze=False), strict=True)
    ):
        for cell, panel in zip(row, panels, strict=True):
            panel.set(xticks=[], yticks=[], frame_on=False)
            if cell:
                panel.imshow(np.asarray(to_image(cell[0], 224) if isinstance(cell[0], Tensor) else cell[0]))
                panel.set_xlabel(cell[1], fontsize=11, parse_math=False)
        if headings:
            panels[0].set_ylabel(headings[number], fontsize=10, parse_math=False)
    return _png(figure)


def scatter_png(
    points: Mapping[str, np.ndarray], y: Tensor, classes: Sequence[str], k: Tensor | None, contexts: Sequence[str]
) -> bytes:
    """A panel for each set of (N, 2) points, by its title. Colour is the class, and shape the context `k`."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    def look(label: int | None, side: int) -> dict[str, Any]:
        colour = "#555555" if label is None else _COLOURS[label % len(_COLOURS)]
        return {
            "color": colour,
            "marker": _SHAPES[side % len(_SHAPES)],
            "mfc": "none" if side % 2 else colour,
            "ls": "",
        }

    figure, sides = Figure(figsize=(5 * len(points), 4.8), dpi=150, layout="constrained"), y * 0 if k is None else k
    for panel, (title, own) in zip(figure.subplots(1, len(points), squeeze=False)[0], points.items(), strict=True):
        panel.set(xticks=[], yticks=[], title=title)
        for label, side in torch.stack([y, sides], 1).unique(dim=0).tolist():
            panel.plot(*own[((y == label) & (sides == side)).numpy()].T, ms=4.5, alpha=0.75, **look(label, side))
    keys: list[tuple[str, dict[str, Any]]] = [
        (classes[label], look(label, 0) | {"marker": "s"}) for label in y.unique().tolist()[:10]
    ]
    keys += [(contexts[side], look(None, side)) for side in (() if k is None else k.unique().tolist()[:6])]
    marks = [Line2D([], [], **own) for _, own in keys]
    legend = figure.legend(marks, [name for name, _ in keys], loc="outside lower center", ncols=4, frameon=False)
    for words in legend.get_texts():
        words.set_parse_math(False)
    return _png(figure)


def _png(figure: Any) -> bytes:
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()
