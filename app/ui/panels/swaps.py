"""Latent swaps: S from one input, Z from another."""

from dataclasses import dataclass

import streamlit as st
import torch
from torch import Tensor

from lacim_core.analysis import interventions
from lacim_core.data.samples import Samples
from lacim_core.data.source import ContextSource
from lacim_core.models.model import Model
from ui.shell import data, locations
from ui.shell.data import Side
from ui.widgets import controls, pictures

_NEAREST_AMONG = 300


def generative_side(sides: tuple[Side, ...]) -> Side | None:
    """The model to decode with: B, unless the user picks A or only A has a decoder."""
    able = {side.letter: side for side in reversed(sides) if side.model.has_latents}
    if not able:
        st.info("Neither model has a decoder. Choose a LaCIM model in the sidebar to swap latents.")
        return None
    titles = {letter: side.title for letter, side in able.items()}
    return able[controls.choice("Decode with", "decoder", titles) if len(able) > 1 else next(iter(able))]


def donors(gallery: Samples, model: Model, count: int = 6) -> Samples:
    """Different subjects whose contexts take turns."""
    if model.source.crossed:
        contexts = len(model.spec.contexts)
        turns = range(min(max(count, contexts), len(gallery) // contexts))
        return gallery[[len(gallery) - (turn + 1) * contexts + turn % contexts for turn in turns]].loaded()
    kinds = gallery.y if gallery.context is None else gallery.context
    ranks = torch.stack([(kinds == kind).cumsum(0) * (kinds == kind) for kind in kinds.unique()]).sum(0)
    return gallery[ranks.argsort(stable=True)[:count]].loaded()


@dataclass(frozen=True)
class Decoded:
    images: Tensor
    contexts: list[str]  # that each shows; blank if nothing can tell


def shown(model: Model, decoded: Tensor) -> Decoded:
    """Decoded inputs as pictures. Features stand as the real test images that are nearest to them."""
    if decoded.dim() > 2:
        known = model.source.read_context(decoded) if isinstance(model.source, ContextSource) else None
    else:
        among = data.gallery(model)[:_NEAREST_AMONG]
        rows = among[interventions.nearest(model, decoded, features(model, among))].loaded()
        decoded, known = rows.x, rows.context
    return Decoded(decoded, [""] * len(decoded) if known is None else [model.spec.contexts[k] for k in known])


def features(model: Model, samples: Samples) -> Tensor:
    """Some test inputs as the networks see them, kept for the visit."""
    key = data.BY_CONTENT[Model](model), samples.store, samples.x.numpy().tobytes()
    if st.session_state.get("features", [None])[0] != key:
        with locations.progress_shown():
            st.session_state["features"] = key, model.embedded(samples).x
    return st.session_state["features"][1]


def keep_detail(model: Model) -> bool:
    """Ask, where it makes a difference, whether a swap keeps what S and Z leave out."""
    if model.spec.features:
        st.caption("This model decodes to a backbone's features, so each swap is shown as the nearest real test image.")
        return False  # With its detail kept, an image would always be its own nearest.
    help = "On: only what the decoder puts down to Z is replaced. Off: the whole picture is drawn from S and Z."
    offered = model.source.can("scenes") or model.source.can("anatomy") or model.recipe.options["decoder"] == "film"
    return offered and controls.toggle("Keep the detail", "detail", True, help=help)


def grid(side: Side, rows: Tensor, columns: Samples, width: int = 64) -> None:
    model, count = side.model, len(columns)
    if keep_detail(model):
        swapped = model.swap(rows.repeat_interleave(count, 0), torch.cat([columns.x] * len(rows)), keep_detail=True)
    else:
        swapped = interventions.swap_grid(model, rows, columns.x).flatten(0, 1)

    def tiles(found: Decoded, role: str = "") -> list[str]:
        captions = (": ".join(filter(None, (role, name))) for name in found.contexts)
        return [pictures.figure(x, caption, width) for x, caption in zip(found.images, captions, strict=True)]

    names = [""] * count if columns.context is None else [model.spec.contexts[k] for k in columns.context]
    cells = tiles(shown(model, swapped))
    body = [[first, *cells[row * count :][:count]] for row, first in enumerate(tiles(shown(model, rows), "S"))]
    pictures.grid([["", *tiles(Decoded(columns.x, names), "Z")], *body])
