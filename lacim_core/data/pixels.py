"""Pictures as tensors."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def as_bytes(image: Image.Image) -> np.ndarray:
    """(channels, H, W)."""
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def as_tensor(image: Image.Image, side: int | None = None) -> Tensor:
    """(channels, H, W) in 0-1. With `side` it is squeezed into that square, so that nothing is cropped away."""
    if side is not None:
        image = squeezed(image, side)
    return torch.from_numpy(as_bytes(image).copy()) / 255


def squeezed(image: Image.Image, side: int) -> Image.Image:
    return image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3)


def centre(image: Image.Image, share: float) -> Image.Image:
    """The square in the middle that takes that share of the shorter side."""
    side = max(round(share * min(image.size)), 1)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    return image.crop((left, top, left + side, top + side))
