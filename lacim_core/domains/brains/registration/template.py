"""MNI152 (ICBM 2009a symmetric) as nilearn ships it, and the cubic grid that every scan is brought to.

A volume on the grid is indexed (right, front, up): its first index grows towards the subject's right.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from lacim_core.errors import InputError

FINE = 96  # voxels a side, at 2 mm
SIDES = (48, 64, 96)
BOX_MM = 192
CENTRE = np.array([0.0, -18.0, 8.0])
CREDIT = "the MNI152 2009a template (Fonov et al.; McConnell Brain Imaging Centre, McGill University)"
_MARGIN_MM = 6  # beyond the brain, within which a scan is kept


def affine(side: int) -> np.ndarray:
    """From a voxel's index to MNI millimetres."""
    matrix = np.diag([BOX_MM / side] * 3 + [1.0])
    matrix[:3, 3] = CENTRE - (side - 1) / 2 * BOX_MM / side
    return matrix


def coordinates(side: int) -> np.ndarray:
    """(3, side, side, side) MNI millimetres."""
    matrix = affine(side)
    return (np.indices((side,) * 3) * matrix[0, 0] + matrix[:3, 3, None, None, None]).astype(np.float32)


def resampled(values: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...], order: int = 1) -> np.ndarray:
    """`to_source` takes an index of the result to an index of `values`. Beyond their edge it is 0."""
    from scipy.ndimage import affine_transform

    return affine_transform(values, to_source, output_shape=shape, order=order, mode="grid-constant")


def smoothed(values: np.ndarray, to_world: np.ndarray) -> np.ndarray:
    """Blurred to the fine grid's resolution, along the axes where it is finer than that."""
    from scipy.ndimage import gaussian_filter

    ratio = BOX_MM / FINE / np.linalg.norm(to_world[:3, :3], axis=0)
    return gaussian_filter(values, np.sqrt(np.clip(ratio**2 - 1, 0, 100)) / 2.355)


def onto_grid(values: np.ndarray, to_mni: np.ndarray) -> np.ndarray:
    """A volume whose affine leads to MNI, on the fine grid."""
    return resampled(smoothed(values, to_mni), np.linalg.inv(to_mni) @ affine(FINE), (FINE,) * 3)


def at_side(values: np.ndarray, side: int) -> np.ndarray:
    """A cube on another of the grids."""
    if len(values) == side:
        return values.astype(np.float32)
    cube = torch.from_numpy(values.astype(np.float32))[None, None]
    if len(values) > side:
        return functional.adaptive_avg_pool3d(cube, side)[0, 0].numpy()
    return functional.interpolate(cube, side, mode="trilinear")[0, 0].numpy()


@cache
def tissue(kind: str) -> np.ndarray:
    """The map named "t1", "gm" or "wm", on the fine grid, in 0-1. Importing nilearn itself would take seconds."""
    import nibabel as nib

    package = find_spec("nilearn")
    if package is None or package.origin is None:
        raise InputError("brain scans need the MNI template from nilearn: run `pip install nilearn`")
    path = Path(package.origin).parent / f"datasets/data/mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"
    image = nib.Nifti1Image.from_filename(path)
    values = image.get_fdata(dtype=np.float32)
    return onto_grid(values / values.max(), image.affine)


@cache
def depth() -> np.ndarray:
    """Millimetres from the brain's surface on the fine grid: negative inside, positive outside."""
    from scipy.ndimage import binary_fill_holes, distance_transform_edt

    inside = binary_fill_holes(tissue("t1") > 0.2)
    return (distance_transform_edt(~inside) - distance_transform_edt(inside)).astype(np.float32) * BOX_MM / FINE


@cache
def brain(side: int) -> np.ndarray:
    return at_side(depth() < 0, side) > 0.5


@cache
def kept() -> np.ndarray:
    """The brain and a margin, on the fine grid. The rest of a head, the face included, is blacked out."""
    return depth() <= _MARGIN_MM


@cache
def ventricles() -> np.ndarray:
    """The share of each fine voxel that is fluid in the lateral ventricles."""
    x, y, z = coordinates(FINE)
    fluid = np.clip(1 - tissue("gm") - tissue("wm"), 0, 1)
    near = (np.abs(x) < 36) & (y > -62) & (y < 34) & (z > 2) & (z < 32) & (depth() < -20)
    return fluid * near * ((np.abs(x) > 10) | ((y > -32) & (z > 10)))  # not the fissure or the cisterns behind


@cache
def around_ventricles(side: int) -> np.ndarray:
    """The lateral ventricles and 4 mm round them, where their walls lie in an older brain."""
    from scipy.ndimage import binary_dilation

    return at_side(binary_dilation(ventricles() > 0.5, iterations=2), side) > 0.5


def standardised(values: np.ndarray) -> np.ndarray:
    """A registered scan in 0-1, with its bright white matter near 0.75."""
    return np.clip(values * kept() * (0.75 / max(np.percentile(values[brain(FINE)], 95), 1e-9)), 0, 1)
