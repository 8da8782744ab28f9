"""DICOM files: a series as a volume, and a single frame as a picture. No patient field is read."""

import io
import tempfile
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lacim_core.errors import InputError
from lacim_core.readers import sequences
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
    if len({other.study for other in found if other.is_t1 == series.is_t1 and other.slices > 1}) > 1:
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
    from pydicom import pixels

    with warnings.catch_warnings(action="ignore"):
        header = pydicom.dcmread(io.BytesIO(content), force=True, stop_before_pixels=True)
        if "Rows" not in header:
            raise InputError(f"{name} is a DICOM file that holds no picture")
        if header.Rows * header.Columns * _frames(header) > most_pixels:
            raise InputError(f"{name} has too many pixels: the limit is {most_pixels // 10**6} megapixels")
        values = _rescaled(content)[0]
        if values.ndim == 3:
            return np.rint(values * (255 / (255 if values.max() < 256 else values.max()))).astype(np.uint8), _frames(
                header
            )
        low, high = values.min(), values.max()
        if header.get("WindowCenter") is not None and (width := float(np.ravel(header.get("WindowWidth") or 0)[0])) > 1:
            low = float(np.ravel(header.WindowCenter)[0]) - width / 2
            high = low + width - 1
        elif header.get("VOILUTSequence"):
            values = pixels.apply_voi_lut(values.astype(np.int64), header)
            low, high = 0, 2 ** header.VOILUTSequence[0].LUTDescriptor[2] - 1
        grey = ((values.astype(float) - low) / (high - low or 1)).clip(0, 1)
        inverted = header.get("PhotometricInterpretation") == "MONOCHROME1"
        return np.rint(255 * (1 - grey if inverted else grey)).astype(np.uint8), _frames(header)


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


def _of_frame(header: "Dataset", frame: int, group: str, name: str) -> Any:
    """An element of a classic file, or of one frame of an enhanced one."""
    own = header.get("PerFrameFunctionalGroupsSequence") or []
    for groups in (*own[frame : frame + 1], *(header.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(group) and name in groups.get(group)[0]:
            return groups.get(group)[0].get(name)
    return header.get(name)


def _volume(series: Series, path: Path, most_voxels: int) -> tuple[np.ndarray, np.ndarray]:
    if sum(header.Rows * header.Columns * _frames(header) for header in series.files.values()) > most_voxels:
        raise InputError(f"{path} has too many voxels: the limit is 512³")
    frames = [(file, index) for file, header in series.files.items() for index in range(_frames(header))]

    def each(group: str, name: str) -> list[Any]:
        return [_of_frame(series.files[file], index, group, name) for file, index in frames]

    parts = each("MRImageFrameTypeSequence", "ComplexImageComponent")
    if "MAGNITUDE" in parts:
        frames = [frame for frame, part in zip(frames, parts, strict=True) if part == "MAGNITUDE"]
    if len(frames) < 2:
        raise InputError(f"{path} is a single slice, not a 3D volume")
    places, planes = (
        each("PlanePositionSequence", "ImagePositionPatient"),
        each("PlaneOrientationSequence", "ImageOrientationPatient"),
    )
    if not all(places) or not all(planes):
        raise InputError(f"{path} has no orientation in its header, so left and right cannot be told apart")
    origins, axes = np.array(places, float), np.array(planes, float)
    if np.abs(axes - axes[0]).max() > 0.01:
        raise InputError(f"{path} is not one 3D volume: its slices lie in different planes")
    order = np.argsort(origins @ np.cross(axes[0, :3], axes[0, 3:]), kind="stable")
    _check_spacing(path, np.linalg.norm(np.diff(origins[order], axis=0), axis=1))
    between_rows, between_columns = map(float, each("PixelMeasuresSequence", "PixelSpacing")[0])
    affine = np.eye(4)
    affine[:3, 0], affine[:3, 1] = axes[0, :3] * between_columns, axes[0, 3:] * between_rows
    affine[:3, 2], affine[:3, 3] = (origins[order[-1]] - origins[order[0]]) / (len(order) - 1), origins[order[0]]
    stored = {file: _rescaled(file.read_bytes()) for file in dict(frames)}
    values = np.stack([stored[frames[row][0]][frames[row][1]] for row in order])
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


def _rescaled(content: bytes) -> np.ndarray:
    """(frames, H, W) or (frames, H, W, 3) floats in the modality's units."""
    import pydicom
    from pydicom import pixels

    file = pydicom.dcmread(io.BytesIO(content), force=True)
    if "TransferSyntaxUID" not in file.file_meta:
        implicit = file.original_encoding[0]
        file.file_meta.TransferSyntaxUID = (
            pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian
        )
    shape = (_frames(file), file.Rows, file.Columns, -1)
    try:
        values = file.pixel_array
    except (RuntimeError, NotImplementedError):  # pydicom has no decoder of its own for lossless JPEG.
        values = _by_itk(content).reshape(shape)
    else:
        if file.get("PhotometricInterpretation") == "PALETTE COLOR":
            values = pixels.apply_color_lut(values, file)
        elif file.get("ModalityLUTSequence"):
            values = pixels.apply_modality_lut(values, file)
        values = values.reshape(shape).astype(np.float32)
        for index, frame in enumerate(values):
            frame *= float(_of_frame(file, index, "PixelValueTransformationSequence", "RescaleSlope") or 1)
            frame += float(_of_frame(file, index, "PixelValueTransformationSequence", "RescaleIntercept") or 0)
    return values[..., 0] if values.shape[-1] == 1 else values


def _by_itk(content: bytes) -> np.ndarray:
    """ITK would invert a MONOCHROME1 file itself, before the window is applied."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)  # Its warnings name files, and so subjects.
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "frame.dcm")).write_bytes(content.replace(b"MONOCHROME1", b"MONOCHROME2", 1))
        return sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO")).astype(np.float32)
