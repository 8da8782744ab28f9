"""Named places in MNI space, and a map's total in each."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from lacim_core.domains.brains.registration import atlas_fit, template
from lacim_core.errors import InputError
from lacim_core.readers import cells
from lacim_core.readers.tables import read_table
from lacim_core.readers.volumes import read_scan
from lacim_core.system.paths import home
from lacim_core.system.storage import check_format, write_bytes

FORMAT = 1
MAX_REGIONS = 1500
SHIPPED = Path(__file__).parent / "atlas/regions.nii.gz"
_INDEX, _NAME = ("index", "id", "value", "label", "number"), ("name", "region", "structure", "acronym", "label")


@dataclass(frozen=True)
class Atlas:
    names: tuple[str, ...]
    labels: np.ndarray  # on the fine grid: 1 + the place in `names`, and 0 elsewhere
    title: str = "your own"

    def middle_of(self, name: str) -> tuple[float, ...]:
        """The point of a region that is nearest its centre of mass, in MNI millimetres."""
        points = template.coordinates(template.FINE)[:, self.labels == self.names.index(name) + 1].T
        return tuple(points[np.linalg.norm(points - points.mean(0), axis=1).argmin()].tolist())

    def name_at(self, point: tuple[float, ...]) -> str:
        """The region at an MNI point, or else the nearest one. Between two voxels it is the upper, as in the viewer."""
        index = (np.linalg.inv(template.affine(template.FINE)) @ (*point, 1))[:3]
        voxel = np.floor(index + 0.5).astype(int)
        if ((voxel >= 0) & (voxel < template.FINE)).all() and (label := self.labels[tuple(voxel)]):
            return str(self.names[label - 1])
        named = self.labels > 0
        distances = np.linalg.norm(template.coordinates(template.FINE)[:, named].T - point, axis=1)
        name, mm = self.names[self.labels[named][distances.argmin()] - 1], distances.min()
        return name if mm < 2 else f"{mm:.0f} mm from {name}"

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        about = json.dumps({"format": FORMAT, "title": self.title, "names": self.names})
        write_bytes(
            path, safetensors.numpy.save({"labels": np.ascontiguousarray(self.labels, np.int16)}, {"about": about})
        )

    @classmethod
    def open(cls, path: Path) -> "Atlas":
        try:
            with safe_open(path, "np") as file:
                about, labels = json.loads(file.metadata()["about"]), file.get_tensor("labels")
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"the atlas {path} is damaged: delete it, and choose the atlas again") from error
        check_format(about, FORMAT, path)
        return cls(tuple(about["names"]), labels, about["title"])


@dataclass(frozen=True)
class Total:
    region: str
    share: float  # of the whole map
    density: float  # against the mean inside the brain


@cache
def shipped() -> Atlas:
    """It names the whole brain. The README beside it has its source and terms."""
    import nibabel as nib

    names = SHIPPED.with_name("regions.txt").read_text("utf-8").splitlines()
    labels = np.ascontiguousarray(nib.Nifti1Image.from_filename(SHIPPED).dataobj, int)
    return Atlas(tuple(names), labels, "Allen Human Reference Atlas")


def read_atlas(path: Path, names: Path | None = None) -> Atlas:
    """A volume of whole numbers in MNI space, with a table of their names if there is one."""
    labels = _on_grid(image := read_scan(path).image)
    if np.abs(labels - labels.round()).max() > 0.01 or labels.min() < 0 or len(np.unique(labels)) > MAX_REGIONS:
        raise InputError(f"{path} is not an atlas: it must hold at most {MAX_REGIONS:,} different whole numbers")
    if not (labels[template.brain(template.FINE)] > 0).any():
        raise InputError(f"{path} has no region inside the brain, so it is not in MNI space")
    known = _names(names) if names else {}
    labels = _on_grid(image, atlas_fit.to_template(labels.round())).round().astype(int)
    return by_side({int(i): known.get(i, f"region {i}") for i in np.unique(labels) if i}, labels)


def harvard_oxford() -> Atlas:
    """Its cortical and subcortical parts together, fetched once through nilearn. FSL's terms apply to it.

    It was drawn on MNI152NLin6Asym, whose brain is a little smaller than our template's.
    """
    from nilearn.datasets import fetch_atlas_harvard_oxford

    try:
        parts = [
            fetch_atlas_harvard_oxford(f"{part}-maxprob-thr25-2mm", data_dir=str(home() / "data"), verbose=0)
            for part in ("cort", "sub")
        ]
    except Exception as error:  # requests, tarfile and nilearn share no base class.
        raise InputError(f"Harvard-Oxford could not be fetched ({type(error).__name__}): check the network") from error
    # The subcortical part covers the whole brain, with the cortex and the white matter as regions.
    to_template = atlas_fit.to_template(_on_grid(parts[1].maps).round())
    names: dict[int, str] = {}
    labels = np.zeros((template.FINE,) * 3, int)
    for part in parts:
        own = _on_grid(part.maps, to_template).round()
        for index, name in enumerate(part.labels):
            if index and not name.strip().endswith(("Cerebral Cortex", "White Matter")) and (own == index).any():
                labels[own == index], names[len(names) + 1] = len(names) + 1, name.strip()
    return replace(by_side(names, labels), title="Harvard-Oxford")


def _on_grid(image: Any, to_template: np.ndarray | None = None) -> np.ndarray:
    to_mni = image.affine if to_template is None else to_template @ image.affine
    to_source = np.linalg.inv(to_mni) @ template.affine(template.FINE)
    return template.resampled(np.asarray(image.dataobj), to_source, (template.FINE,) * 3, order=0)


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


def by_side(names: dict[int, str], labels: np.ndarray, unpaired: Collection[str] = ()) -> Atlas:
    """A label that serves both hemispheres is split by the sign of x."""
    left, sided, found = template.coordinates(template.FINE)[0] < 0, np.zeros_like(labels), []
    for label, name in names.items():
        if not (own := labels == label).any():
            continue
        both = name not in unpaired and 0.2 < left[own].mean() < 0.8
        for title, part in ((f"left {name}", own & left), (f"right {name}", own & ~left)) if both else ((name, own),):
            found.append(title)
            sided[part] = len(found)
    return Atlas(tuple(found), sided)
