"""Latent swaps: S from one input, Z from another."""

from dataclasses import dataclass

import streamlit as st
import torch
from torch import Tensor

from lacim_core.analysis import interventions, slides
from lacim_core.data.samples import Samples
from lacim_core.data.source import ContextSource
from lacim_core.models.model import Model
from ui.panels.explore import answers
from ui.shell import data, locations
from ui.shell.data import Side
from ui.widgets import controls, pictures, text

_NEAREST_AMONG = 300


def generative_side(sides: tuple[Side, ...]) -> Side | None:
    """The model to decode with: B, unless the user picks A or only A has a decoder."""
    able = {side.letter: side for side in reversed(sides) if side.model.has_latents}
    if not able:
        st.info("Neither model has a decoder. Choose a LaCIM model in the sidebar to swap latents.")
        return None
    titles = {letter: text.plain(side.title) for letter, side in able.items()}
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


def shown(model: Model, decoded: Tensor, unlike: Tensor | None = None) -> Decoded:
    """Decoded inputs as pictures. Features stand as real test images: for each the nearest that is not yet taken,
    and none of the inputs `unlike`."""
    if decoded.dim() > 2:
        known = model.source.read_context(decoded) if isinstance(model.source, ContextSource) else None
    else:
        among = data.gallery(model)[:_NEAREST_AMONG]
        barred = None if unlike is None else model.embed(unlike)
        rows = among[interventions.distinct_nearest(decoded, features(model, among), among.subject, barred)].loaded()
        decoded, known = rows.x, rows.context
    return Decoded(decoded, [""] * len(decoded) if known is None else [model.spec.contexts[k] for k in known])


def captioned(model: Model, decoded: Tensor, origins: Tensor) -> tuple[list[tuple[Tensor, str]], list[str]]:
    """Each picture with the model's answer to that very picture, and then its answers to the `origins` that they
    were made from. Features have the swap's own score too."""
    found = shown(model, decoded, origins)
    said = answers.verdicts(model, torch.cat([found.images, origins]))
    lines = [found.contexts, said[: len(decoded)]]
    if decoded.dim() == 2:
        sure, guess = model.logits(decoded).softmax(1).max(1)
        lines.append([f"swap: {model.spec.classes[y]} ({p:.0%})" for y, p in zip(guess, sure, strict=True)])
    cells = [(x, "\n".join(filter(None, words))) for x, *words in zip(found.images, *lines, strict=True)]
    return cells, said[len(decoded) :]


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
        st.caption(
            "This model swaps a backbone's features, not pixels. **swap** is its score for those features. The picture "
            "is a real test image near them, each a different one, with the model's answer to it."
        )
        return False  # With its detail kept, an image would always be its own nearest.
    help = "On: only what the decoder puts down to Z is replaced. Off: the whole picture is drawn from S and Z."
    offered = model.source.can("scenes") or model.source.can("anatomy") or model.recipe.options["decoder"] == "film"
    return offered and controls.toggle("Keep the detail", "detail", True, help=help)


def grid(side: Side, rows: Tensor, columns: Samples, detail: bool, width: int = 64) -> None:
    model, count = side.model, len(columns)
    if detail:
        swapped = model.swap(rows.repeat_interleave(count, 0), torch.cat([columns.x] * len(rows)), keep_detail=True)
    else:
        swapped = interventions.swap_grid(model, rows, columns.x).flatten(0, 1)
    names = [""] * count if columns.context is None else [f": {model.spec.contexts[k]}" for k in columns.context]
    cells, of_origins = captioned(model, swapped, torch.cat([rows, columns.x]))
    table: list[list[slides.Cell]] = [[None, *((x, f"Z{name}") for x, name in zip(columns.x, names, strict=True))]]
    for row, (x, said) in enumerate(zip(rows, of_origins, strict=False)):
        table.append([(x, f"S\n{said}"), *cells[row * count :][:count]])
    pictures.grid([[pictures.figure(*cell, width) if cell else "" for cell in row] for row in table])
    note = "S comes from the row and Z from the column. Under each picture is the model's answer to it."
    note += " Each swap is shown as a real test image near it." if model.spec.features else ""
    pictures.png_button("The grid, as PNG", lambda: slides.grid_png(table, side.title, note), "swaps.png")
