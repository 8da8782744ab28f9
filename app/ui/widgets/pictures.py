"""Small images with captions. One HTML element holds many, which is far faster than a widget for each."""

import base64
import io
from collections.abc import Sequence
from html import escape

import streamlit as st
from PIL import Image
from torch import Tensor

from lacim_core.analysis.pictures import to_image
from lacim_core.data.samples import DataSpec, Samples

_MOST_SHARP = 64  # pixels a side. Larger images are photos, and are sent as JPEG.
_MOST_TINY = 32  # Larger ones are smoothed, and a page shows fewer of them.


def is_tiny(shape: Sequence[int]) -> bool:
    return max(shape) <= _MOST_TINY


def data_url(image: Image.Image) -> str:
    kind, buffer = "png" if max(image.size) <= _MOST_SHARP or image.mode != "RGB" else "jpeg", io.BytesIO()
    image.save(buffer, kind, quality=90)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def tag(png: bytes, width: int, alt: str) -> str:
    source = base64.b64encode(png).decode()
    return f'<img class="pixels" width="{width}" alt="{escape(alt)}" src="data:image/png;base64,{source}">'


def figure(x: Tensor | Image.Image, caption: str, width: int, marked: bool = False) -> str:
    lines, image = "<br>".join(map(escape, caption.split("\n"))), x if isinstance(x, Image.Image) else to_image(x)
    look = "pixels" if is_tiny(image.size) else "pixels smooth"
    shown = f'<img class="{look}" width="{width}" alt="{escape(caption or "an image")}" src="{data_url(image)}">'
    opening = f'<figure class="tile{" marked" if marked else ""}" style="width:{width}px">'
    return f"{opening}{shown}<figcaption>{lines}</figcaption></figure>"


def strip(
    images: Sequence[Tensor | Image.Image] | Tensor,
    captions: Sequence[str],
    width: int,
    marks: Sequence[bool] = (),
) -> None:
    """A row that wraps. A marked image has a frame and a bold caption."""
    tiles = zip(images, captions, marks or [False] * len(captions), strict=True)
    st.html(f'<div class="tiles">{"".join(figure(x, caption, width, mark) for x, caption, mark in tiles)}</div>')


def judged(images: Tensor, captions: Sequence[str], marks: Sequence[Sequence[tuple[str, bool]]], width: int) -> str:
    """A strip's HTML, with a large mark under each image for each model's letter."""

    def tile(x: Tensor, caption: str, own: Sequence[tuple[str, bool]]) -> str:
        spans = (
            f'<span class="{"right" if hit else "wrong"}">{letter} {"✓" if hit else "✗"}</span>' for letter, hit in own
        )
        return f'<div>{figure(x, caption, width)}<div class="marks">{"".join(spans)}</div></div>'

    return f'<div class="tiles">{"".join(map(tile, images, captions, marks))}</div>'


def grid(rows: Sequence[Sequence[str]]) -> None:
    """A table of `figure`s whose first row and column are headings."""
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    st.html(f'<div class="swap-grid"><table>{body}</table></div>')


def captions(samples: Samples, spec: DataSpec) -> list[str]:
    """Label and context in words, so that colour is never the only cue."""
    if samples.context is None:
        return [spec.classes[y] for y in samples.y]
    return [f"{spec.classes[y]}\n{spec.contexts[k]}" for y, k in zip(samples.y, samples.context, strict=True)]
