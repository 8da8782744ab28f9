"""Maps and volumes as files, and their names. None holds the face, or says whose scan it is."""

import gzip
import re

import numpy as np
from torch import Tensor

from lacim_core.analysis.pictures import png_bytes
from lacim_core.data.samples import Prepared
from lacim_core.domains.brains.maps import planes
from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.scans import NOT_FOR_DIAGNOSIS, PreparedScan


def volume(cube: Tensor, given: Prepared, name: str, is_map: bool) -> bytes:
    values, name = cube.numpy(), name.lower()
    if not name.endswith(".png"):
        return nifti_bytes(values, given, compress=name.endswith(".gz"))
    return png_bytes(
        planes.planes(anatomy_of(given), values, planes.peak(values))
        if is_map
        else planes.planes(values, at=planes.HIPPOCAMPUS)
    )


def anatomy_of(scan: Prepared) -> np.ndarray:
    """The finest picture of a scan that there is, in 0-1."""
    return scan.registered.values / 255 if isinstance(scan, PreparedScan) else scan.x[0].numpy()


def code_of(scan: Prepared) -> str:
    """Never a file's name, which may say whose it is."""
    return f"scan {scan.registered.code}" if isinstance(scan, PreparedScan) else scan.name


def file_name(scan: Prepared | None, *about: str) -> str:
    """Such as scan-3fa9c1d2_AD_Plain-model_gradient, with no ending."""
    parts = ("-".join(re.findall(r"[^\W_]+", part)) for part in (code_of(scan) if scan else "", *about))
    return "_".join(filter(None, parts))[:180]


def nifti_bytes(values: np.ndarray, scan: Prepared | None = None, compress: bool = True) -> bytes:
    """A map on the scan's own grid and affine, or in MNI space if it came from no file."""
    import nibabel as nib

    if isinstance(scan, PreparedScan):
        image = scan.registered.on_own_grid(values)
    else:
        image = nib.Nifti1Image(values.astype(np.float32), template.affine(len(values)))
        image.set_sform(image.affine, "mni")
    image.header["descrip"] = NOT_FOR_DIAGNOSIS.encode()
    return gzip.compress(image.to_bytes(), 1, mtime=0) if compress else image.to_bytes()
