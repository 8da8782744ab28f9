"""S and Z as scatter plots, with probes."""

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


def marks_of(samples: Samples) -> scatter.Marks:
    if by in attributes:
        assert samples.ds is not None
        values = samples.ds[:, list(attributes).index(by)]
        if attributes[by] == "sex" and set(values.tolist()) == {0, 1}:
            return scatter.Marks("sex", values.long(), SEXES)
        return scatter.Marks(attributes[by], values)
    if by in ("both", "context") and test_sides is not None:
        sides_of = scatter.Marks("context", test_sides[: len(samples)], side_names)
        return sides_of if by == "context" else scatter.Marks("label", samples.y, spec.classes, sides_of)
    groups = {
        "label": (samples.y, spec.classes),
        "environment": (samples.environment, spec.environments),
    }
    codes, names = groups[by]
    assert codes is not None
    return scatter.Marks(by, codes, names)


def of_test() -> tuple[Samples, list[int]]:
    samples = shown.rows[: scatter.points_for(side.model)]
    found = projected(samples, shown.everything)
    words = [f"{caption}\n{shown.name(row)}" for row, caption in enumerate(pictures.captions(samples, spec))]
    ringed = chosen.index if chosen.index is not None and chosen.index < len(samples) else chosen.x
    lit = torch.isin(torch.arange(len(samples)), gallery.matching(shown))
    scatter.draw(
        side,
        found,
        marks := marks_of(samples),
        words,
        ringed,
        lit,
        lambda row: state.put(image=row),
        lambda rows: gallery.set_lasso(shown, rows),
    )
    st.caption(
        "Point at one to see it, click to select it, or drag round several to filter the gallery. The ring is the "
        "selected one, and faint points fail the gallery's filters. Near points are alike to the model."
        + (f" No {word} is recorded, so each point's group is the rule's own guess." if known and known.rule else "")
    )
    if marks.names:
        controls.download("The plots, as PNG", lambda: scatter.as_png(side, found, marks), "latents.png")
    return samples, [row for row in gallery.lasso(shown) or () if row < len(samples)]


def of_training() -> tuple[Samples, list[int]]:
    train = data.trained_on(side.model).train
    samples = train[
        np.linspace(0, len(train) - 1, min(scatter.points_for(side.model), len(train))).astype(int).tolist()
    ]
    name, rows = st.session_state.get(AMONG_TRAINING, ("", []))
    rows = [row for row in rows if row < len(samples)] if name == side.name else []

    def catch(rows: list[int]) -> None:
        st.session_state[AMONG_TRAINING] = side.name, rows

    lit = torch.isin(torch.arange(len(samples)), torch.tensor(rows)) if rows else None
    found, words = projected(samples, train), pictures.captions(samples, spec)
    scatter.draw(side, found, marks_of(samples), words, chosen.x, lit, lambda row: catch([row]), catch)
    st.caption(
        "Only training images have an environment, so these are not in the gallery. The ring is its selected one."
    )
    return samples, rows


def projected(samples: Samples, among: Samples) -> scatter.Projected:
    if len(samples) < 4:
        raise InputError(f"{len(samples)} images are too few to plot")
    return scatter.projected(side.model, samples, (by == "environment", len(among), samples.x[:50]), how)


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
    titles = {side.letter: text.plain(side.title) for side in sides}
    side = sides["AB".index(controls.choice("Model", "model", titles, "B"))]
    spec = side.model.spec
    # Elsewhere d_s describes the environment, and says nothing of one image.
    attributes = {f"ds{index}": name for index, name in enumerate(spec.attributes) if side.model.source.can("anatomy")}
    known = contexts.of(sides) if side.model.source.own_data else None
    test_sides, side_names = (known.test, known.names) if known else (shown.rows.context, spec.contexts)
    ways = {} if test_sides is None else {"both": f"Label and {word}", "context": word.capitalize()}
    ways |= {"label": "Label"} | ({"environment": "Environment"} if len(spec.environments) > 1 else {})
    form = {"widget": st.selectbox, "width": 170} if attributes else {}
    by = controls.choice("Mark by", "by", ways | attributes, **form)  # type: ignore[arg-type]
    how = controls.choice("Projection", "projection", ["PCA", "t-SNE"])
answer.markdown(text.plain(describe_split(side.model)))
with plots:
    samples, caught = (of_training if by == "environment" else of_test)()
with text.fold("What can be read from S and from Z"):
    scatter.probes(side)
if caught:
    groups = samples.y * max(len(spec.contexts), 1) + (0 if samples.context is None else samples.context)
    some = samples[fair_sample(caught, groups, SHOWN)]
    with plots:
        text.section(f"{len(caught)} caught", f"A fair sample of {SHOWN}." if len(caught) > SHOWN else "")
        pictures.strip(some.loaded().x, pictures.captions(some, spec), 64 if pictures.is_tiny(spec.shape) else 96)
