"""One look for every chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import plotly.graph_objects as go
import streamlit as st

# Okabe and Ito's colour-blind-safe palette, each colour with its own symbol and line style.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#808080", "#b8a800")
SYMBOLS = ("circle", "x", "diamond", "triangle-up", "square", "star", "cross", "triangle-down", "hexagram", "bowtie")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_NAMED = {"green": "#1a9e6e", "red": "#b5261e", "blue": "#0072b2", "orange": "#e69f00", "yellow": "#c9bb00"}
_NAMED |= {"magenta": "#c02bc0", "cyan": "#22b8c9", "white": "#8a8a8a", "pink": "#ee8aa6", "mint": "#7fd69a"}
_NAMED |= {"grass": "#1a9e6e", "snow": "#56a4e9", "not tagged": "#a9acb5"}
GREY, GRID = "#80848f", "rgba(128,128,128,0.22)"  # These, and all the colours here, show on light and on dark.
# For a drawing that is a picture of its own, and so cannot take the page's colour of text.
INK = "<style>svg{color:#1f2430}@media(prefers-color-scheme:dark){svg{color:#e8e6e1}}</style>"
PERCENT = {"range": [0, 1.04], "tickformat": ".0%"}
# Orange and blue stay apart for colour-blind eyes, and every chart repeats them with a line style or a symbol.
_STYLES = {"A": ("#d2700f", "dash", "square"), "B": ("#3b78e7", "solid", "circle")}


@dataclass(frozen=True)
class Series:
    """How model A or B is drawn."""

    letter: str
    title: str
    checkpoint: str = ""  # how it was chosen

    @property
    def colour(self) -> str:
        return _STYLES[self.letter][0]

    @property
    def dash(self) -> str:
        return _STYLES[self.letter][1]

    @property
    def symbol(self) -> str:
        return _STYLES[self.letter][2]


def figure(x: str = "", y: str = "", height: int = 320, yaxis: Any = None) -> go.Figure:
    return go.Figure(
        layout={
            "template": "none",
            "height": height,
            "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "font": {"size": 13},
            "xaxis": {"title": {"text": x}, "automargin": True, "showgrid": False, "zeroline": False},
            "yaxis": {"title": {"text": y}, "automargin": True, "gridcolor": GRID, "zeroline": False} | (yaxis or {}),
        }
    )


def show(chart: go.Figure, key: str, **arguments: Any) -> Any:
    return st.plotly_chart(chart, key=key, config={"displayModeBar": False}, **arguments)


def as_text(name: str) -> str:
    """Plotly reads some HTML in names, and a user's label must stay as it was typed."""
    return escape(name, quote=False)


def marker(index: int, name: str = "", **more: Any) -> dict[str, Any]:
    """A group that is named after a colour is drawn in it."""
    return {"color": _NAMED.get(name, COLOURS[index % len(COLOURS)]), "symbol": SYMBOLS[index % len(SYMBOLS)]} | more


def stroke(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "dash": DASHES[index % len(DASHES)]}


def line(chart: go.Figure, side: Series, x: Sequence[float], y: Sequence[float], **more: Any) -> None:
    style = {"color": side.colour, "dash": side.dash, "width": 3}
    chart.add_scatter(x=list(x), y=list(y), **{"name": as_text(side.title), "mode": "lines", "line": style} | more)


def band(chart: go.Figure, side: Series, x: Sequence[float], scores: Sequence[dict[str, Any]]) -> None:
    """The 95% intervals around a line."""
    edge = [score["interval"][0] for score in scores] + [score["interval"][1] for score in reversed(scores)]
    quiet = {"mode": "none", "showlegend": False, "hoverinfo": "skip"}
    chart.add_scatter(x=[*x, *reversed(x)], y=edge, fill="toself", fillcolor=side.colour, opacity=0.15, **quiet)


def bars(chart: go.Figure, side: Series, names: Sequence[str], scores: Sequence[dict[str, Any]]) -> None:
    """Accuracies with their intervals, or R² values."""
    values = [score.get("accuracy", score.get("r2")) for score in scores]
    errors = {
        "array": [score["interval"][1] - score["accuracy"] for score in scores if "interval" in score],
        "arrayminus": [score["accuracy"] - score["interval"][0] for score in scores if "interval" in score],
    }
    shape = "%{y:.1%}" if errors["array"] else "%{y:.2f}"
    chart.update_xaxes(type="category")  # or 007 would become 7
    chart.add_bar(
        x=list(map(as_text, names)),
        y=values,
        name=f"{as_text(side.title)} ({side.checkpoint})" if side.checkpoint else as_text(side.title),
        marker={
            "color": side.colour,
            "pattern": {
                "shape": "/" if side.dash == "dash" else "",
                "fillmode": "overlay",
                "fgcolor": "white",
                "solidity": 0.15,
            },
        },
        error_y=errors | {"color": GREY, "thickness": 1.5},
        hovertemplate=f"%{{x}}: {shape}<extra></extra>",
    )


def level(chart: go.Figure, y: float, name: str) -> None:
    """A reference line, such as the majority class's accuracy."""
    chart.add_shape(
        type="line",
        xref="paper",
        x0=0,
        x1=1,
        y0=y,
        y1=y,
        line={"color": GREY, "dash": "dot", "width": 1.5},
        name=name,
        showlegend=True,
    )
