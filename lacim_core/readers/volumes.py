"""Brain scans in NIfTI, MGZ and Analyze files, and DICOM series."""

import gzip
import math
import os
import re
import struct
import warnings
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lacim_core.errors import InputError
from lacim_core.readers import archives, dicom, sequences
from lacim_core.readers.damage import refused_as
from lacim_core.readers.folders import files_under

if TYPE_CHECKING:
    import nibabel as nib

MAX_VOXELS = 512**3
CHECK_SIDES = ": check them"  # ends each note that says that left and right are in doubt
VOLUME_NAME = re.compile(r"\.(nii|hdr)(\.gz)?$|\.mg[hz]$", re.IGNORECASE)


@dataclass(frozen=True)
class Scan:
    image: "nib.Nifti1Image"
    notes: tuple[str, ...]  # They do not name the file, since its name may identify a subject.


@dataclass(frozen=True)
class Found:
    """One of the scans in a folder."""

    path: Path  # a volume, or one file of a DICOM series
    description: str  # of a series
    is_t1: bool | None  # None if it does not say
    study: str  # scans that share it are of one person


def read_volume(path: str | os.PathLike[str]) -> "nib.Nifti1Image":
    """A finite 3D float32 image on the file's own grid, with an affine to RAS millimetres.

    A DICOM series is given as its folder, a zip file of it, or one of its files. Raises `InputError` for a refused
    file. The header is checked before any voxel is read. Analyze files are read with the usual guess (LAS) and a
    warning.

    >>> lacim.read_volume(scan).shape
    (48, 48, 48)
    """
    scan = read_scan(Path(path))
    for note in scan.notes:
        warnings.warn(f"{os.fspath(path)}: {note}", stacklevel=2)
    return scan.image


def read_scan(path: Path) -> Scan:
    import nibabel as nib

    source, chosen = _scan_in(archives.unpacked(path) if archives.is_zip(path) else path, path)
    try:
        is_series = source.is_dir() or dicom.is_dicom(source)
        values, affine, notes = dicom.read_series(source, MAX_VOXELS) if is_series else _read_file(source)
    except InputError as error:
        raise InputError(str(error).replace(str(source), str(path))) from error
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    if values.min() == values.max():
        raise InputError(f"{path} has no signal: every voxel is {values.max():g}")
    volume = nib.Nifti1Image(values, affine)
    volume.header.set_xyzt_units("mm")
    return Scan(volume, chosen + notes)


def scans_in(folder: Path) -> list[Found]:
    """Every volume and DICOM series under a folder."""
    files = list(files_under(folder))
    found = [
        Found(min(series.files), series.description, series.is_t1, series.study or str(own))
        for own in dict.fromkeys(file.parent for file in files if dicom.is_dicom(file))
        for series in dicom.series_in(own)
        if series.slices > 1
    ]
    return found + [Found(f, "", sequences.is_t1(f.name), str(f)) for f in files if VOLUME_NAME.search(f.name)]


def _scan_in(folder: Path, path: Path) -> tuple[Path, tuple[str, ...]]:
    """The scan that `path` stands for, with a note if there were others. It never chooses between two people's."""
    if not folder.is_dir():
        return folder, ()
    files = list(files_under(folder))
    homes = {file.parent for file in files if file.name.upper() != "DICOMDIR" and dicom.is_dicom(file)}
    volumes = any(VOLUME_NAME.search(file.name) for file in files)
    if len(homes) == 1 and not volumes:
        return homes.pop(), ()
    if homes == {folder} and folder == path:
        return folder, ("its folder holds volumes too, and the DICOM series was used",)
    if not (found := scans_in(folder)):
        raise InputError(f"{path} holds no DICOM series or volume")
    likely = [scan for scan in found if scan.is_t1 is not False] or found
    if len({scan.study for scan in likely}) == 1:
        likely = [scan for scan in likely if scan.is_t1] or likely
    if len(likely) > 1:
        raise InputError(f"{path} holds {len(likely)} scans that could each be the T1: give one")
    return likely[0].path, (f"it holds {len(found)} scans, and the only T1 among them was used",) if found[1:] else ()


def _read_file(path: Path) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    name = os.fspath(path)
    with refused_as(f"{name} is truncated or damaged"), ExitStack() as files:
        image = _open(path, files)
        shape = _checked_shape(image.shape, name)
        affine = _true_affine(image, name)
        if image.get_data_dtype().kind not in "uif":
            raise InputError(f"{name} holds colour or complex voxels, not intensities")
        values = image.get_fdata(dtype=np.float32).reshape(shape).copy()
    return values, affine, _doubts(image)


