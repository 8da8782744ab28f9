"""Propose where a picture's subject is.

A small head reads a frozen ResNet-18. It was trained on cats and dogs, and often finds other subjects too. Without the
backbone, a rule by colour takes its place.
"""

from functools import cache

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.domains.photos.compose import as_tensor
from lacim_core.networks import backbones
from lacim_core.system.paths import product_root
from lacim_core.system.storage import WEIGHTS_FILE

BACKBONE = "resnet18"
SIDE = 192
_WIDTH = 32


class MaskHead(nn.Module):
    """A feature pyramid over the backbone's four stages, to logits at a quarter of the picture's size."""

    def __init__(self) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(channels), nn.Conv2d(channels, _WIDTH, 1)) for channels in (512, 256, 128, 64)
        )
        self.smooth = nn.ModuleList(nn.Conv2d(_WIDTH, width, 3, padding=1) for width in (_WIDTH, _WIDTH, _WIDTH, 1))

    def forward(self, stages: list[Tensor]) -> Tensor:
        merged = stages[0].new_zeros(len(stages[0]), _WIDTH, 1, 1)
        for stage, lateral, smooth in zip(reversed(stages), self.lateral, self.smooth, strict=True):
            merged = smooth(functional.silu(lateral(stage) + _resized(merged, stage.shape[2:])))
        return merged


def stages_of(x: Tensor) -> list[Tensor]:
    backbone = backbones.load(BACKBONE)
    given = (_resized(x, (SIDE, SIDE)) - backbone.mean) / backbone.spread
    return backbone.network.forward_intermediates(given, indices=4, intermediates_only=True)


@cache
def _head() -> MaskHead:
    with torch.device("meta"):
        head = MaskHead()
    head.load_state_dict(safetensors.torch.load_file(product_root() / "pretrained/masks" / WEIGHTS_FILE), assign=True)
    return head.eval()


@torch.no_grad()
def by_network(x: Tensor) -> Tensor:
    """(N, 3, H, W) to (N, H, W) in 0-1."""
    logits = torch.cat([_head()(stages_of(part)) for part in x.split(16)])
    return _snapped(_resized(logits, x.shape[2:]).sigmoid(), x)


def by_colour(x: Tensor) -> Tensor:
    """The subject is what lies near the middle and has colours that are rare near the edge."""
    height, width = x.shape[2:]
    down, across = torch.linspace(-1, 1, height)[:, None], torch.linspace(-1, 1, width)
    central = (2.2 - 4.5 * ((down - 0.1).square() + across.square())).sigmoid()
    bins = ((x * 7.99).long() * torch.tensor([64, 8, 1]).view(3, 1, 1)).sum(1).flatten(1)
    belief = central.expand(len(x), -1, -1)
    for _ in range(4):
        inside, outside = (
            torch.full((len(x), 512), 0.5).scatter_add(1, bins, share.flatten(1)) / share.sum((1, 2))[:, None]
            for share in (belief, 1 - belief)
        )
        evidence = (inside / outside).log().gather(1, bins).view_as(belief)
        belief = (_blurred(evidence[:, None], max(height, width) // 40)[:, 0] + 0.6 * central.logit(0.002)).sigmoid()
    return _snapped(belief[:, None], x)


def propose(x: Tensor) -> Tensor:
    try:
        return by_network(x)
    except backbones.MissingBackbone:
        return by_colour(x)


def propose_for(picture: Image.Image) -> Image.Image:
    """A greyscale mask of the picture's own size."""
    small = picture.copy()
    small.thumbnail((512, 512))
    return Image.fromarray((propose(as_tensor(small)[None])[0] * 255).byte().numpy()).resize(picture.size)


def _snapped(mask: Tensor, x: Tensor) -> Tensor:
    """Pull a soft (N, 1, H, W) mask to the picture's edges with a guided filter (He et al. 2010), then firm it."""
    radius = max(x.shape[2:]) // 64
    mean_x, mean_mask = _blurred(x, radius), _blurred(mask, radius)
    slope = (_blurred(x * mask, radius) - mean_x * mean_mask) / (_blurred(x * x, radius) - mean_x**2 + 0.002)
    guided = _blurred(slope, radius) * x + _blurred(mean_mask - slope * mean_x, radius)
    return (5 * guided.mean(1) - 2).clamp(0, 1)


def _blurred(x: Tensor, radius: int) -> Tensor:
    for kernel, padding in (((2 * radius + 1, 1), (radius, 0)), ((1, 2 * radius + 1), (0, radius))):
        x = functional.avg_pool2d(x, kernel, 1, padding, count_include_pad=False)
    return x


def _resized(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.interpolate(x, size, mode="bilinear", antialias=x.shape[-1] > size[-1])
