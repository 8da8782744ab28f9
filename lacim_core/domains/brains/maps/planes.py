"""Three planes through a volume on the MNI grid, as one picture. The subject's left is on the left."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from lacim_core.domains.brains.registration import template

# Each ramp runs from a weak value to a strong one, and none sets red against green.
POSITIVE = np.array([[190, 50, 10], [245, 150, 30], [255, 250, 190]])
NEGATIVE = np.array([[30, 70, 200], [60, 160, 240], [210, 240, 255]])
HIPPOCAMPUS = (-26.0, -20.0, -14.0)
_LETTERS = ("PA", "LR", "LR")  # at the left and right of the sagittal, coronal and axial planes
_SIDE = 240


def scaled(values: np.ndarray) -> np.ndarray:
    """A map in -1 to 1. Its few extreme voxels would otherwise leave the rest of it dark."""
    return (values / scale_of(values)).clip(-1, 1)


def scale_of(values: np.ndarray) -> float:
    size = np.abs(values)
    return float(np.quantile(size, 0.999) or size.max() or 1)


def peak(values: np.ndarray) -> tuple[float, ...] | None:
    """The MNI coordinates of a map's strongest neighbourhood. An empty map has none."""
    from scipy.ndimage import gaussian_filter

    if not values.any():
        return None
    strength = gaussian_filter(np.abs(values), len(values) / 48) * (values != 0)
    index = np.unravel_index(strength.argmax(), values.shape)
    return tuple((template.affine(len(values)) @ [*index, 1])[:3].tolist())


def planes(
    anatomy: np.ndarray,
    values: np.ndarray | None = None,
    at: tuple[float, ...] | None = None,
    threshold: float = 0.25,
    opacity: float = 0.8,
) -> Image.Image:
    """Sagittal, coronal and axial. `anatomy` is in 0-1, and `values` is a map to lay over it."""
    picture, shown = Image.new("RGB", (3 * _SIDE, _SIDE)), None if values is None else scaled(values)
    pen, at = ImageDraw.Draw(picture), at or tuple(template.CENTRE)
    for axis, letters in enumerate(_LETTERS):
        pixels = np.repeat(255 * _cut(anatomy, axis, at)[..., None], 3, 2)
        if shown is not None:
            cut = _cut(shown, axis, at)
            colours = np.where(cut[..., None] < 0, _ramp(NEGATIVE, -cut), _ramp(POSITIVE, cut))
            pixels += opacity * (np.abs(cut) > threshold)[..., None] * (colours - pixels)
        picture.paste(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), (axis * _SIDE, 0))
        for letter, across in zip(letters, (4, _SIDE - 13), strict=True):
            pen.text((axis * _SIDE + across, _SIDE // 2), letter, "white", font_size=14)
        pen.text((axis * _SIDE + 4, _SIDE - 17), f"{'xyz'[axis]} = {at[axis]:.0f}", "white", font_size=13)
    return picture


def with_outline(anatomy: np.ndarray) -> Image.Image:
    """A registered scan under the template's outline and ventricles, to judge the fit by."""
    return planes(anatomy, _outline(), (-12.0, -12.0, 18.0), 0.55, 0.6)


def through_hippocampus(anatomy: np.ndarray) -> Image.Image:
    """The same in one coronal plane."""
    pixels = np.repeat(255 * _cut(anatomy, 1, HIPPOCAMPUS)[..., None], 3, 2)
    pixels += 0.6 * (_cut(_outline(), 1, HIPPOCAMPUS) > 0.55)[..., None] * (POSITIVE[1] - pixels)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@cache
def _outline() -> np.ndarray:
    from scipy.ndimage import binary_erosion

    shapes = template.brain(template.FINE), template.ventricles() > 0.5
    return np.asarray(sum(shape & ~binary_erosion(shape) for shape in shapes), float)


def _cut(cube: np.ndarray, axis: int, at: tuple[float, ...]) -> np.ndarray:
    index = round((np.linalg.inv(template.affine(len(cube))) @ [*at, 1])[axis])
    plane = cube.take(index, axis, mode="clip").T[::-1].astype(np.float32)
    return np.array(Image.fromarray(plane).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))


def _ramp(stops: np.ndarray, strength: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(strength, np.linspace(0, 1, len(stops)), channel) for channel in stops.T], -1)
