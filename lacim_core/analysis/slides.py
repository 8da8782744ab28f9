"""A grid of captioned pictures as one PNG, for a slide."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from lacim_core.analysis.pictures import to_image

Cell = tuple[Tensor, str] | None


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
                panel.imshow(np.asarray(to_image(cell[0], 224)))
                panel.set_xlabel(cell[1], fontsize=11, parse_math=False)
        if headings:
            panels[0].set_ylabel(headings[number], fontsize=10, parse_math=False)
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()
