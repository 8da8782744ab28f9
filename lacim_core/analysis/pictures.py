"""Tensors and saliency maps as pictures."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis.saliency import Explanation

# Both ramps grow lighter with strength and avoid red against green.
_STRENGTH = np.array([[0, 0, 0], [70, 30, 130], [225, 110, 40], [255, 245, 170]])
_SIGNED = np.array([[170, 220, 255], [30, 110, 220], [0, 0, 0], [230, 130, 20], [255, 235, 170]])


def flat(x: Tensor) -> Tensor:
    """An image as it is. A (C, right, front, up) volume gives the coronal slice through a brain's hippocampi."""
    return x if x.dim() == 3 else x[:, :, round(0.49 * (x.shape[2] - 1))].transpose(1, 2).flip(1)


def to_image(x: Tensor, side: int | None = None) -> Image.Image:
    """(C, H, W) in 0-1 to RGB, enlarged by a whole factor to about `side` so that its pixels stay sharp."""
    pixels = (flat(x).detach().clamp(0, 1) * 255).round().to(torch.uint8).expand(3, -1, -1).permute(1, 2, 0)
    image = Image.fromarray(pixels.numpy())
    factor = max(1, (side or 0) // max(image.size))
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)


def ramp(signed: bool) -> np.ndarray:
    """A map's colours as (stops, 3) bytes, from its lowest value to its highest."""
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


def png_bytes(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
