"""Find the T1 scans and the tables in a download: LONI, BIDS, CAPS, OASIS, or any folder."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from lacim_core.domains.brains import identifiers
from lacim_core.errors import InputError
from lacim_core.readers import archives, dicom
from lacim_core.readers.folders import files_under

MAX_SCANS = 20_000
_VOLUME = re.compile(r"\.(nii|hdr)(\.gz)?$|\.mg[hz]$", re.IGNORECASE)
_TABLES = (".csv", ".tsv", ".xlsx")
_NOT_T1 = re.compile(
    r"locali[sz]er|scout|survey|calibration|field_?map|fsl_seg|fseg|"
    r"(?<![a-z])(dti|dwi|pet|pt|fdg|av45|flair|t2w?|t2star|pd|bold|f?rs_?fmri|fmri|asl|swi|mask|seg)(?![a-z0-9])",
    re.IGNORECASE,
)
# Of several scans of one visit, the one that matches the earliest of these is kept.
_PREFERRED = ("desc-crop", "space-mni", "t88_masked_gfc", "t88_gfc", "scaled(?!_2)", "n3", "mpr-1")
_SECOND_CHOICE = re.compile(r"repeat|mpr-r|grappa|sense|accel", re.IGNORECASE)


@dataclass(frozen=True)
class ScanFile:
    path: Path  # a volume, or the folder of a DICOM series
    name: str  # relative to the download
    subject: str = ""  # as `identifiers.subject_key` spells it; "" if the name does not say
    visit: str = ""
    day: date | None = None
    image_id: str = ""


@dataclass(frozen=True)
class Download:
    layout: str
    scans: list[ScanFile]
    tables: list[Path]
    skipped: dict[str, str]  # why, by name


def discover(path: Path) -> Download:
    """`path` is a folder, a zip file, or a table that lies in the folder. Zip files inside a folder are opened too."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    root = archives.unpacked(path) if archives.is_zip(path) else path if path.is_dir() else path.parent
    found: dict[Path, str] = {}
    skipped: dict[str, str] = {}
    tables = []
    for file, name in _files(root, skipped):
        if file.suffix.lower() in _TABLES and not file.name.startswith("~$"):
            tables.append(file)
        elif _VOLUME.search(file.name):
            found[file] = name
        elif file.parent not in found and dicom.is_dicom(file):
            found[file.parent] = name.rpartition("/")[0] or name
    skipped |= {name: "it is not a T1 scan" for name in found.values() if _NOT_T1.search(name)}
    scans = [_described(file, name) for file, name in found.items() if name not in skipped]
    if not scans:
        raise InputError(f"{path} holds no T1 scan in NIfTI, MGZ, Analyze or DICOM form")
    if len(scans) > MAX_SCANS:
        raise InputError(f"{path} holds more than the limit of {MAX_SCANS:,} scans")
    layout = Counter(_layout(scan.name) for scan in scans).most_common(1)[0][0]
    return Download(layout, scans, [path] if path.suffix.lower() in _TABLES else tables, skipped)


def preference(scan: ScanFile) -> tuple[bool, int, str]:
    """Sorts the scans of one visit, best first."""
    rank = next(
        (rank for rank, sign in enumerate(_PREFERRED) if re.search(sign, scan.name.casefold())), len(_PREFERRED)
    )
    return bool(_SECOND_CHOICE.search(scan.name)), rank, scan.name


def _files(root: Path, skipped: dict[str, str]) -> list[tuple[Path, str]]:
    files = []
    for file in files_under(root):
        name = file.relative_to(root).as_posix()
        if not archives.is_zip(file):
            files.append((file, name))
            continue
        try:
            inner = archives.unpacked(file)
            files += [(part, f"{name}/{part.relative_to(inner).as_posix()}") for part in files_under(inner)]
        except InputError as error:
            skipped[name] = str(error).removeprefix(f"{file} ")
    return files


def _layout(name: str) -> str:
    if identifiers.BIDS.search(name):
        return "CAPS" if "space-MNI" in name else "BIDS"
    return "LONI" if identifiers.ADNI.search(name) else "OASIS" if identifiers.OASIS.search(name) else "folder"


def _described(path: Path, name: str) -> ScanFile:
    named = identifiers.ADNI.search(name) or identifiers.OASIS.search(name) or identifiers.BIDS.search(name)
    session = re.search(r"ses-[A-Za-z0-9]+", name) or identifiers.OASIS.search(name)
    images, day = re.findall(r"[_/]I(\d{3,})(?!\w)", name), None
    # The date of a LONI scan is in its folder's name. The one in the file's name is that of its processing.
    if folder := re.search(r"(?:^|/)(\d{4}-\d\d-\d\d)_\d\d", name):
        with suppress(ValueError):
            day = date.fromisoformat(folder[1])
    subject = identifiers.subject_key(named[0]) if named else ""
    return ScanFile(
        path, name, subject, identifiers.visit_key(session[0]) if session else "", day, "".join(images[-1:])
    )