def _doubts(image: Any) -> tuple[str, ...]:
    import nibabel as nib

    if type(image) is nib.Spm2AnalyzeImage:
        return (f"it is an Analyze file, which does not record left and right{CHECK_SIDES}",)
    if isinstance(image, nib.Nifti1Pair) and image.header["sform_code"] and image.header["qform_code"]:
        with suppress(ValueError, nib.spatialimages.HeaderDataError):
            if np.linalg.det(image.header.get_sform()) * np.linalg.det(image.header.get_qform()) < 0:
                return (f"its qform and sform disagree on left and right, and the sform was used{CHECK_SIDES}",)
    return ()


def _open(path: Path, files: ExitStack) -> Any:
    """Open by content, since `.nii` files are often gzipped and `.nii.gz` files sometimes are not."""

    def stream(part: Path) -> Any:
        try:
            raw = files.enter_context(part.open("rb"))
        except OSError as error:
            raise InputError(f"{part} cannot be read: {error.strerror}") from error
        return files.enter_context(gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw

    header_path = _sibling(path, "img", "hdr")
    header = stream(header_path)
    image_type = _image_type(header.read(548), path)
    header.seek(0)
    file_map = image_type.make_file_map()
    if "header" not in file_map:
        file_map["image"].fileobj = header
        return image_type.from_file_map(file_map, mmap=False)
    file_map["header"].fileobj = header
    file_map["image"].fileobj = stream(_sibling(header_path, "hdr", "img"))
    if "mat" in file_map:
        file_map["mat"].filename = str(_sibling(header_path, "hdr", "mat"))
    return image_type.from_file_map(file_map, mmap=False)


def files_of(path: Path) -> list[Path]:
    """All that may hold part of a scan: a folder's files, or a volume with the other half of its pair."""
    if path.is_dir():
        return list(files_under(path))
    return list(dict.fromkeys([path, _sibling(path, "hdr", "img"), _sibling(path, "img", "hdr")]))


def _sibling(path: Path, suffix: str, other: str) -> Path:
    """The other file of a header and data pair, in the same letter case; `path` itself if it has no such suffix."""
    for old, new in ((suffix, other), (suffix.upper(), other.upper())):
        for tail in ("", ".gz"):
            if path.name.endswith(f".{old}{tail}"):
                return path.with_name(path.name.removesuffix(old + tail) + new + tail)
    return path


def _image_type(head: bytes, path: Path) -> Any:
    import nibabel as nib

    if not head:
        raise InputError(f"{path} is an empty file")
    sizes = {struct.unpack(order + "i", head[:4].ljust(4, b"\0"))[0] for order in "<>"}
    if 348 in sizes:
        return {b"n+1": nib.Nifti1Image, b"ni1": nib.Nifti1Pair}.get(head[344:347], nib.Spm2AnalyzeImage)
    if 540 in sizes:
        return nib.Nifti2Image if head[4:7] == b"n+2" else nib.Nifti2Pair
    if head[:4] == b"\0\0\0\1":
        return nib.MGHImage
    raise InputError(f"{path} is not a NIfTI, MGZ or Analyze volume, or a DICOM file")


def _checked_shape(claimed: tuple[int, ...], name: str) -> tuple[int, ...]:
    shape = tuple(int(side) for side in claimed)
    if (frames := math.prod(shape[3:])) != 1:
        raise InputError(f"{name} is a time series of {frames} frames, not one 3D volume")
    if len(shape) < 3 or min(shape[:3]) < 2:
        raise InputError(f"{name} is a single slice, not a 3D volume")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"{name} has too many voxels: it claims {' × '.join(map(str, shape))} and the limit is 512³")
    return shape[:3]


def _true_affine(image: Any, name: str) -> np.ndarray:
    import nibabel as nib

    affine = np.array(image.affine, dtype=float)
    unknown = not np.isfinite(affine).all() or abs(np.linalg.det(affine)) < 1e-15
    if isinstance(image, nib.Nifti1Pair):
        unknown |= image.header["sform_code"] == 0 and image.header["qform_code"] == 0
        affine[:3] *= {"meter": 1000, "micron": 0.001}.get(image.header.get_xyzt_units()[0], 1)
    if unknown:
        raise InputError(f"{name} has no orientation in its header, so left and right cannot be told apart")
    return affine
