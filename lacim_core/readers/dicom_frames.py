"""The frames of one DICOM file: their values, and how a viewer shows them. pydicom does the decoding."""

import io
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pydicom import Dataset


def count(header: "Dataset") -> int:
    return int(header.get("NumberOfFrames") or 1)


def pixel_count(header: "Dataset") -> int:
    return int(header.get("Rows") or 0) * int(header.get("Columns") or 0) * count(header)


def element(header: "Dataset", frame: int, group: str, name: str) -> Any:
    """An enhanced file keeps it in a `group` for each frame or for all of them, and a classic one at the top."""
    own = (header.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in (*own, *(header.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(group) and name in groups.get(group)[0]:
            return groups.get(group)[0].get(name)
    return header.get(name)


def opened(source: Path | io.BytesIO) -> "Dataset":
    """With what bare and anonymised files often lack, and without the empty elements that they leave."""
    import pydicom

    file = pydicom.dcmread(source, force=True)
    if "TransferSyntaxUID" not in file.file_meta:
        is_implicit, is_little = file.original_encoding
        explicit = pydicom.uid.ExplicitVRLittleEndian if is_little else pydicom.uid.ExplicitVRBigEndian
        file.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian if is_implicit else explicit
    for empty in [own for own in file.group_dataset(0x28) if own.is_empty]:
        del file[empty.tag]
    return file


def values(file: "Dataset", frame: int) -> np.ndarray:
    """(H, W) floats in the modality's units, or (H, W, 3) in colour."""
    import pydicom

    is_extended = file.file_meta.TransferSyntaxUID == pydicom.uid.JPEGExtended12Bit
    if is_extended and file.BitsStored > 8:
        stored = _twelve_bit_jpeg(file)[frame]
    else:
        stored = pydicom.pixels.pixel_array(file, index=frame)
    if file.get("PhotometricInterpretation") == "PALETTE COLOR":
        colours = pydicom.pixels.apply_color_lut(stored, file)[..., :3]
        return colours.astype(np.float32)
    if stored.ndim == 3:
        return stored.astype(np.float32)
    if file.get("ModalityLUTSequence"):
        return pydicom.pixels.apply_modality_lut(stored, file).astype(np.float32)
    slope = element(file, frame, "PixelValueTransformationSequence", "RescaleSlope")
    intercept = element(file, frame, "PixelValueTransformationSequence", "RescaleIntercept")
    return stored.astype(np.float32) * np.float32(slope or 1) + np.float32(intercept or 0)


def shown(file: "Dataset") -> np.ndarray:
    """The first frame in 0-1."""
    first = values(file, 0).astype(np.float64)
    if first.ndim == 3:
        return first / max(first.max(), 255)
    grey = _windowed(file, first)
    usual = "INVERSE" if file.get("PhotometricInterpretation") == "MONOCHROME1" else "IDENTITY"
    return 1 - grey if (file.get("PresentationLUTShape") or usual) == "INVERSE" else grey


def _windowed(file: "Dataset", grey: np.ndarray) -> np.ndarray:
    """By the file's first lookup table or window, as section C.11.2 of the standard has them, or else by its range."""
    import pydicom

    if file.get("VOILUTSequence"):
        every = pydicom.pixels.apply_voi(np.arange(-(2**15), 2**16), file)
        looked_up = every[np.rint(grey).astype(int).clip(-(2**15), 2**16 - 1) + 2**15]
        return (looked_up - every.min()) / (np.ptp(every) or 1)
    centre, width, form = (
        element(file, 0, "FrameVOILUTSequence", name) for name in ("WindowCenter", "WindowWidth", "VOILUTFunction")
    )
    if centre is None or width is None or float(np.ravel(width)[0]) <= (0 if form == "LINEAR_EXACT" else 1):
        return (grey - grey.min()) / (np.ptp(grey) or 1)
    centre, width = float(np.ravel(centre)[0]), float(np.ravel(width)[0])
    if form == "SIGMOID":
        return (1 + np.tanh(2 * (grey - centre) / width)) / 2
    span = width if form == "LINEAR_EXACT" else width - 1
    return ((grey - centre + width / 2) / span).clip(0, 1)


def _twelve_bit_jpeg(file: "Dataset") -> np.ndarray:
    """(frames, H, W), as stored. Of the free decoders only ITK's takes these, and only from a file on disk.

    That file holds the pixels alone: nothing of the patient, and nothing that ITK would rescale or invert them by.
    """
    import pydicom
    import SimpleITK as sitk

    bare = pydicom.Dataset()
    bare.file_meta = pydicom.dataset.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = file.file_meta.TransferSyntaxUID
    bare.SOPClassUID = pydicom.uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID, bare.PhotometricInterpretation, bare.NumberOfFrames = "1", "MONOCHROME2", count(file)
    for name in "Rows Columns SamplesPerPixel BitsAllocated BitsStored HighBit PixelRepresentation PixelData".split():
        bare[name] = file[name]
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.dcm")
        bare.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
