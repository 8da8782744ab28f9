"""The real scene swap: one picture's subject in another's surroundings. Every page and command goes through here."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from lacim_core.analysis import masks
from lacim_core.analysis.masks import Mask
from lacim_core.analysis.pictures import to_image
from lacim_core.data.pixels import as_tensor
from lacim_core.readers.images import as_picture
from lacim_core.system.cache import Cache

SIDE = 448  # pixels at most
_GRAIN = 0.04  # Stronger detail is some thing's outline, and would show twice.
_MARGIN = 0.035  # of the side, around a subject that is painted out


@dataclass(frozen=True, eq=False)
class Cutout:
    picture: Image.Image
    mask: Mask

    @classmethod
    def of(cls, item: Any, kept: Cache | None = None, painted: Image.Image | None = None) -> "Cutout":
        """Of a path, PIL image, array or tensor. A `painted` mask takes the place of the proposed one."""
        picture = working(item)
        if painted is not None:
            return cls(picture, Mask(as_tensor(painted.convert("L").resize(picture.size))[0]))
        return cls(picture, masks.propose(as_tensor(picture), kept))

    def scene(self) -> Image.Image:
        """The surroundings alone."""
        return to_image(emptied(as_tensor(self.picture), self.mask.values))

    def into(self, scene: Image.Image) -> Image.Image:
        """The scene is cropped to fill the picture."""
        return Image.composite(self.picture, ImageOps.fit(scene, self.picture.size), self.mask.image)


def working(item: Any) -> Image.Image:
    (picture := as_picture(item, "the picture", SIDE).image.copy()).thumbnail((SIDE, SIDE))
    return picture


def emptied(x: Tensor, mask: Tensor) -> Tensor:
    """A (3, H, W) picture with its (H, W) subject painted out: in the colours around it, and the grain of a part that
    it does not cover."""
    from scipy import ndimage

    margin = max(_MARGIN * max(mask.shape), 1)
    distance = torch.from_numpy(ndimage.distance_transform_edt((mask < 0.3).numpy())).float()
    keep = (
        (2 * distance / margin - 1).clamp(0, 1)[None, None] if mask.max() >= 0.3 else torch.ones_like(mask)[None, None]
    )
    smooth = _filled(x[None], keep)
    coarse = functional.interpolate(smooth, [max(side // 20, 1) for side in mask.shape], mode="area")
    detail = (smooth - functional.interpolate(coarse, mask.shape, mode="bilinear")).clamp(-_GRAIN, _GRAIN) * keep
    open_, grain = 1 - keep, torch.zeros_like(smooth)
    shifts = [(down * mask.shape[0] // 4, across * mask.shape[1] // 4) for down, across in np.ndindex(4, 4)]
    for _ in range(4):
        shift = max(shifts, key=lambda own: float((open_ * keep.roll(own, (2, 3))).sum()))
        grain, open_ = grain + open_ * detail.roll(shift, (2, 3)), open_ * (1 - keep.roll(shift, (2, 3)))
    return (smooth + grain)[0].clamp(0, 1)


def _filled(x: Tensor, known: Tensor) -> Tensor:
    """Push and pull (Gortler et al. 1996): each hole takes the colours of ever coarser copies."""
    if max(x.shape[2:]) == 1:
        return x
    half = ((x.shape[2] + 1) // 2, (x.shape[3] + 1) // 2)
    share, total = functional.adaptive_avg_pool2d(known, half), functional.adaptive_avg_pool2d(x * known, half)
    coarse = _filled(total / share.clamp_min(1e-6), (2 * share).clamp_max(1))
    return functional.interpolate(coarse, x.shape[2:], mode="bilinear").lerp(x, known)
