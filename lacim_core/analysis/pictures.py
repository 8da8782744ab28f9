"""Tensors and saliency maps as pictures."""

import io
import math

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from lacim_core.analysis.saliency import Explanation

# Both ramps grow lighter with strength and avoid red against green.
_STRENGTH = np.array([[0, 0, 0], [70, 30, 130], [225, 110, 40], [255, 245, 170]])
_SIGNED = np.array([[170, 220, 255], [30, 110, 220], [0, 0, 0], [230, 130, 20], [255, 235, 170]])
_FOR, _AGAINST = np.array([255, 150, 20]), np.array([20, 110, 255])
_MOST_PIXELS, _ROWS_AT_ONCE = 16_000_000, 128


def flat(x: Tensor) -> Tensor:
    """An image as it is. A (C, right, front, up) volume gives the coronal slice through a brain's hippocampi."""
    return x if x.dim() == 3 else x[:, :, round(0.49 * (x.shape[2] - 1))].transpose(1, 2).flip(1)


def to_image(x: Tensor, side: int | None = None) -> Image.Image:
    """(C, H, W) in 0-1 to RGB, enlarged by a whole factor to about `side` so that its pixels stay sharp."""
    pixels = (flat(x).detach().clamp(0, 1) * 255).round().to(torch.uint8).expand(3, -1, -1).permute(1, 2, 0)
    image = Image.fromarray(pixels.numpy())
    factor = max(1, (side or 0) // max(image.size))
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)


def ramp(signed: bool, photo: bool = False) -> np.ndarray:
    """A map's colours as (stops, 3) bytes, from its lowest value to its highest."""
    if photo:
        return np.stack([_AGAINST, np.full(3, 102), _FOR])[not signed :]
    return _SIGNED if signed else _STRENGTH


def scale_of(explanation: Explanation) -> float:
    """The size at which its colours end. A large map has a few extreme pixels, which would leave the rest black."""
    sizes = np.abs(explanation.values.numpy())
    return float(np.quantile(sizes, 1 if sizes.size < 2000 else 0.995) or sizes.max() or 1)


def overlay(x: Tensor, explanation: Explanation) -> Tensor:
    """The map in colour over a faint grey copy of the image, as (3, H, W). Each map has its own scale."""
    values, shades = explanation.values.numpy() / scale_of(explanation), ramp(explanation.signed)
    stops = np.linspace(-1 if explanation.signed else 0, 1, len(shades))
    colours = torch.from_numpy(np.stack([np.interp(values, stops, channel / 255) for channel in shades.T])).float()
    return 1 - (1 - colours) * (1 - 0.3 * x.amax(0))


def over_photo(picture: Image.Image, explanation: Explanation) -> Image.Image:
    """It is dimmed and grey where the map is weak, and in the map's colours where strong.

    It has the picture's own size, up to 16 megapixels.
    """
    grey = picture.convert("L").reduce(math.ceil(math.sqrt(picture.width * picture.height / _MOST_PIXELS)))
    values = np.asarray(Image.fromarray(explanation.values.numpy()).resize(grey.size, Image.Resampling.BILINEAR))
    scale, shades = scale_of(explanation), np.asarray(grey)
    drawn = np.empty((*values.shape, 3), np.uint8)
    for top in range(0, len(values), _ROWS_AT_ONCE):
        rows = slice(top, top + _ROWS_AT_ONCE)
        strength, dim = (values[rows, :, None] / scale).clip(-1, 1), 0.75 * shades[rows, :, None].astype(np.float32)
        drawn[rows] = dim + 0.75 * np.abs(strength) * (np.where(strength > 0, _FOR, _AGAINST) - dim)
    return Image.fromarray(drawn)


def with_scale(image: Image.Image, explanation: Explanation) -> Image.Image:
    """With a bar of `over_photo`'s colours along the foot, and its ends in numbers if there is room."""
    height, end = max(image.height // 18, 4), scale_of(explanation)
    ends = torch.linspace(-end if explanation.signed else 0, end, 400)[None]
    blank = Image.new("RGB", (image.width, height), "#666666")
    (image := image.copy()).paste(
        over_photo(blank, Explanation(ends, explanation.signed, "")), (0, image.height - height)
    )
    if height >= 9:
        draw, font, middle = ImageDraw.Draw(image), ImageFont.load_default(height - 1), image.height - height / 2
        draw.text((3, middle), f"-{end:.2g} against" if explanation.signed else "0", "white", font, "lm")
        draw.text(
            (image.width - 3, middle), f"{end:.2g} for" if explanation.signed else f"{end:.2g}", "black", font, "rm"
        )
    return image


def png_bytes(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
