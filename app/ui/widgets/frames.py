"""S and Z of a model that is still training. It is a plain picture, since a chart's redrawing would slow the run."""

from html import escape
from typing import Any

import streamlit as st

from ui.widgets import charts

_SIDE, _GAP, _KEY_ROWS = 220, 16, 10
_MARKS = "●✕◆▲■★✚▼"


def show(frame: dict[str, Any]) -> None:
    labels, groups = frame["classes"], frame.get("contexts", frame["classes"])
    marks = {name: _MARKS[index % len(_MARKS)] for index, name in enumerate(sorted(set(labels)))}
    colours = {name: charts.marker(index, name)["color"] for index, name in enumerate(sorted(set(groups)))}
    parts, middle = [], _SIDE / 2
    for left, space in ((0, "s"), (_SIDE + _GAP, "z")):
        parts.append(f'<rect x="{left}" width="{_SIDE}" height="{_SIDE}" rx="8" fill="#8882"/>')
        parts.append(f'<text x="{left + 14}" y="20" font-size="16" font-weight="600">{space.upper()}</text>')
        for (x, y), label, group in zip(frame[space], labels, groups, strict=True):
            place = f'x="{left + middle + 0.88 * middle * x:.1f}" y="{middle + 4 - 0.88 * middle * y:.1f}"'
            parts.append(f'<text {place} fill="{colours[group]}" opacity="0.8">{marks[label]}</text>')
    key = [(marks[name], "currentColor" if "contexts" in frame else colours[name], name) for name in marks]
    key += [("▬", colour, name) for name, colour in colours.items() if "contexts" in frame]
    for row, (mark, colour, name) in enumerate(key[:_KEY_ROWS], 1):
        words = f'<tspan fill="{colour}">{mark}</tspan> {escape(name)}'
        parts.append(f'<text x="{2 * (_SIDE + _GAP)}" y="{20 * row}" text-anchor="start">{words}</text>')
    st.image(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 {_SIDE}" width="640" height="{_SIDE}" '
        f'font-family="sans-serif" font-size="13" text-anchor="middle" fill="currentColor">'
        f"{charts.INK}{''.join(parts)}</svg>",
        alt="Validation inputs in S and in Z",
    )
    aim = " Where the split works, S sorts the shapes and Z the colours." if "contexts" in frame else ""
    st.caption(f"Validation inputs at the last report, on the first two principal components of S and of Z.{aim}")
