"""LaCIM's causal graph."""

from html import escape

import streamlit as st

from ui.widgets import charts


def causal_graph(subject: str, context: str) -> None:
    def node(x: int, y: int, letter: str, words: str, fill: str, below: bool = True) -> str:
        return (
            f'<circle cx="{x}" cy="{y}" r="21" fill="{fill}" stroke="currentColor" stroke-width="1.5"/>'
            f'<text x="{x}" y="{y + 6}" font-size="18" font-weight="600">{letter}</text>'
            f'<text x="{x}" y="{y + (39 if below else -29)}" font-size="14">{escape(words)}</text>'
        )

    def arrow(x1: int, y1: int, x2: int, y2: int, changes: bool = False) -> str:
        dashes = 'stroke-dasharray="5 4"' if changes else ""
        return (
            f'<path d="M{x1} {y1}L{x2} {y2}" stroke="currentColor" stroke-width="1.8" {dashes} marker-end="url(#tip)"/>'
        )

    parts = [
        arrow(70, 94, 172, 58, changes=True),
        arrow(70, 108, 172, 142, changes=True),
        arrow(218, 50, 316, 50),
        arrow(215, 63, 321, 136),
        arrow(218, 150, 316, 150),
        node(50, 101, "C", "environment", "#8883"),
        node(197, 50, "S", subject, "#3b78e755", below=False),
        node(197, 150, "Z", context, "#d2700f55"),
        node(342, 50, "Y", "label", "none", below=False),
        node(342, 150, "X", "image", "none"),
    ]
    st.image(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 390 196" width="390" height="196" '
        'font-family="sans-serif" text-anchor="middle" fill="currentColor">'
        f"{charts.INK}"
        '<marker id="tip" viewBox="0 0 8 8" refX="6" refY="4" markerWidth="6" markerHeight="6" orient="auto">'
        f'<path d="M0 0L8 4L0 8z" fill="currentColor"/></marker>{"".join(parts)}</svg>',
        alt=f"The environment sets {subject} and {context}. Both make the image. Only {subject} makes the label.",
    )
