"""Propose where a picture's subject is, with DINOv2 alone. Without it, a rule by colour takes its place.

No mask taught it. A patch is likely to be the subject's if the class token attends to it, and if it resembles the
patches that were attended to in other pictures. Like patches then settle the matter together. Where the backbone
sees no object, as in a stain or a lesion, the subject is what differs from the picture's rim.
"""

import hashlib
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from lacim_core.networks import backbones, hub
from lacim_core.networks.describing import Backbone, Patches
from lacim_core.system.cache import Cache
from lacim_core.system.devices import choose_device
from lacim_core.system.paths import product_root
from lacim_core.system.storage import WEIGHTS_FILE

PROBE = product_root() / "pretrained/masks" / WEIGHTS_FILE
_SIDES, _PATCH = (112, 336), 14  # pixels; a small picture is enlarged, since a patch is the finest that it can cut
_FROM_OTHERS = 0.7  # how much other pictures count, beside this one's attention
_ALIKE, _SURE, _PENALTY = 0.15, 0.3, 0.1
_TIGHT = 0.5  # A patch on the outline counts as the subject's, and would bring a halo along.
_SAME_STUFF = 0.55  # the cosine between the two parts' tokens. An animal's and its surroundings' is about 0.2.
_ONE_COLOUR = 0.16  # in RGB
_CELLS, _FADING = 40, 0.3  # A subject that fades into its surroundings is cut wide.
_FAINT = 0.5  # a score that does not settle which side its patch is on
_SPECK = 0.2  # of the largest piece
_BETWEEN_TRIES = 60  # seconds
_next_try = 0.0


@dataclass(frozen=True)
class Mask:
    values: Tensor  # (H, W) in 0-1
    doubt: str = ""  # why it may be wrong

    @property
    def image(self) -> Image.Image:
        return Image.fromarray((self.values * 255).round().byte().numpy())


def propose(x: Tensor, kept: Cache | None = None, largest: int = _SIDES[1]) -> Mask:
    """Of a (3, H, W) picture. The slow part is `kept`, if a cache is given."""
    key = hashlib.sha256(x.contiguous().numpy().tobytes() + repr((x.shape, largest)).encode()).digest()[:20]
    if kept and (content := kept.get(key)):
        return from_scores(safetensors.torch.load(content)["scores"], x)
    try:
        scores = scores_of(x, patches_of(x, largest), _probe())
    except backbones.MissingBackbone:
        return Mask(by_colour(x[None])[0], "the backbone is not at hand, so it was guessed from colours alone")
    if kept:
        kept.put({key: safetensors.torch.save({"scores": scores})})
    return from_scores(scores, x)


def patches_of(x: Tensor, largest: int = _SIDES[1]) -> Patches:
    mean_side = (x.shape[1] * x.shape[2]) ** 0.5
    zoom = min(max(2.4 * mean_side, _SIDES[0]), largest) / mean_side
    size = tuple(_PATCH * min(max(round(zoom * side / _PATCH), 4), 64) for side in x.shape[1:])
    backbone = _backbone()
    whole, tokens, salience, grid = backbone.patches(_resized(x[None], size).to(backbone.mean.device))
    return Patches(whole.cpu(), tokens.cpu(), salience.cpu(), grid)


def _backbone() -> Backbone:
    """A download that has just failed is not tried again for each picture."""
    global _next_try
    if time.monotonic() < _next_try and not hub.on_disk(backbones.ALIASES[backbones.DEFAULT], hub.WEIGHTS):
        raise backbones.MissingBackbone(f"{backbones.DEFAULT} is not on this machine")
    try:
        return backbones.load(backbones.DEFAULT, choose_device())
    except backbones.MissingBackbone:
        _next_try = time.monotonic() + _BETWEEN_TRIES
        raise


