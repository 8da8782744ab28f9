"""Small images with captions. One HTML element holds many, which is far faster than a widget for each."""

import base64
from collections.abc import Sequence
from html import escape

import streamlit as st
from torch import Tensor

from lacim_core.analysis.pictures import png_bytes, to_image
from lacim_core.datasets.base import DataSpec, Samples


def tag(png: bytes, width: int, alt: str) -> str:
    source = base64.b64encode(png).decode()
    return f'<img class="pixels" width="{width}" alt="{escape(alt)}" src="data:image/png;base64,{source}">'


def figure(x: Tensor, caption: str, width: int, marked: bool = False) -> str:
    lines = "<br>".join(map(escape, caption.split("\n")))
    image = tag(png_bytes(to_image(x)), width, caption or "an image")
    opening = f'<figure class="tile{" marked" * marked}" style="width:{width}px">'
    return f"{opening}{image}<figcaption>{lines}</figcaption></figure>"


def strip(
    images: Sequence[Tensor] | Tensor, captions: Sequence[str], width: int = 64, marks: Sequence[bool] = ()
) -> None:
    """A row that wraps. A marked image has a frame and a bold caption."""
    tiles = zip(images, captions, marks or [False] * len(captions), strict=True)
    st.html(f'<div class="tiles">{"".join(figure(x, caption, width, mark) for x, caption, mark in tiles)}</div>')


def grid(rows: Sequence[Sequence[str]]) -> None:
    """A table of `figure`s whose first row and column are headings."""
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    st.html(f'<div class="swap-grid"><table>{body}</table></div>')


def captions(samples: Samples, spec: DataSpec) -> list[str]:
    """Label and context in words, so that colour is never the only cue."""
    assert samples.context is not None
    return [f"{spec.classes[y]}\n{spec.contexts[k]}" for y, k in zip(samples.y, samples.context, strict=True)]
