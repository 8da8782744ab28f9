"""A DICOM series, through SimpleITK. No patient field is read."""

from pathlib import Path

import numpy as np

from lacim_core.errors import InputError


def is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def read_series(path: Path, most_voxels: int) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """The values, their affine to RAS, and notes. A file stands for its series, and a folder for its longest."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)  # Its warnings name files, and so subjects.
    folder, reader = str(path if path.is_dir() else path.parent), sitk.ImageSeriesReader()
    series = [reader.GetGDCMSeriesFileNames(folder, uid) for uid in reader.GetGDCMSeriesIDs(folder)]
    if path.is_file():
        series = [files for files in series if path.name in (Path(file).name for file in files)]
    if not series:
        raise InputError(f"{path} holds no readable DICOM series")
    files = max(series, key=len)
    try:
        header = sitk.ImageFileReader()
        header.SetFileName(files[0])
        header.ReadImageInformation()
        if np.prod(header.GetSize(), dtype=float) * len(files) > most_voxels:
            raise InputError(f"{path} has too many voxels: the limit is 512³")
        if len(files) > 1:
            _check_stack(path, files)
        image = sitk.ReadImage(files if len(files) > 1 else files[0], sitk.sitkFloat32)
    except RuntimeError as error:
        raise InputError(f"{path} is a damaged DICOM series, or its slices differ in size") from error
    if image.GetDimension() != 3 or min(image.GetSize()) < 2:
        raise InputError(f"{path} is a single slice or a time series, not one 3D volume")
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    if len(files) > 1:  # ITK takes the stack to be square to its slices and to run along their normal.
        affine[:3, 2] = (_origin(files[-1]) - _origin(files[0])) / (len(files) - 1)
    notes = (f"its folder holds {len(series)} series, and the longest was used",) * (len(series) > 1)
    return sitk.GetArrayFromImage(image).T, np.diag([-1.0, -1, 1, 1]) @ affine, notes  # ITK is LPS


def _origin(file: str) -> np.ndarray:
    import SimpleITK as sitk

    header = sitk.ImageFileReader()
    header.SetFileName(file)
    header.ReadImageInformation()
    return np.array(header.GetOrigin())


def _check_stack(path: Path, files: tuple[str, ...]) -> None:
    gaps = np.linalg.norm(np.diff([_origin(file) for file in files], axis=0), axis=1)
    if gaps.min() < 1e-3:
        raise InputError(f"{path} repeats a slice's position, so it is a time series and not one 3D volume")
    if gaps.max() > 1.5 * np.median(gaps):
        raise InputError(f"{path} has a gap between its slices: some files of the series are missing")
