"""Latent swaps: S from one input, Z from another."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st
import torch
from torch import Tensor

from lacim_core.analysis import interventions, slides
from lacim_core.data.samples import Samples
from lacim_core.data.source import ContextSource
from lacim_core.models.model import Model
from ui.panels.explore import answers
from ui.shell import contexts, data, locations, state
from ui.shell.data import Side
from ui.shell.selection import Selected
from ui.widgets import charts, controls, pictures, text

_NEAREST_AMONG = 300


def generative_side(sides: Sequence[Side]) -> Side | None:
    """The model to decode with: B, unless the user picks A or only A has a decoder."""
    able = {side.letter: side for side in reversed(sides) if side.model.has_latents}
    if not able:
        st.info("Only LaCIM makes swaps of its own. Choose it under **Change the dataset or models**.")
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


def shown(model: Model, decoded: Tensor) -> Decoded:
    """Decoded inputs as pictures. Features stand as real test images: for each the nearest that is not yet taken."""
    if decoded.dim() > 2:
        known = model.source.read_context(decoded) if isinstance(model.source, ContextSource) else None
    else:
        among = data.gallery(model)[:_NEAREST_AMONG]
        rows = among[interventions.distinct_nearest(decoded, _features(model, among), among.subject)].loaded()
        decoded, known = rows.x, rows.context
    return Decoded(decoded, [""] * len(decoded) if known is None else [model.spec.contexts[k] for k in known])


def captioned(model: Model, decoded: Tensor, origins: Tensor) -> tuple[list[tuple[Tensor, str]], list[str]]:
    """Each picture with the model's answer to it, and then its answers to the `origins` that they were made from."""
    said = answers.verdicts(model, torch.cat([decoded, origins]))
    cells = zip(decoded, shown(model, decoded).contexts, said, strict=False)
    return [(x, "\n".join(filter(None, words))) for x, *words in cells], said[len(decoded) :]


def _features(model: Model, samples: Samples) -> Tensor:
    """Some test inputs as the networks see them, kept for the visit."""
    key = data.BY_CONTENT[Model](model), samples.store, samples.x.numpy().tobytes()
    with locations.progress_shown():
        return state.kept("features", key, lambda: model.embedded(samples).x)


def of_one(sides: Sequence[Side], decoder: Side, chosen: Selected, width: int) -> None:
    """One input's S with the Z of others."""
    if decoder.model.spec.features:
        as_z_moves(sides, decoder, chosen)
    else:
        others = donors(data.gallery(sides[0].model), decoder.model)
        grid(decoder, chosen.x[None], others, keep_detail(decoder.model), width)


def as_z_moves(sides: Sequence[Side], decoder: Side, chosen: Selected) -> None:
    """A model on a backbone decodes features and not pixels, so there is no picture of its swap."""
    known, model = contexts.of(sides), decoder.model
    if len(ends := known.shown) < 2:
        return
    if len(ends) > 2:
        titles = {str(side): text.plain(known.names[side]) for side in ends[1:]}
        ends = [ends[0], int(controls.choice("Move Z towards", "side", titles))]
    label = int(model.logits(chosen.x[None]).argmax()) if chosen.label is None else chosen.label
    along = torch.linspace(0, 1, 11)
    path = known.mean_z(model, ends[0]).lerp(known.mean_z(model, ends[1]), along[:, None])
    st.caption(
        f"{text.plain(decoder.short)} draws no picture of these. Here it keeps this picture's S, moves Z from one "
        "context to the other, and answers what results. That tests only its own split: whether a model ignores the "
        "context is shown by the swaps of real pictures."
    )
    chart = charts.figure("Z", charts.as_text(f"Probability of {model.spec.classes[label]}"), 280, yaxis=charts.PERCENT)
    chart.update_xaxes(tickvals=[0, 1], ticktext=["as on the left", "as on the right"], range=[-0.05, 1.05])
    (moved,) = interventions.as_z_moves([model], model, chosen.x, path)
    assert moved is not None
    charts.line(chart, decoder.series, along.tolist(), moved[:, label].tolist(), showlegend=True)
    left, middle, right = st.columns([1, 2, 1], gap="medium")
    for column, end in zip((left, right), ends, strict=True):
        with column:
            st.markdown(f"**{text.plain(known.names[end])}**")
            real = known.dataset.train[known.examples[end][:4]].loaded().x
            pictures.strip(real, [""] * len(real), 104)
    with middle:
        charts.show(chart, "as z moves")


def keep_detail(model: Model) -> bool:
    """Ask, where it makes a difference, whether a swap keeps what S and Z leave out."""
    help = "On: only what the decoder puts down to Z is replaced. Off: the whole picture is drawn from S and Z."
    offered = model.source.can("scenes") or model.source.can("anatomy") or model.recipe.options["decoder"] == "film"
    return offered and controls.toggle("Keep the detail", "detail", True, help=help)


def grid(side: Side, rows: Tensor, columns: Samples, detail: bool, width: int) -> None:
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
    controls.download("The grid, as PNG", lambda: slides.grid_png(table, side.title, note), "swaps.png")
