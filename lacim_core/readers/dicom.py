"""DICOM files: a series as a volume, and a single frame as a picture."""

import hashlib
import io
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lacim_core.errors import InputError
from lacim_core.readers import dicom_frames, sequences
from lacim_core.readers.damage import is_ours, refused_as
from lacim_core.readers.folders import is_litter

if TYPE_CHECKING:
    from pydicom import Dataset


def starts_as_dicom(head: bytes) -> bool:
    """Some scanners leave out the preamble, and begin with one of the first elements of group 2 or 8."""
    bare = len(head) >= 132 and head[:2] in (b"\2\0", b"\x08\0") and head[2] <= 0x16 and not head[3]
    return head[128:132] == b"DICM" or (bare and b"1.2.840.10008" in head)


def is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return starts_as_dicom(file.read(512))
    except OSError:
        return False


@dataclass(frozen=True)
class Series:
    description: str
    is_t1: bool | None  # None if it does not say
    study: str
    files: "dict[Path, Dataset]"  # with their headers

    @property
    def is_altered(self) -> bool:
        """Reformatted, or taken with a contrast agent."""
        header = next(iter(self.files.values()))
        return "DERIVED" in (header.get("ImageType") or ()) or bool(header.get("ContrastBolusAgent"))

    @property
    def scanner(self) -> dict[str, str]:
        header = next(iter(self.files.values()))
        names = ("InstitutionName", "Manufacturer", "ManufacturerModelName", "MagneticFieldStrength")
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            return {name: str(header.get(name) or "") for name in names}
        return {}

    @property
    def slices(self) -> int:
        return sum(map(dicom_frames.count, self.files.values()))


