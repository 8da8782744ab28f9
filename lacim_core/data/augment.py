"""Augmentation of image batches."""

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.system.transfer import to_device


def random_affine(
    x: Tensor, generator: torch.Generator, *, turn: float, zoom: float, shift: float, padding: str = "zeros"
) -> Tensor:
    """Move each of (N, C, H, W) by up to `turn` radians, `zoom` of its size and `shift` of its side.

    torchvision's RandomAffine draws once per batch and from the global generator, so it does not serve.
    """
    angle, scale, right, down = torch.rand(4, len(x), generator=generator) * 2 - 1
    cos, sin = (1 + zoom * scale) * (turn * angle).cos(), (1 + zoom * scale) * (turn * angle).sin()
    matrix = torch.stack([cos, -sin, 2 * shift * right, sin, cos, 2 * shift * down], 1).view(-1, 3)
    # One product for the whole batch: `affine_grid` makes a tiny one for each image, which is far slower.
    rows, columns = (torch.linspace(1 / side - 1, 1 - 1 / side, side, device=x.device) for side in x.shape[2:])
    ys, xs = torch.meshgrid(rows, columns, indexing="ij")
    grid = to_device(matrix, x.device) @ torch.stack([xs, ys, torch.ones_like(xs)]).flatten(1)
    grid = grid.view(len(x), 2, *x.shape[2:]).movedim(1, -1)
    if padding == "border":  # MPS lacks this mode before torch 2.13.
        sides = zip(grid.unbind(-1), x.shape[:1:-1], strict=True)
        grid, padding = torch.stack([along.clamp(1 / side - 1, 1 - 1 / side) for along, side in sides], -1), "zeros"
    return functional.grid_sample(x, grid, padding_mode=padding, align_corners=False)
