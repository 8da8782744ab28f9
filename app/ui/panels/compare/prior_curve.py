"""Accuracy against the test set's agreement, with a slider. It is drawn from stored results, with no torch."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypedDict

import streamlit as st

from ui.shell import loading
from ui.widgets import charts, controls, sketch, text

if TYPE_CHECKING:
    from lacim_core.models.model import Model
    from ui.shell.data import Side

_DRAWN = range(0, 101, 5)


class Curve(TypedDict):
    letter: str
    title: str
    caveat: str
    scores: list[list[float]]  # at each whole percent: the accuracy, and the ends of its interval


class Curves(TypedDict):
    word: str
    opening: int
    majority: float
    note: str
    sides: list[Curve]


def show(sides: "Sequence[Side]") -> None:
    draw(curves(sides))


def curves(sides: "Sequence[Side]") -> Curves:
    model = sides[0].model
    word, told = model.source.context_word, [side.letter for side in sides if side.model.told_context]
    note = f"A flat line is a model that ignores {word}; a steep one leans on it. Bands are 95% intervals."
    if told:
        note += f" {' and '.join(told)} was told each training image's {word}."
    if any(side.model.plan.anchor == "learned" for side in sides):
        note += f" Our addition to the paper's method looks for the shortcut by itself, and is never told the {word}."
    return {
        "word": word,
        "opening": round(100 * float(model.context_source.priors.test_agreement.mean())),
        "majority": model.result["test"]["majority_accuracy"],
        "note": note,
        "sides": [
            {
                "letter": side.letter,
                "title": side.title,
                "caveat": f" {side.rule}." if side.peeked else "",
                "scores": _scores(side.model),
            }
            for side in sides
        ],
    }


@lru_cache(16)
def _scores(model: "Model") -> list[list[float]]:
    from lacim_core.analysis.metrics import reweighted

    spec, priors = model.spec, model.context_source.priors
    tables = (priors.table([percent / 100] * len(spec.classes), len(spec.contexts)) for percent in range(101))
    scores = (reweighted(model.result["test"], spec, table) for table in tables)
    return [[round(value, 5) for value in (score["accuracy"], *score["interval"])] for score in scores]


def draw(shown: Curves) -> None:
    """A fragment would have to wait for the script, which lasts until the models are loaded."""
    (_draw if loading.under_way() else st.fragment(_draw))(shown)


def _draw(shown: Curves) -> None:
    word, lines = shown["word"], []
    label = f"Test images that have their class's usual {word}"
    agreement = controls.number(label, "agreement", 0, 100, shown["opening"], format="%d%%")
    for column, own in zip(st.columns(2), shown["sides"], strict=True):
        side, (now, low, high) = charts.Series(own["letter"], own["title"]), own["scores"][agreement]
        with column.container(key=f"score-{side.letter}"):
            st.metric(text.plain(side.title), f"{now:.1%}")
            st.caption(f"Test accuracy, probably {low:.0%} to {high:.0%}.{own['caveat']}")
        points = [(percent / 100, own["scores"][percent][0]) for percent in _DRAWN]
        band = [own["scores"][percent][1:] for percent in _DRAWN]
        lines.append(sketch.Line(side.title, points, side.colour, side.dash, 3, band, (agreement / 100, now)))
    lines.append(sketch.Line("Guessing", [(end, shown["majority"]) for end in (0, 1)], charts.GREY, "dot", 1.5))
    sketch.show(sketch.percent(f"Test images with the usual {word}"), sketch.percent("Accuracy"), lines, 190)
    st.caption(shown["note"])