def series_in(folder: Path, quickly: bool = False) -> list[Series]:
    """The likeliest to be the T1 comes first. `quickly` reads five files only, if they are of one series."""
    paths = sorted(path for path in folder.iterdir() if not is_litter(path.name))
    if quickly and len(paths) > 5 and len(few := _grouped([*paths[:: len(paths) // 4][:4], paths[-1]])) == 1:
        return few
    return _grouped(paths)


def read_series(path: Path, most_voxels: int) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """The values, their affine to RAS, and notes. A file stands for its series, and a folder for its T1."""
    found = series_in(path if path.is_dir() else path.parent)
    if not (found := [series for series in found if path.is_dir() or path in series.files]):
        raise InputError(f"{path} holds no readable DICOM series")
    series, notes = found[0], []
    if len({other.study for other in found if other.is_t1 in (series.is_t1, None) and other.slices > 1}) > 1:
        raise InputError(f"{path} holds series of several studies: give each study a folder of its own")
    if len(found) > 1:
        which = "the T1" if series.is_t1 else "the longest, since none says that it is a T1"
        notes.append(f"its folder holds {len(found)} series, and {series.description or 'one'} was used as {which}")
    elif series.is_t1 is False:
        notes.append(f"its series, {series.description}, does not look like a T1")
    damaged = f"{path} is a damaged DICOM series, or its slices differ in size"
    with refused_as(damaged, with_cause=False), warnings.catch_warnings(action="ignore"):
        values, affine = _volume(series, path, most_voxels)
    return values, np.diag([-1.0, -1, 1, 1]) @ affine, tuple(notes)  # DICOM is LPS


def picture(content: bytes, name: str, most_pixels: int) -> tuple[np.ndarray, int, tuple[bytes, ...]]:
    """The first frame as a viewer shows it, (H, W) or (H, W, 3) bytes; the number of frames; and digests of its
    patient's and its study's ids, which are empty where it has none."""
    import pydicom

    with warnings.catch_warnings(action="ignore"):
        header = pydicom.dcmread(io.BytesIO(content), force=True, stop_before_pixels=True)
        if "Rows" not in header:
            raise InputError(f"{name} is a DICOM file that holds no picture")
        if dicom_frames.pixel_count(header) > most_pixels:
            raise InputError(f"{name} has too many pixels: the limit is {most_pixels // 10**6} megapixels")
        shown = dicom_frames.shown(dicom_frames.opened(io.BytesIO(content)))
        ids = [str(header.get(field) or "").strip() for field in ("PatientID", "StudyInstanceUID")]
    digests = tuple(hashlib.sha256(own.encode(errors="replace")).digest()[:8] if own else b"" for own in ids)
    return np.rint(255 * shown).astype(np.uint8), dicom_frames.count(header), digests


def _grouped(paths: list[Path]) -> list[Series]:
    import pydicom

    groups: dict[tuple[str, ...], dict[Path, Dataset]] = defaultdict(dict)
    for path in filter(is_dicom, paths):
        try:
            with warnings.catch_warnings(action="ignore"):
                header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
                if "Rows" in header and dicom_frames.count(header):
                    named = header.get("SeriesDescription") or header.get("ProtocolName", "")
                    about = (header.get(name, "") for name in ("Modality", "StudyInstanceUID", "SeriesInstanceUID"))
                    groups[tuple(map(str, (named, *about)))][path] = header
        except Exception as error:  # A damaged slice shows as a gap in its series.
            if is_ours(error):
                raise
    found = [
        Series(name[:80] or modality, sequences.is_t1(name) if modality in ("MR", "OT", "") else False, study, files)
        for (name, modality, study, _), files in groups.items()
    ]
    return sorted(
        found,
        key=lambda series: (
            series.slices < 2,
            (True, None, False).index(series.is_t1),
            series.is_altered,
            -series.slices,
        ),
    )


def _volume(series: Series, path: Path, most_voxels: int) -> tuple[np.ndarray, np.ndarray]:
    if sum(map(dicom_frames.pixel_count, series.files.values())) > most_voxels:
        raise InputError(f"{path} has too many voxels: the limit is 512³")
    files = map(dicom_frames.opened, series.files)
    frames = [(file, number) for file in files for number in range(dicom_frames.count(file))]
    frames = [frame for frame in frames if _is_magnitude(*frame)] or frames
    if len(frames) < 2:
        raise InputError(f"{path} is a single slice, not a 3D volume")
    affines = np.stack([_plane(*frame, path) for frame in frames])
    affine, origins = affines[0].copy(), affines[:, :3, 3]
    if np.abs(affines[:, :3, :2] - affine[:3, :2]).max() > 0.01 * np.abs(affine[:3, :2]).max():
        raise InputError(f"{path} is not one 3D volume: its slices lie in different planes")
    order = np.argsort(origins @ np.cross(affine[:3, 0], affine[:3, 1]), kind="stable")
    _check_spacing(path, np.linalg.norm(np.diff(origins[order], axis=0), axis=1))
    # From the slices' own places, which keeps the shear of a tilted gantry.
    affine[:3, 2], affine[:3, 3] = (origins[order[-1]] - origins[order[0]]) / (len(order) - 1), origins[order[0]]
    values = np.stack([dicom_frames.values(*frames[row]) for row in order])
    if values.ndim != 3:
        raise InputError(f"{path} holds colour voxels, not intensities")
    return values.T, affine


def _is_magnitude(file: "Dataset", number: int) -> bool:
    """An enhanced file may hold phase frames too."""
    kind = dicom_frames.element(file, number, "MRImageFrameTypeSequence", "ComplexImageComponent")
    return kind not in ("PHASE", "REAL", "IMAGINARY")


def _plane(file: "Dataset", number: int, path: Path) -> np.ndarray:
    """From a frame's column and row to the patient's millimetres."""
    origin = dicom_frames.element(file, number, "PlanePositionSequence", "ImagePositionPatient")
    axes = dicom_frames.element(file, number, "PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = dicom_frames.element(file, number, "PixelMeasuresSequence", "PixelSpacing")
    try:
        along_row, down_column = np.array(axes, float).reshape(2, 3)
        between_rows, between_columns = np.array(spacing, float).reshape(2)
        affine = np.eye(4)
        affine[:3, 0], affine[:3, 1] = along_row * between_columns, down_column * between_rows
        affine[:3, 3] = np.array(origin, float).reshape(3)
    except ValueError as error:
        raise InputError(f"{path} has no orientation in its header, so left and right cannot be told apart") from error
    return affine


def _check_spacing(path: Path, gaps: np.ndarray) -> None:
    if gaps.min() < 1e-3:
        raise InputError(f"{path} repeats a slice's position, so it is a time series and not one 3D volume")
    if gaps.max() < 1.1 * gaps.min():
        return
    wide, steps = gaps > 1.1 * gaps.min(), gaps / gaps.min()
    # A missing file leaves one wide gap among even ones. A change of thickness leaves a run of them.
    if np.abs(steps - steps.round()).max() < 0.1 and not (wide[1:] & wide[:-1]).any():
        raise InputError(f"{path} has a gap between its slices: some files of the series are missing")
    raise InputError(
        f"{path} is not one 3D volume: its slices are unevenly spaced ({gaps.min():.3g} to {gaps.max():.3g} mm)"
    )