def scores_of(x: Tensor, patches: Patches, probe: Tensor) -> Tensor:
    """On a grid over the picture: about 1 on the subject and -1 off it, or faint if nothing stands out."""
    tokens, attention = patches.tokens[0], patches.salience[0].clamp_min(1e-12).log()
    alike = (unit := functional.normalize(tokens, dim=1)) @ unit.T
    known = tokens @ probe
    first = (attention / (attention.std() + 1e-9)).lerp(known / (known.std() + 1e-9), _FROM_OTHERS)
    scores = _parted((alike / _ALIKE).softmax(1) @ first)
    sure = (scores.abs() > _SURE).nonzero()[:, 0]
    signs = scores[sure].sign()
    sizes = torch.where(signs > 0, (signs > 0).sum(), (signs < 0).sum())
    fitted = (alike[:, sure] + 1) @ torch.linalg.solve(alike[sure][:, sure] + 1 + (_PENALTY * sizes).diag(), signs)
    inside = (scores := _parted(fitted)) > 0
    if torch.cosine_similarity(unit[inside].sum(0), unit[~inside].sum(0), 0) < _SAME_STUFF:
        return scores.view(patches.grid)
    plain = _against_the_rim(x)
    return scores.view(patches.grid).clamp(-_FAINT, _FAINT) if plain is None else plain


def _against_the_rim(x: Tensor) -> Tensor | None:
    """How far each cell's colour lies from the rim's, towards the middle's, if the rim has one colour and the middle
    another. Corners are left out, since a lens shades them."""
    colours = _blurred(functional.adaptive_avg_pool2d(x, _CELLS)[None], 1)[0].flatten(1).T
    places = torch.cartesian_prod(*[torch.linspace(-1, 1, _CELLS)] * 2)
    radius = places.norm(dim=1)
    rim = (places.abs().amax(1) > 0.8) & (radius < 1.15)
    apart = colours - colours[rim].median(0).values
    weights = (-4 * radius**2).exp() * apart.norm(dim=1)
    towards = functional.normalize(weights, p=1, dim=0) @ apart
    if apart[rim].norm(dim=1).median() >= min(_ONE_COLOUR, float(towards.norm()) / 1.5):
        return None
    distance = (apart @ towards / towards.norm()).clamp_min(0) * ((1.5 - radius) / 0.6).clamp(0, 1)
    return _parted(distance**0.7).view(_CELLS, _CELLS) + _FADING


def from_scores(scores: Tensor, x: Tensor) -> Mask:
    """At the picture's size and along its edges, with holes filled and specks dropped."""
    from scipy import ndimage

    soft = (4 * functional.interpolate(scores[None, None], x.shape[1:], mode="bicubic") - _TIGHT).sigmoid()
    values = _snapped(soft, x[None])[0]
    pieces = ndimage.label(inside := (values > 0.5).numpy())[0]
    sizes = np.bincount(pieces[inside], minlength=2)
    whole = ndimage.binary_fill_holes(inside & (sizes >= _SPECK * sizes.max())[pieces])
    near = torch.from_numpy(ndimage.binary_dilation(whole, iterations=2))
    values = (values * near).maximum(torch.from_numpy(ndimage.binary_erosion(whole, border_value=1)))
    rim = np.concatenate([whole[0], whole[-1], whole[:, 0], whole[:, -1]])
    doubts = {
        "it found hardly any subject": whole.mean() < 0.01,
        "the subject seems to fill the frame": whole.mean() > 0.75 or rim.mean() > 0.5,
        "the subject does not stand out from its surroundings": (scores.abs() <= _FAINT).float().mean() > 0.25,
    }
    return Mask(values, next((words for words, holds in doubts.items() if holds), ""))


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


@cache
def _probe() -> Tensor:
    return safetensors.torch.load_file(PROBE)["probe"]


def _parted(scores: Tensor) -> Tensor:
    """Cut in two by 2-means, and scaled so that the two means lie at -1 and 1."""
    middle, gap = scores.mean(), scores.std()
    for _ in range(10):
        if (scores > middle).any():
            high, low = scores[scores > middle].mean(), scores[scores <= middle].mean()
            middle, gap = (high + low) / 2, (high - low) / 2
    return (scores - middle) / gap.clamp_min(1e-9)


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
