"""Charts with no script, for where Plotly costs too much: the first page, a slider, and a run that is training."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import streamlit as st

from ui.widgets import charts

_DASHES = {"solid": "none", "dash": "9 7", "dot": "2 4", "dashdot": "9 4 2 4", "longdash": "16 7"}


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]  # rising; the first and the last are its ends
    shape: str = ",g"
    log: bool = False

    def share(self, value: float) -> float:
        """How far along it a value lies, from 0 to 100."""
        low, at, high = (math.log(own) if self.log else own for own in (self.ticks[0], value, self.ticks[-1]))
        return round(100 * (at - low) / (high - low), 2)

    def holds(self, value: float) -> bool:
        return math.isfinite(value) and (value > 0 or not self.log)


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[tuple[float, float]]
    color: str
    dash: str = "solid"
    width: float = 2
    band: Sequence[Sequence[float]] = ()  # the lower and upper end at each point
    marked: tuple[float, float] | None = None


def percent(title: str) -> Axis:
    return Axis(title, [fifth / 5 for fifth in range(6)], ".0%")


def linear(title: str, values: Sequence[float]) -> Axis:
    """Round ticks that take in 0 and the values."""
    finite = [0, *filter(math.isfinite, values)]
    low, high = min(finite), max(finite) or 1
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    gap = next(unit * times for times in (1, 2, 5, 10) if 6 * unit * times >= high - low)
    return Axis(title, [gap * count for count in range(math.floor(low / gap), math.ceil(high / gap) + 1)])


def logarithmic(title: str, values: Sequence[float]) -> Axis:
    powers = [math.log10(value) for value in values if 0 < value < math.inf] or [0]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    gap = math.ceil((high - low) / 6)
    return Axis(title, [10.0**power for power in range(low, high + gap, gap)], log=True)


def show(x: Axis, y: Axis, lines: Sequence[Line], height: int) -> None:
    shapes = [_path(f"M0 {100 - y.share(tick)}H100", Line("", (), charts.GRID, width=1)) for tick in y.ticks]
    marks = [f'<s style="bottom:{y.share(tick)}%">{tick:{y.shape}}</s>' for tick in y.ticks]
    key = []
    for line in lines:
        if line.band:
            ends = [[(at, end) for end in band] for (at, _), band in zip(line.points, line.band, strict=True)]
            edge = [low for low, _ in ends] + [high for _, high in reversed(ends)]
            shapes.append(f'<path d="{_route(x, y, edge)}" fill="{line.color}" opacity="0.15"/>')
        shapes.append(_path(_route(x, y, line.points), line))
        key.append(f'<span><img alt="" src="{_picture(_path("M0 50H100", line))}">{escape(line.name)}</span>')
        if line.marked:
            place = f"left:{x.share(line.marked[0])}%;bottom:{y.share(line.marked[1])}%"
            marks.append(f'<i style="{place};background:{line.color}"></i>')
    words = escape(f"{y.title} against {x.title.lower()}")
    _frame(x, y.title, key, [f'<img alt="{words}" src="{_picture("".join(shapes))}">', *marks], height)


def ranges(x: Axis, rows: Mapping[str, tuple[Sequence[float], float]], many: str, one: str) -> None:
    """In each row, many values as dots on the range that they span, and one as a star."""
    marks = []
    for index, (name, (values, star)) in enumerate(rows.items()):
        level, low, high = f"bottom:{100 - 100 * (index + 0.5) / len(rows):g}%", min(values), max(values)
        marks.append(f'<s style="{level}">{escape(name)}</s>')
        marks.append(f'<q style="{level};left:{x.share(low)}%;right:{100 - x.share(high):g}%"></q>')
        for value, kind, sign in (*((value, "dot", "●") for value in values), (star, "star", "★")):
            marks.append(f'<b class="{kind}" style="{level};left:{x.share(value)}%" title="{value:.1%}">{sign}</b>')
    key = [f'<span><b class="dot">●</b> {escape(many)}</span>', f'<span><b class="star">★</b> {escape(one)}</span>']
    _frame(x, "", key, marks, 30 * len(rows), min(max(map(len, rows)), 24) + 2)


def _frame(x: Axis, y_title: str, key: Sequence[str], parts: Sequence[str], height: int, indent: int = 7) -> None:
    ticks = "".join(f'<u style="left:{x.share(tick)}%">{tick:{x.shape}}</u>' for tick in x.ticks)
    st.html(
        f'<figure class="sketch" style="--indent:{indent}ch"><p>{"".join(key)}</p><em>{escape(y_title)}</em>'
        f'<div style="height:{height}px">{"".join(parts)}{ticks}</div>'
        f"<figcaption>{escape(x.title)}</figcaption></figure>"
    )


def _route(x: Axis, y: Axis, points: Sequence[tuple[float, float]]) -> str:
    """It breaks at a value that the axis cannot hold."""
    route, pen = "", "M"
    for across, up in points:
        if y.holds(up):
            route += f"{pen}{x.share(across):g} {100 - y.share(up):g}{'h0' if pen == 'M' else ''}"
        pen = "L" if y.holds(up) else "M"
    return route


def _path(route: str, line: Line) -> str:
    return (
        f'<path d="{route}" fill="none" stroke="{line.color}" stroke-width="{line.width}" stroke-linecap="round" '
        f'stroke-dasharray="{_DASHES[line.dash]}" vector-effect="non-scaling-stroke"/>'
    )


def _picture(shapes: str) -> str:
    """It stretches to its box. The margin keeps a line at the top or bottom whole; style.css allows for it."""
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 -2 100 104" preserveAspectRatio="none">{shapes}</svg>'
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
