"""S and Z as scatter plots, with probes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import streamlit as st
import torch

from lacim_core.analysis.gallery import fair_sample
from lacim_core.analysis.latents import describe_split
from lacim_core.data.samples import Samples
from lacim_core.domains.brains.cohort.columns import SEXES
from lacim_core.errors import InputError
from ui.panels.explore import gallery
from ui.shell import contexts, data, selection, state
from ui.widgets import controls, pictures, scatter, text

SHOWN = 24
AMONG_TRAINING = "caught in training"


@dataclass(frozen=True)
class Settings:
    side: data.Side
    by: str  # what marks the points
    projection: str
    attributes: dict[str, str]  # the names of d_s that can mark them
    contexts: scatter.Marks | None  # of the test rows
    is_guessed: bool  # whether those come from a rule


def asked(shown: selection.Gallery) -> Settings:
    titles = {side.letter: text.plain(side.title) for side in shown.sides}
    side = shown.sides["AB".index(controls.choice("Model", "model", titles, "B"))]
    spec, source = side.model.spec, side.model.source
    # Elsewhere d_s describes the environment, and says nothing of one image.
    attributes = {f"ds{index}": name for index, name in enumerate(spec.attributes) if source.can("anatomy")}
    known = contexts.of(shown.sides) if source.own_data else None
    codes, names = (known.test, known.names) if known else (shown.rows.context, spec.contexts)
    word = source.context_word
    ways = {} if codes is None else {"both": f"Label and {word}", "context": word.capitalize()}
    ways |= {"label": "Label"} | ({"environment": "Environment"} if len(spec.environments) > 1 else {})
    form: dict[str, Any] = {"widget": st.selectbox, "width": 170} if attributes else {}
    by = controls.choice("Mark by", "by", ways | attributes, **form)
    projection = controls.choice("Projection", "projection", ["PCA", "t-SNE"])
    marks = None if codes is None else scatter.Marks("context", codes, names)
    return Settings(side, by, projection, attributes, marks, bool(known and known.rule))


def marks_of(samples: Samples, settings: Settings) -> scatter.Marks:
    by, attributes, spec = settings.by, settings.attributes, settings.side.model.spec
    if by in attributes:
        assert samples.ds is not None
        values = samples.ds[:, list(attributes).index(by)]
        if attributes[by] == "sex" and set(values.tolist()) == {0, 1}:
            return scatter.Marks("sex", values.long(), SEXES)
        return scatter.Marks(attributes[by], values)
    if by == "environment":
        return scatter.Marks(by, samples.environment, spec.environments)
    if by == "label" or settings.contexts is None:
        return scatter.Marks(by, samples.y, spec.classes)
    by_context = replace(settings.contexts, values=settings.contexts.values[: len(samples)])
    return by_context if by == "context" else scatter.Marks("label", samples.y, spec.classes, by_context)


def of_test(shown: selection.Gallery, chosen: selection.Selected, settings: Settings) -> tuple[Samples, list[int]]:
    side, spec, word = settings.side, settings.side.model.spec, shown.model.source.context_word
    samples = shown.rows[: scatter.points_for(side.model)]
    found = projected(samples, shown.everything, settings)
    words = [f"{caption}\n{shown.name(row)}" for row, caption in enumerate(pictures.captions(samples, spec))]
    ringed = chosen.index if chosen.index is not None and chosen.index < len(samples) else chosen.x
    lit = torch.isin(torch.arange(len(samples)), gallery.matching(shown))
    scatter.draw(
        side,
        found,
        marks := marks_of(samples, settings),
        words,
        ringed,
        lit,
        lambda row: state.put(image=row),
        lambda rows: gallery.set_lasso(shown, rows),
    )
    st.caption(
        "Point at one to see it, click to select it, or drag round several to filter the gallery. The ring is the "
        "selected one, and faint points fail the gallery's filters. Near points are alike to the model."
        + (f" No {word} is recorded, so each point's group is the rule's own guess." if settings.is_guessed else "")
    )
    if marks.names:
        controls.download("The plots, as PNG", lambda: scatter.as_png(side, found, marks), "latents.png")
    return samples, [row for row in gallery.lasso(shown) or () if row < len(samples)]


def of_training(chosen: selection.Selected, settings: Settings) -> tuple[Samples, list[int]]:
    side = settings.side
    train = data.trained_on(side.model).train
    samples = train[
        np.linspace(0, len(train) - 1, min(scatter.points_for(side.model), len(train))).astype(int).tolist()
    ]
    name, rows = st.session_state.get(AMONG_TRAINING, ("", []))
    rows = [row for row in rows if row < len(samples)] if name == side.name else []

    def catch(rows: list[int]) -> None:
        st.session_state[AMONG_TRAINING] = side.name, rows

    lit = torch.isin(torch.arange(len(samples)), torch.tensor(rows)) if rows else None
    found, words = projected(samples, train, settings), pictures.captions(samples, side.model.spec)
    scatter.draw(side, found, marks_of(samples, settings), words, chosen.x, lit, lambda row: catch([row]), catch)
    st.caption(
        "Only training images have an environment, so these are not in the gallery. The ring is its selected one."
    )
    return samples, rows


def projected(samples: Samples, among: Samples, settings: Settings) -> scatter.Projected:
    if len(samples) < 4:
        raise InputError(f"{len(samples)} images are too few to plot")
    which = settings.by == "environment", len(among), samples.x[:50]
    return scatter.projected(settings.side.model, samples, which, settings.projection)


sides = data.pair()
word = sides[0].model.source.context_word
answer = text.title("S and Z")
st.caption(
    f"LaCIM splits each {sides[0].model.source.input_word} into two lists of numbers, and answers from **S** alone. "
    f"Each point is one. If the split worked, S sorts them by label, and **Z** by {word}."
)
chosen = gallery.choose(shown := selection.Gallery.of(sides))
plots = st.container()
with text.fold("Settings"), st.container(horizontal=True, gap="medium"):
    settings = asked(shown)
side, spec = settings.side, settings.side.model.spec
answer.markdown(text.plain(describe_split(side.model)))
with plots:
    samples, caught = (
        of_training(chosen, settings) if settings.by == "environment" else of_test(shown, chosen, settings)
    )
with text.fold("What can be read from S and from Z"):
    scatter.probes(side)
if caught:
    groups = samples.y * max(len(spec.contexts), 1) + (0 if samples.context is None else samples.context)
    some = samples[fair_sample(caught, groups, SHOWN)]
    with plots:
        text.section(f"{len(caught)} caught", f"A fair sample of {SHOWN}." if len(caught) > SHOWN else "")
        pictures.strip(some.loaded().x, pictures.captions(some, spec), 64 if pictures.is_tiny(spec.shape) else 96)
