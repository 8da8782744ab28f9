"""Named places in MNI space, and a map's total in each."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lacim_core.domains.brains import template
from lacim_core.errors import InputError
from lacim_core.readers import cells
from lacim_core.readers.tables import read_table
from lacim_core.readers.volumes import read_scan

MAX_REGIONS = 1500
# Centres on the right, and radii, in millimetres. They are landmarks placed on the template, and not a parcellation.
_LANDMARKS = {
    "hippocampus": ((28, -22, -15), 10),
    "amygdala": ((23, -5, -20), 7),
    "entorhinal cortex": ((23, -9, -33), 7),
    "lateral temporal cortex": ((58, -28, -8), 14),
    "precuneus": ((9, -62, 42), 12),
    "posterior cingulate": ((7, -46, 26), 8),
    "thalamus": ((12, -18, 7), 9),
    "putamen": ((25, 3, 1), 8),
    "insula": ((40, 4, 0), 8),
    "prefrontal cortex": ((32, 44, 24), 16),
    "motor cortex": ((38, -20, 56), 14),
    "occipital cortex": ((14, -88, 4), 14),
    "cerebellum": ((26, -62, -36), 18),
}
_INDEX, _NAME = ("index", "id", "value", "label", "number"), ("name", "region", "structure", "acronym", "label")


@dataclass(frozen=True)
class Atlas:
    names: tuple[str, ...]
    labels: np.ndarray  # on the fine grid: 1 + the place in `names`, and 0 elsewhere


@dataclass(frozen=True)
class Total:
    region: str
    share: float  # of the whole map
    density: float  # against the mean inside the brain


@cache
def landmarks() -> Atlas:
    x, y, z = template.coordinates(template.FINE)
    labels = np.zeros(x.shape, int)
    for index, ((a, b, c), radius) in enumerate(_LANDMARKS.values(), 1):
        labels[(labels == 0) & ((np.abs(x) - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 <= radius**2)] = index
    labels[template.around_ventricles(template.FINE)] = len(_LANDMARKS) + 1
    return _by_side(dict(enumerate([*_LANDMARKS, "lateral ventricle"], 1)), labels)


def read_atlas(path: Path, names: Path | None = None) -> Atlas:
    """A volume of whole numbers in MNI space, with a table of their names if there is one."""
    image = read_scan(path).image
    to_source = np.linalg.inv(image.affine) @ template.affine(template.FINE)
    labels = template.resampled(np.asarray(image.dataobj), to_source, (template.FINE,) * 3, order=0)
    if np.abs(labels - labels.round()).max() > 0.01 or labels.min() < 0 or len(np.unique(labels)) > MAX_REGIONS:
        raise InputError(f"{path} is not an atlas: it must hold at most {MAX_REGIONS:,} different whole numbers")
    if not (labels[template.brain(template.FINE)] > 0).any():
        raise InputError(f"{path} has no region inside the brain, so it is not in MNI space")
    known = _names(names) if names else {}
    labels = labels.round().astype(int)
    return _by_side({int(i): known.get(i, f"region {i}") for i in np.unique(labels) if i}, labels)


def totals(values: np.ndarray, atlas: Atlas) -> list[Total]:
    """The size of a map in each region, densest first."""
    size, count = template.at_side(np.abs(values), template.FINE).astype(float), len(atlas.names) + 1
    sums, voxels = (np.bincount(atlas.labels.ravel(), weights, count)[1:] for weights in (size.ravel(), None))
    whole, usual = size.sum() or 1, size[template.brain(template.FINE)].mean() or 1
    rows = [Total(name, own / whole, own / n / usual) for name, own, n in zip(atlas.names, sums, voxels, strict=True)]
    return sorted(rows, key=lambda row: -row.density)


def _names(path: Path) -> dict[float, str]:
    table = read_table(path, _INDEX + _NAME)
    index = next((h for name in _INDEX if (h := table.find(name)) and cells.is_numeric(table, h)), None)
    name = next((h for name in _NAME if (h := table.find(name)) and h != index), None)
    if not index or not name:
        raise InputError(f"{path} needs a column named index and one named name")
    return {number: text for number, text in zip(cells.numbers(table, index), table.column(name), strict=True) if text}


def _by_side(names: dict[int, str], labels: np.ndarray) -> Atlas:
    """A label that serves both hemispheres is split by the sign of x."""
    left, sided, found = template.coordinates(template.FINE)[0] < 0, np.zeros_like(labels), []
    for label, name in names.items():
        own = labels == label
        both = 0.2 < left[own].mean() < 0.8
        for title, part in ((f"left {name}", own & left), (f"right {name}", own & ~left)) if both else ((name, own),):
            found.append(title)
            sided[part] = len(found)
    return Atlas(tuple(found), sided)
