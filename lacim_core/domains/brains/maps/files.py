"""Volumes as the files that the command line writes."""

from pathlib import Path

from torch import Tensor

from lacim_core.analysis.pictures import png_bytes
from lacim_core.data.source import Prepared
from lacim_core.domains.brains.maps import brain_report, planes, regions
from lacim_core.models.model import Model


def volume(cube: Tensor, given: Prepared, name: str, is_map: bool) -> bytes:
    values, name = cube.numpy(), name.lower()
    if not name.endswith(".png"):
        return brain_report.nifti_bytes(values, given, compress=name.endswith(".gz"))
    if is_map:
        return png_bytes(planes.planes(brain_report.anatomy_of(given), values, planes.peak(values)))
    return png_bytes(planes.planes(values))


def report(model: Model, twin: Model | None, given: Prepared, how: str, target: str, *atlas: Path | None) -> str:
    volume_of_regions, names = atlas
    named = regions.read_atlas(volume_of_regions, names) if volume_of_regions else None
    return brain_report.report(given, [brain_report.Finding.of(model, given.x, how, twin, target)], how, named)
