"""A picture's surroundings with its subject painted out.

In a pass over the whole picture every patch has attended to the subject, so only this shows what they tell alone.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.networks.describing import Backbone, Patches

SIDE = 70  # pixels. Surroundings are told by their broad look, and so their pass costs a fifth of the picture's.
_CELLS, _SUBJECT_SHARE, _MOST_ALIKE = 11, 0.2, 0.8
_LEAST_SIDE = 48  # of a picture in which a subject can be found


def width(backbone: Backbone, shape: tuple[int, ...]) -> int:
    """Of their description, or 0 if there can be none."""
    return backbone.width // backbone.parts if backbone.parts > 1 and min(shape[1:]) >= _LEAST_SIDE else 0


def painted_out(x: Tensor, patches: Patches) -> Tensor:
    """(N, 3, SIDE, SIDE), without the subjects."""
    kept = 1 - functional.interpolate(subject_of(patches, (_CELLS, _CELLS)), x.shape[2:])
    return functional.interpolate(only(x, kept), SIDE, mode="bilinear", antialias=not x.is_mps)


def subject_of(patches: Patches, grid: tuple[int, ...]) -> Tensor:
    """(N, 1, *grid), with 1 on the subject and on a ring round it.

    That is the most salient fifth of a picture and, since a subject may be larger, whatever is more like those patches
    than like the least salient ones. Some of the picture is always left.
    """

    def on_grid(values: Tensor) -> Tensor:
        return functional.interpolate(values.reshape(-1, 1, *patches.grid), grid, mode="bilinear")

    def top(scores: Tensor, share: float) -> Tensor:
        chosen = scores.flatten(1).topk(max(round(share * math.prod(grid)), 1)).indices
        return torch.zeros_like(scores).flatten(1).scatter(1, chosen, 1.0).view_as(scores)

    salience = on_grid(patches.salience).clamp_min(1e-12).log()
    salient = top(salience + functional.avg_pool2d(salience, 3, 1, 1, count_include_pad=False), _SUBJECT_SHARE)
    tokens = functional.normalize(patches.tokens, dim=2)
    subject, rest = functional.normalize(patches.weights() @ tokens, dim=2).unbind(1)
    likeness = functional.max_pool2d(on_grid(tokens @ (subject - rest)[..., None]), 3, 1, 1)
    return functional.max_pool2d(salient, 3, 1, 1).maximum((likeness > 0) * top(likeness, _MOST_ALIKE))


def only(x: Tensor, kept: Tensor) -> Tensor:
    """Pictures in which all but the (N, 1, H, W) part that is `kept` takes that part's mean colour."""
    colour = (x * kept).sum((2, 3), keepdim=True) / kept.sum((2, 3), keepdim=True).clamp_min(1)
    return colour.lerp(x, kept)
