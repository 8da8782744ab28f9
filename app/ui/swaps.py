"""Latent swaps: S from one image, Z from another."""

import streamlit as st
from torch import Tensor

from lacim_core.analysis import interventions
from lacim_core.datasets.base import Samples
from ui import pictures
from ui.data import Side


def generative_side(sides: tuple[Side, Side]) -> Side | None:
    """The model to decode with: B, unless the user picks A or only A has a decoder."""
    able = {side.title: side for side in reversed(sides) if side.model.has_latents}
    if not able:
        st.info("Neither model has a decoder. Choose a LaCIM model in the sidebar to swap latents.")
        return None
    return able[st.radio("Decode with", list(able), horizontal=True) if len(able) > 1 else next(iter(able))]


def donors(gallery: Samples, contexts: int, count: int = 6) -> Samples:
    """Different subjects whose contexts take turns."""
    count = max(count, contexts)
    return gallery[[len(gallery) - (turn + 1) * contexts + turn % contexts for turn in range(count)]]


def grid(side: Side, rows: Tensor, columns: Samples, width: int = 64) -> None:
    model = side.model
    swapped = interventions.swap_grid(model, rows, columns.x)

    def tiles(images: Tensor, prefix: str = "") -> list[str]:
        shown = zip(images, model.context_source.read_context(images), strict=True)
        return [pictures.figure(x, prefix + model.spec.contexts[context], width) for x, context in shown]

    body = [[heading, *tiles(line)] for heading, line in zip(tiles(rows, "S: "), swapped, strict=True)]
    pictures.grid([["", *tiles(columns.x, "Z: ")], *body])
