"""Find the scans and the tables in a download: LONI, BIDS, CAPS, OASIS, FreeSurfer, or any folder."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from lacim_core.domains.brains.cohort import identifiers, visits, weighting
from lacim_core.errors import InputError
from lacim_core.readers import archives, dicom, sequences
from lacim_core.readers.folders import absence, files_under
from lacim_core.readers.listing import File
from lacim_core.readers.text import readable
from lacim_core.readers.volumes import VOLUME_NAME

MAX_SCANS = 20_000
NOT_T1 = "it is not a T1 scan"
_TABLES = (".csv", ".tsv", ".xlsx")
# Of several scans of one visit, the one that matches the earliest of these is kept.
_PREFERRED = ("desc-crop", "space-mni", "t88_masked_gfc", "t88_gfc", "scaled(?!_2)", "n3", "mpr-1")
# Before that, each of these puts a scan behind those that lack it, the first most of all.
_LESS_WANTED = (
    re.compile(r"(?<!t88 )masked|skull ?strip|stripped|desc brain|spatially normali[sz]ed|\bbet\b"),
    re.compile(r"\b([ch]s\d?|wave|compressed|hypersense)\b"),  # compressed sensing
    re.compile(r"repeat|mpr r|grappa|sense|accel|post"),
)


@dataclass(frozen=True)
class ScanFile(File):
    """With what it takes to find its rows in a cohort's tables. Its subject is an `identifiers.subject_key`."""

    day: date | None = None
    image_id: str = ""
    is_t1: bool | None = None  # None if nothing says
    matched_by: str = ""  # how its subject was found, in words
    listed: tuple[Path, int] | None = None  # the table and the row that name its file
    study: str = ""  # for `identifiers.in_study`, in a folder that holds several
    header: dict[str, str] = field(default_factory=dict, compare=False)  # what a DICOM series says of its scanner


@dataclass(frozen=True)
class Download:
    layout: str
    scans: list[ScanFile]
    tables: list[Path]
    skipped: dict[str, str]  # why, by name
    root: Path
    absent: int  # files that have only a stand-in here


def everything_in(path: Path) -> Download:
    """Scans of every kind, in a folder, a zip file or beside a table. Zip files inside a folder are opened too."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    root = archives.unpacked(path) if archives.is_zip(path) else path if path.is_dir() else path.parent
    scans: dict[Path, ScanFile | None] = {}
    skipped: dict[str, str] = {}
    tables = []
    absent: dict[Path, str] = {}
    for file, name in _files(root, skipped, absent):
        if file.suffix.lower() in _TABLES and not file.name.startswith("~$"):
            tables.append(file)
        elif VOLUME_NAME.search(file.name):
            scans[file] = _described(file, name, weighting.by_convention(name))
        elif file.parent not in scans and file.name.upper() != "DICOMDIR" and dicom.is_dicom(file):
            series = dicom.series_in(file.parent, quickly=True)
            folder = name.rpartition("/")[0] or name
            if series and series[0].slices > 1:
                scans[file.parent] = replace(_described(file.parent, folder, series[0].is_t1), header=series[0].scanner)
            else:
                scans[file.parent], skipped[folder] = None, "its DICOM files are single pictures, and no 3D series"
    missing = {readable(file.relative_to(root).as_posix()): why for file, why in absent.items()}
    if not (found := list(filter(None, scans.values()))):
        cause = f". {absence(missing)}" if missing else ""
        raise InputError(f"{path} holds no T1 scan in NIfTI, MGZ, Analyze or DICOM form{cause}")
    if sum(scan.is_t1 is not False for scan in found) > MAX_SCANS:
        raise InputError(f"{path} holds more than the limit of {MAX_SCANS:,} scans")
    layout = Counter(_layout(scan.name) for scan in found if scan.is_t1 is not False).most_common(1) or [("folder", 0)]
    tables = [path] if path.suffix.lower() in _TABLES else tables
    return Download(layout[0][0], found, tables, skipped | missing, root, len(missing))


def preference(scan: ScanFile, among: list[ScanFile]) -> tuple[object, ...]:
    """Sorts the scans of one visit, best first."""
    rank = next(
        (rank for rank, sign in enumerate(_PREFERRED) if re.search(sign, scan.name.casefold())), len(_PREFERRED)
    )
    if freesurfer := weighting.FREESURFER.search(scan.name):
        rank += 1 + weighting.FREESURFER_T1.index(freesurfer[1])
    own = weighting.own_part(scan.name, scan.subject)
    # Of the rest, one whose own name says T1 and least else, since what is made from a scan adds to its name.
    only_its_folder_says = not sequences.is_t1(own.rpartition("/")[2])
    stem, words = identifiers.stem(scan.name), sequences.words(own)
    prefixed = any(stem != (other := identifiers.stem(s.name)) and stem.endswith(other) for s in among if s.is_t1)
    flaws = [bool(sign.search(words)) for sign in _LESS_WANTED]
    return not scan.is_t1, flaws, rank, prefixed, only_its_folder_says, len(words.split()), scan.name


def _files(root: Path, skipped: dict[str, str], absent: dict[Path, str]) -> list[tuple[Path, str]]:
    files, start = [], len(root.parts)
    for file in files_under(root, absent):
        name = readable("/".join(file.parts[start:]))
        if not archives.is_zip(file):
            files.append((file, name))
            continue
        try:
            inner = archives.unpacked(file)
            files += [(part, readable(f"{name}/{part.relative_to(inner).as_posix()}")) for part in files_under(inner)]
        except InputError as error:
            skipped[name] = str(error).removeprefix(f"{file} ")
    return files


def _layout(name: str) -> str:
    if weighting.FREESURFER.search(name):
        return "FreeSurfer"
    if identifiers.BIDS.search(name):
        return "CAPS" if "space-MNI" in name and "/anat/" not in name else "BIDS"
    return "LONI" if identifiers.ADNI.search(name) else "OASIS" if identifiers.OASIS.search(name) else "folder"


def _described(path: Path, name: str, is_t1: bool | None) -> ScanFile:
    session = re.search(r"ses-[A-Za-z0-9]+", name) or identifiers.OASIS.search(name)
    images, day = re.findall(r"[_/]I(\d{3,})(?!\w)", name), None
    # The date of a LONI scan is in its folder's name. The one in the file's name is that of its processing.
    if folder := re.search(r"(?:^|/)(\d{4}-\d\d-\d\d)_\d\d", name):
        with suppress(ValueError):
            day = date.fromisoformat(folder[1])
    subject, visit = max(identifiers.named_in(name), default=""), visits.visit_key(session[0]) if session else ""
    return ScanFile(path, name, subject=subject, visit=visit, day=day, image_id="".join(images[-1:]), is_t1=is_t1)
