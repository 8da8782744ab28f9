"""Find the ink in a drawing or a photo of paper, and frame it as MNIST frames its digits."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from lacim_core.domains.digits.mnist import SIDE
from lacim_core.domains.digits.paper import find_sheet
from lacim_core.errors import InputError
from lacim_core.readers.images import Picture

_BOX = 20  # MNIST fits a digit into 20 px and centres its mass in 28
_STROKE = 2.2  # thinner strokes are thickened to this many of those pixels
_WORKING_SIDE = 640
_MIN_CONTRAST = 0.12
_MAX_PIECES = 8


@dataclass(frozen=True)
class Ink:
    amount: np.ndarray  # (28, 28) in 0-1
    colour: np.ndarray  # (3,) the ink's mean RGB in 0-1
    warnings: tuple[str, ...] = ()
    doubtful: bool = False  # whether it is a blot, and no stroke


def find_ink(picture: Picture) -> Ink:
    image = picture.image.copy()
    image.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    rgb = np.asarray(image, dtype=np.float32) / 255
    framed = rgb.shape[:2] == (SIDE, SIDE) and np.median(rgb.max(2)) < 0.02
    amount = rgb.max(2) if framed else _on_paper(rgb)
    # The fifth strongest pixel, so that one hot pixel does not set the scale.
    peak = float(np.sort(amount, axis=None)[-min(5, amount.size)])
    if peak < _MIN_CONTRAST:
        raise InputError(f"{picture.name} shows no digit: no ink stands out from the background")
    amount = np.clip(amount / peak, 0, 1)
    if framed:
        return Ink(amount, rgb[amount > 0.5].mean(0))
    strokes, others = _main_strokes(amount > 0.45)
    box = ndimage.find_objects(ndimage.binary_dilation(strokes).astype(int))[0]
    soft = np.clip((amount - 0.2) / 0.6, 0, 1) * ndimage.binary_dilation(strokes)
    height, width = soft[box].shape
    warnings = []
    if others or width > 1.6 * height:
        warnings.append(f"{picture.name} seems to hold more than one mark: crop it to a single digit")
    if blot := _stroke_width(strokes) > 0.35 * max(height, width):
        warnings.append(f"{picture.name} does not look like handwriting, so the answer means little")
    return Ink(_frame(soft[box]), rgb[strokes].mean(0), tuple(warnings), blot)


def _on_paper(rgb: np.ndarray) -> np.ndarray:
    """`_contrast`, within the sheet if a desk shows round it. Ink that runs off a "sheet" shows that its edge was only
    a shadow's."""
    if (sheet := find_sheet(rgb)) is not None:
        box = ndimage.find_objects(sheet.astype(int))[0]
        nearest = ndimage.distance_transform_edt(~sheet[box], return_distances=False, return_indices=True)
        amount = np.zeros(rgb.shape[:2], np.float32)
        amount[box] = _contrast(rgb[box][tuple(nearest)]) * sheet[box]
        if (peak := np.sort(amount, axis=None)[-5]) > 2 * _MIN_CONTRAST:
            strokes = _main_strokes(amount > 0.45 * peak)[0]
            if not (ndimage.binary_dilation(strokes, iterations=2) & ~sheet).any():
                return amount
    return _contrast(rgb)


def _contrast(rgb: np.ndarray) -> np.ndarray:
    """How far each pixel departs from the paper around it, which removes shadows and tinted light."""
    small = np.asarray(Image.fromarray(rgb.mean(2)).resize((48, 48), Image.Resampling.BOX))
    # Ink is the minority, so it skews the image away from its local median: downwards if it is dark.
    dark_ink = ((small - ndimage.median_filter(small, 31, mode="nearest")) ** 3).sum() < 0
    window = max(3, max(rgb.shape[:2]) // 4)
    if dark_ink:
        paper = ndimage.grey_closing(rgb, size=(window, window, 1), mode="nearest")
        return ((paper - rgb) / np.maximum(paper, 0.25)).max(2)
    return (rgb - ndimage.grey_opening(rgb, size=(window, window, 1), mode="nearest")).max(2)


def _main_strokes(inked: np.ndarray) -> tuple[np.ndarray, bool]:
    """The largest mark with the pieces near it (the bar of a 5), and whether a sizeable mark was left out."""
    labels, _ = ndimage.label(inked, np.ones((3, 3)))
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    kept = np.arange(len(areas)) == areas.argmax()
    for _ in range(_MAX_PIECES):  # A dry pen breaks one stroke into a chain of pieces.
        strokes = kept[labels]
        reach = 0.25 * max(side.stop - side.start for side in ndimage.find_objects(strokes.astype(int))[0])
        near = np.isin(np.arange(len(areas)), labels[ndimage.distance_transform_edt(~strokes) <= reach])
        if ((grown := near & (areas >= 0.03 * areas.max())) == kept).all():
            break
        kept = grown
    return kept[labels], bool((areas[~kept] > 0.3 * areas.max()).any())


def _stroke_width(strokes: np.ndarray) -> float:
    """Across a stroke of width w, the mean distance to the paper is about w / 4 + 1 / 2."""
    return max(1.0, 4 * float(ndimage.distance_transform_edt(np.pad(strokes, 1))[1:-1, 1:-1][strokes].mean()) - 2)


def _frame(ink: np.ndarray) -> np.ndarray:
    zoom = 8
    ink = _fit(ink, _BOX * zoom)
    if (radius := round((_STROKE * zoom - _stroke_width(ink > 0.5 * ink.max())) / 2)) > 0:
        disc = np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius
        ink = ndimage.grey_dilation(np.pad(ink, radius), footprint=disc)
    ink = _fit(ink, _BOX)
    top, left = (
        int(np.clip(round(SIDE / 2 - centre), 0, SIDE - side))
        for centre, side in zip(ndimage.center_of_mass(ink), ink.shape, strict=True)
    )
    framed = np.zeros((SIDE, SIDE), np.float32)
    framed[top : top + ink.shape[0], left : left + ink.shape[1]] = ink / ink.max()
    return framed


def _fit(ink: np.ndarray, side: int) -> np.ndarray:
    height, width = (max(1, round(length * side / max(ink.shape))) for length in ink.shape)
    resampling = Image.Resampling.BILINEAR if side > max(ink.shape) else Image.Resampling.BOX
    return np.asarray(Image.fromarray(ink.astype(np.float32)).resize((width, height), resampling))
