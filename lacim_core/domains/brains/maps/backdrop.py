"""The anatomy that a map is shown over."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from lacim_core.data.samples import Prepared
from lacim_core.domains.brains.registration import registration, template
from lacim_core.domains.brains.scans import PreparedScan
from lacim_core.errors import InputError
from lacim_core.readers.volumes import read_scan

if TYPE_CHECKING:
    import nibabel as nib

_MOST_VOXELS = 320**3


@dataclass(frozen=True, eq=False)
class Backdrop:
    values: np.ndarray  # bytes, in C order
    to_mni: np.ndarray  # from an index
    is_own: bool = False  # whether it is a scan at its own resolution, with its skull and face

    @classmethod
    def of_cube(cls, cube: np.ndarray) -> "Backdrop":
        """One in 0-1 on an MNI grid."""
        return cls(np.ascontiguousarray((255 * cube).round().clip(0, 255), np.uint8), template.affine(len(cube)))

    @classmethod
    def of_image(cls, image: "nib.Nifti1Image", to_mni: np.ndarray) -> "Backdrop":
        values, affine = image.get_fdata(dtype=np.float32), to_mni @ image.affine
        if values.size > _MOST_VOXELS:
            values, affine = values[::2, ::2, ::2], affine @ np.diag([2, 2, 2, 1])
        low, high = np.quantile(values[::3, ::3, ::3], [0.001, 0.998])
        return cls(
            np.ascontiguousarray((255 * (values - low) / (high - low or 1)).clip(0, 255), np.uint8), affine, True
        )

    @classmethod
    def of(cls, scan: Prepared) -> "Backdrop":
        """The finest picture of it that there is: its file, if that still holds the same voxels."""
        if not isinstance(scan, PreparedScan):
            return cls.of_cube(scan.x[0].numpy())
        with suppress(InputError):
            if scan.file and registration.digest_of(image := read_scan(scan.file).image) == scan.registered.digest:
                return cls.of_image(image, scan.registered.to_mni)
        return cls.of_cube(scan.registered.values / 255)


@cache
def of_template() -> Backdrop:
    return Backdrop.of_cube(template.tissue("t1"))
