"""What the models say of some inputs, in the same words on every page."""

from collections.abc import Sequence

import streamlit as st
from torch import Tensor

from lacim_core.analysis import interventions, predictions
from lacim_core.data.samples import Prepared
from lacim_core.models.model import Model, Prediction
from ui.shell.data import Side
from ui.shell.selection import Gallery, Selected
from ui.widgets import pictures, text


def verdicts(model: Model, x: Tensor, label: int | None = None, doubtful: bool = False) -> list[str]:
    """Such as "5-9 (97%) ✓", for each of (N, *shape). Without the true label there is no mark."""
    return _captions(model, _predicted(model, x, doubtful), label)


def _predicted(model: Model, x: Tensor, doubtful: bool) -> list[Prediction]:
    return model.predict_prepared([Prepared(one, "", doubtful=doubtful) for one in x])


def _captions(model: Model, rows: list[Prediction], label: int | None) -> list[str]:
    marks = ["" if label is None else " ✓" if row["label"] == model.spec.classes[label] else " ✗" for row in rows]
    return [predictions.describe(row) + mark for row, mark in zip(rows, marks, strict=True)]


def said(model: Model, given: Prepared, label: int | None = None) -> str:
    return verdicts(model, given.x[None], label, given.doubtful)[0]


def in_every_context(
    sides: Sequence[Side], images: Tensor, names: Sequence[str], label: int | None = None, doubtful: bool = False
) -> None:
    """The pixel swap: one input in each context, with each model's answer."""
    for column, side in zip(st.columns(len(sides), border=True), sides, strict=True):
        rows = _predicted(side.model, images, doubtful)
        flips = len({row["label"] for row in rows}) > 1
        with column:
            st.markdown(f"**{text.plain(side.title)}** {'changes its answer' if flips else 'keeps its answer'}")
            captions = map("\n".join, zip(names, _captions(side.model, rows, label), strict=True))
            pictures.strip(images, list(captions), 120 if len(images) < 4 else 76)


def variants(shown: Gallery, chosen: Selected) -> tuple[Tensor, Sequence[str]]:
    """An input in each context that the dataset can put it in, and their names."""
    model = shown.model
    if model.source.crossed and chosen.index is not None:
        count = len(model.spec.contexts)
        return shown.everything[chosen.index - chosen.index % count :][:count].loaded().x, model.spec.contexts
    if not (targets := model.swappable.swap_targets):
        return chosen.x[None], ["as it is"]
    return interventions.in_every_context(model, chosen.x), targets
