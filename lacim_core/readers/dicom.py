"""DICOM files: a series as a volume, and a single frame as a picture. No patient field is used.

pydicom reads the files, and highdicom gives each frame its values and its place.
"""

import io
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lacim_core.errors import InputError
from lacim_core.readers import sequences
from lacim_core.readers.folders import is_litter

if TYPE_CHECKING:
    from highdicom import Image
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
        return sum(map(_frames, self.files.values()))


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
    try:
        with warnings.catch_warnings(action="ignore"):
            values, affine = _volume(series, path, most_voxels)
    except (InputError, ModuleNotFoundError):
        raise
    except Exception as error:  # pydicom raises many kinds for a missing or malformed element.
        raise InputError(f"{path} is a damaged DICOM series, or its slices differ in size") from error
    return values, np.diag([-1.0, -1, 1, 1]) @ affine, tuple(notes)  # DICOM is LPS


def picture(content: bytes, name: str, most_pixels: int) -> tuple[np.ndarray, int]:
    """The first frame as a viewer shows it, (H, W) or (H, W, 3) bytes; and the number of frames."""
    import pydicom

    with warnings.catch_warnings(action="ignore"):
        header = pydicom.dcmread(io.BytesIO(content), force=True, stop_before_pixels=True)
        if "Rows" not in header:
            raise InputError(f"{name} is a DICOM file that holds no picture")
        if header.Rows * header.Columns * _frames(header) > most_pixels:
            raise InputError(f"{name} has too many pixels: the limit is {most_pixels // 10**6} megapixels")
        image = _image(io.BytesIO(content))
        try:
            shown = image.get_frame(1, apply_voi_transform=True, apply_real_world_transform=False)
        except (RuntimeError, ValueError):  # It is in colour, or has no usable window.
            values = image.get_frame(1, apply_real_world_transform=False, apply_icc_profile=False)
            low, high = (0, max(values.max(), 255)) if values.ndim == 3 else (values.min(), values.max())
            shown = (values - low) / (high - low or 1)
    return np.rint(255 * shown).astype(np.uint8), _frames(header)


def _grouped(paths: list[Path]) -> list[Series]:
    import pydicom

    groups: dict[tuple[str, ...], dict[Path, Dataset]] = defaultdict(dict)
    for path in filter(is_dicom, paths):
        try:
            with warnings.catch_warnings(action="ignore"):
                header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
                if "Rows" in header and _frames(header):
                    named = header.get("SeriesDescription") or header.get("ProtocolName", "")
                    about = (header.get(name, "") for name in ("Modality", "StudyInstanceUID", "SeriesInstanceUID"))
                    groups[tuple(map(str, (named, *about)))][path] = header
        except Exception:  # A damaged slice shows as a gap in its series.
            continue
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


def _frames(header: "Dataset") -> int:
    return int(header.get("NumberOfFrames") or 1)


def _image(source: Path | io.BytesIO) -> "Image":
    """With what bare and anonymised files often lack, and the library insists on."""
    import highdicom
    import pydicom

    file = pydicom.dcmread(source, force=True)
    if "TransferSyntaxUID" not in file.file_meta:
        implicit, explicit = pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.ExplicitVRLittleEndian
        file.file_meta.TransferSyntaxUID = implicit if file.original_encoding[0] else explicit
    for name in ("FrameOfReferenceUID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        file.setdefault(name, "1")
    for element in [element for element in file.group_dataset(0x28) if element.is_empty]:
        del file[element.tag]
    return highdicom.Image.from_dataset(file, copy=False)


def _is_magnitude(image: "Image", number: int) -> bool:
    """An enhanced file may hold phase frames too."""
    groups = image.get("PerFrameFunctionalGroupsSequence", [])[number - 1 : number]
    kinds = [kind.get("ComplexImageComponent") for own in groups for kind in own.get("MRImageFrameTypeSequence", [])]
    return not {"PHASE", "REAL", "IMAGINARY"} & set(kinds)


def _volume(series: Series, path: Path, most_voxels: int) -> tuple[np.ndarray, np.ndarray]:
    from highdicom.spatial import PixelToReferenceTransformer

    if sum(header.Rows * header.Columns * _frames(header) for header in series.files.values()) > most_voxels:
        raise InputError(f"{path} has too many voxels: the limit is 512³")
    frames = [(image, number) for image in map(_image, series.files) for number in range(1, _frames(image) + 1)]
    frames = [frame for frame in frames if _is_magnitude(*frame)] or frames
    if len(frames) < 2:
        raise InputError(f"{path} is a single slice, not a 3D volume")
    try:
        places = [(image, number if "PerFrameFunctionalGroupsSequence" in image else None) for image, number in frames]
        affines = np.stack([PixelToReferenceTransformer.for_image(*place).affine for place in places])
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} has no orientation in its header, so left and right cannot be told apart") from error
    affine, origins = affines[0].copy(), affines[:, :3, 3]
    if np.abs(affines[:, :3, :2] - affine[:3, :2]).max() > 0.01 * np.abs(affine[:3, :2]).max():
        raise InputError(f"{path} is not one 3D volume: its slices lie in different planes")
    order = np.argsort(origins @ np.cross(affine[:3, 0], affine[:3, 1]), kind="stable")
    _check_spacing(path, np.linalg.norm(np.diff(origins[order], axis=0), axis=1))
    # From the slices' own places, which keeps the shear of a tilted gantry.
    affine[:3, 2], affine[:3, 3] = (origins[order[-1]] - origins[order[0]]) / (len(order) - 1), origins[order[0]]
    plain = {"apply_real_world_transform": False, "apply_presentation_lut": False}
    values = np.stack([frames[row][0].get_frame(frames[row][1], dtype=np.float32, **plain) for row in order])
    if values.ndim != 3:
        raise InputError(f"{path} holds colour voxels, not intensities")
    return values.T, affine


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
