"""Find the sheet of paper in a photo that shows the desk too."""

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import ConvexHull

_SIDE = 64
_LEAST_STEP = 0.12  # between the sheet's colour and the desk's


def find_sheet(rgb: np.ndarray) -> np.ndarray | None:
    """An (H, W) mask that keeps clear of the sheet's edge, or None if the picture is all one surface."""
    small = np.stack([_resized(channel, (_SIDE, _SIDE)) for channel in rgb.transpose(2, 0, 1)], 2)
    smooth = ndimage.median_filter(small, (7, 7, 1), mode="nearest")
    middle = slice(3 * _SIDE // 8, 5 * _SIDE // 8)
    distance = np.abs(smooth - np.median(smooth[middle, middle], (0, 1))).max(2)
    rim = np.concatenate([distance[0], distance[-1], distance[:, 0], distance[:, -1]])
    if (step := np.quantile(rim, 0.85)) < _LEAST_STEP:
        return None
    labels = ndimage.label(distance < step / 2)[0]
    bare = labels == np.bincount(labels[middle, middle].ravel(), minlength=2)[1:].argmax() + 1
    sheet = ndimage.binary_fill_holes(bare)
    if not 0.05 < sheet.mean() < 0.98 or bare.sum() < 0.7 * sheet.sum() or not _is_straight_sided(sheet):
        return None
    inner = ndimage.binary_erosion(sheet, iterations=2, border_value=1)
    return _resized(inner.astype(np.float32), rgb.shape[:2]) > 0.5 if inner.any() else None


def _is_straight_sided(region: np.ndarray) -> bool:
    """Convex; and unless the frame cuts it, near a rectangle, which a fat 0 is not."""
    points = np.argwhere(ndimage.binary_dilation(region) & ~ndimage.binary_erosion(region))
    turns = np.linspace(0, np.pi / 2, 46)
    along, across = (np.ptp(points @ [np.cos(t), np.sin(t)], axis=0) for t in (turns, turns + np.pi / 2))
    cut = sum(edge.mean() > 0.25 for edge in (region[0], region[-1], region[:, 0], region[:, -1])) > 0
    hull = ConvexHull(points).volume
    return bool(region.sum() > 0.85 * hull and (cut or hull > 0.86 * (along * across).min()))


def _resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
