"""Synthetic brains: the MNI tissue maps, deformed for each subject and shrunk by a graded disease."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.domains.brains.cohort.columns import DIAGNOSES
from lacim_core.domains.brains.registration import template

_SEVERITY, _OVERLAP = (0.12, 0.5, 0.88), 0.11  # each diagnosis's mean, and the spread round it
_MEDIAL_TEMPORAL = ((25, -8, -24), (28, -20, -16), (28, -31, -8))  # amygdala and entorhinal cortex to hippocampal tail
_WIDENING_MM = 4.0  # of the ventricles' walls at full severity


@dataclass(frozen=True)
class Person:
    diagnosis: int
    severity: float
    attributes: tuple[float, ...]


def person(number: int) -> Person:
    """The biomarkers follow the severity only loosely, as real ones do."""
    rng, diagnosis = np.random.default_rng([number, 0]), number % len(DIAGNOSES)
    severity = float(np.clip(rng.normal(_SEVERITY[diagnosis], _OVERLAP), 0, 1.1))
    amyloid, tangles = severity + rng.normal(0, 0.55, 2)
    tau = 210 * np.exp(0.5 * tangles)
    attributes = (
        rng.normal(72 + 3 * severity, 7),
        rng.integers(2),
        np.clip(round(rng.normal(16.3 - severity, 2.7)), 6, 20),
        rng.binomial(2, 0.15 + 0.25 * severity),
        np.clip(1300 * np.exp(-0.6 * amyloid + rng.normal(0, 0.15)), 200, 1700),
        tau,
        tau * rng.normal(0.097, 0.007),
        1.08 + 0.25 * amyloid + rng.normal(0, 0.05),
        rng.normal(1.31 - 0.18 * severity, 0.13),
    )
    return Person(diagnosis, severity, tuple(np.array(attributes, float).tolist()))


@cache
def _medial_temporal() -> np.ndarray:
    x, y, z = template.coordinates(template.FINE)
    squares = [(np.abs(x) - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 for a, b, c in _MEDIAL_TEMPORAL]
    return np.clip(1.6 * np.exp(-np.min(squares, 0) / (2 * 6.5**2)) - 0.15, 0, 1)


@cache
def _parts(side: int) -> tuple[Tensor, Tensor, Tensor]:
    """A healthy head with what full atrophy takes from it; where voxels lie; and how the ventricles push them."""
    from scipy.ndimage import gaussian_filter

    grey, white = template.tissue("gm"), template.tissue("wm")
    healthy = 0.14 * (template.depth() < 0) * np.clip(1 - grey - white, 0, 1) + 0.5 * grey + 0.76 * white
    blur = (template.FINE / side - 1) * 0.6
    layers = np.stack([gaussian_filter(layer, blur) for layer in (healthy, 0.33 * grey * _medial_temporal())])
    inwards = np.stack(np.gradient(gaussian_filter(template.ventricles(), 2.5)))
    inwards *= _WIDENING_MM / np.linalg.norm(inwards, axis=0).max()
    push = torch.from_numpy(np.stack([template.at_side(part, side) for part in inwards]))
    places = template.coordinates(side) - template.CENTRE.astype(np.float32)[:, None, None, None]
    return torch.from_numpy(layers.astype(np.float32))[None], torch.from_numpy(places), push


def _sampled(layers: Tensor, places: Tensor) -> Tensor:
    grid = (places / (template.BOX_MM / 2)).flip(0).permute(1, 2, 3, 0)[None]
    return functional.grid_sample(layers, grid, align_corners=False)[0]


def head(number: int, side: int) -> Tensor:
    """(1, side, side, side) in 0-1, as scanner A sees that person."""
    rng, (layers, places, push) = np.random.default_rng([number, 1]), _parts(side)
    own = person(number)

    def smooth(channels: int, cells: int) -> Tensor:
        coarse = torch.from_numpy(rng.standard_normal((1, channels, cells, cells, cells), np.float32))
        return functional.interpolate(coarse, side, mode="trilinear", align_corners=True)[0]

    widening = own.severity + (own.attributes[0] - 73) / 70 + rng.normal(0, 0.15)
    moved = places + 1.2 * smooth(3, 7) + 0.6 * smooth(3, 16) + widening * push
    healthy, loss = _sampled(layers, moved)
    sides = torch.where(places[0] < 0, *(own.severity + rng.normal(0, 0.04, 2)).tolist())
    clean = (healthy - sides * loss) * (1 + 0.015 * smooth(1, 3)[0])
    noise = torch.from_numpy(rng.standard_normal(clean.shape, np.float32))
    return (clean + 0.012 * noise * (healthy > 0.02)).clamp(0, 1)[None]


@cache
def typical(side: int) -> Tensor:
    return torch.from_numpy(template.at_side(_parts(side)[0][0, 0].numpy(), side))[None]


@cache
def true_region(side: int) -> np.ndarray:
    """Where the disease changes a head by at least a fifth of the most that it changes any voxel."""
    layers, places, push = _parts(side)

    def at(severity: float) -> Tensor:
        healthy, loss = _sampled(layers, places + severity * push)
        return healthy - severity * loss

    change = (at(_SEVERITY[-1]) - at(_SEVERITY[0])).abs()
    return (change > 0.2 * change.max()).numpy()
