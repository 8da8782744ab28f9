"""Keep apart the studies of one folder. ADNI and AIBL both number their people from 1."""

import re
from dataclasses import replace
from pathlib import Path

from lacim_core.domains.brains.cohort import identifiers
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.cohort.tables import CohortTable
from lacim_core.errors import InputError

_ADNI, _OTHER = "adni", "other"
_NAMED = re.compile(r"(?<![a-z])(aibl|ppmi|nifd|nacc)(?![a-z])")
_ADNI_PART = re.compile(r"(^|/)(all_subjects_)?(adni|dxsum)")  # AIBL's series have ADNI in the middle of their names.
_ADNI_HEADINGS = ("VISCODE2", "ORIGPROT", "COLPROT", "Phase")


def keep_apart(scans: list[ScanFile], tables: list[CohortTable], root: Path) -> list[ScanFile]:
    """Where there are several studies, a subject's number gets its study's name, in the tables and in the scans."""
    of_scans = [_named(scan.name) for scan in scans]
    of_rows = [_of_rows(table, root) for table in tables]
    known = set(of_scans).union(*of_rows) - {""}
    if known == {_ADNI} and any(
        _is_local(table, rows, scans, of_scans) for table, rows in zip(tables, of_rows, strict=True)
    ):
        known.add(_OTHER)
    if len(known) < 2:
        return scans
    others = known - {_ADNI}
    unnamed = min(others) if len(others) == 1 else _OTHER  # ADNI's own scans always say so.
    of_scans = [study or unnamed for study in of_scans]
    for table, rows in zip(tables, of_rows, strict=True):
        beside = {study for scan, study in zip(scans, of_scans, strict=True) if _lies_beside(scan, table)}
        usual = unnamed if _ADNI in rows or unnamed == _OTHER else ""
        usual = beside.pop() if len(beside) == 1 and not any(rows) else usual
        if not usual and any(
            subject.isdecimal() and not own for subject, own in zip(table.subjects, rows, strict=True)
        ):
            names = " and ".join(sorted(map(str.upper, known)))
            raise InputError(
                f"the folder holds {names}, which give different people the same numbers, and {table.name} does not "
                "say whose it is: put the study's name in its own, or give one study at a time"
            )
        table.rename(
            [identifiers.in_study(s, _prefix(own or usual)) for s, own in zip(table.subjects, rows, strict=True)]
        )
    return [replace(scan, study=_prefix(study)) for scan, study in zip(scans, of_scans, strict=True)]


def _prefix(study: str) -> str:
    return "" if study == _ADNI else study


def _named(text: str) -> str:
    """The study that a path or an id names, or ""."""
    if identifiers.ADNI.search(text):
        return _ADNI
    named = set(_NAMED.findall(text := text.casefold()))
    return named.pop() if len(named) == 1 else _ADNI if _ADNI_PART.search(text) else ""


def _of_rows(table: CohortTable, root: Path) -> list[str]:
    content = table.content
    place = table.path.relative_to(root).as_posix() if table.path.is_relative_to(root) else table.name
    usual = (
        _named(table.name) or _named(place) or (_ADNI if content.find("RID") and content.find(*_ADNI_HEADINGS) else "")
    )
    projects = content.column(content.find("Project", "Study", "Cohort", "Dataset"))
    found = [
        _named(name) or _named(project) or _named(path)
        for name, project, path in zip(table.named, projects, table.paths, strict=True)
    ]
    # Beside ids of ADNI's form, a bare number is another study's.
    return found if usual == _ADNI and _ADNI in found else [own or usual for own in found]


def _is_local(table: CohortTable, rows: list[str], scans: list[ScanFile], of_scans: list[str]) -> bool:
    """Whether it is the table of a cohort that lies beside ADNI's, with numbers and scans of its own."""
    if any(rows) or not any(subject.isdecimal() for subject in table.rows) or _ADNI not in of_scans:
        return False
    beside = {study for scan, study in zip(scans, of_scans, strict=True) if _lies_beside(scan, table)}
    if beside == {""} or table.content.find("RID"):
        return beside == {""}
    unnamed = (scan.name for scan, study in zip(scans, of_scans, strict=True) if not study)
    return any(number.lstrip("0") in table.rows for name in unnamed for number in re.findall(r"(?<![tT\d])\d+", name))


def _lies_beside(scan: ScanFile, table: CohortTable) -> bool:
    return scan.path.is_relative_to(table.path.parent)
