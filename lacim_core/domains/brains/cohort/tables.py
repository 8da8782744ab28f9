"""One cohort table, indexed by subject, and the row of it that belongs to a scan."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from lacim_core.domains.brains.cohort import columns, identifiers, visits
from lacim_core.domains.brains.cohort.columns import Value
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.cohort.visits import BASELINE, When
from lacim_core.errors import InputError
from lacim_core.readers.locator import parts_of
from lacim_core.readers.manifests import ORIGIN
from lacim_core.readers.tables import key, read_table
from lacim_core.readers.text import readable

LISTED, UNTOLD = -1, 0.5  # in place of days: see `ranked`


def file_key(name: str) -> str:
    """A file's name without its folders and endings, in lower case."""
    return identifiers.stem(name).casefold()


def path_parts(name: str) -> tuple[str, ...]:
    return (*(part for part in parts_of(name)[:-1] if part != ".."), file_key(name))


class CohortTable:
    """A column is parsed only when it is asked for, so a stray cell in an unused one does no harm."""

    def __init__(self, path: Path, mapping: Mapping[str, str], encoding: str = "", needed: Sequence[str] = ()) -> None:
        """Of a very large table, only the known columns are read, and those that are `needed`."""
        self.path, self.name = path, readable(path.name)
        expected = [*(name for names in columns.ROLES.values() for name in names), *mapping.values()]
        self.content = read_table(path, expected, encoding, enough=[*expected, *columns.ALSO_READ, *needed])
        self.roles = columns.recognise(self.content, mapping)
        self.is_description = bool(self.content.find(ORIGIN))  # as `lacim inspect` writes one
        self._parsed: dict[str, list[Value]] = {}
        self.paths = self._text("path")
        named = self._text("subject") if "subject" in self.roles else _subjects_of(self.paths)
        if "subject" not in self.roles and (owner := identifiers.BIDS.match(path.name)):  # sub-X_sessions.tsv
            named = [owner[0]] * len(named)
        self.named = named
        self.rename([identifiers.subject_key(name) for name in named])
        for row, (subject, name) in enumerate(zip(self.subjects, named, strict=True)):
            if subject and not _same_person(named[self.rows[subject][0]], name):
                where = f"{path}, line {self.content.lines[row]}"
                raise InputError(f"{where}: its id differs from an earlier one only in punctuation: rename one")
        self.images = [re.sub(r"\.0$|\D", "", cell) for cell in self._text("image")]
        self.written_visits = self._text("visit")
        self.from_loni = key(self.roles.get("date", "")) == "acqdate"
        self.days = columns.days(self.content, self.roles.get("date") if self.rows else None, self.from_loni or None)
        self.visits, self.codes = self._visits()

    def rename(self, subjects: list[str]) -> None:
        """Give each row the key of its subject."""
        self.subjects = subjects
        self.rows: dict[str, list[int]] = defaultdict(list)
        for row, subject in enumerate(subjects):
            if subject:
                self.rows[subject].append(row)

    def _visits(self) -> tuple[list[str], list[frozenset[str]]]:
        """Each row's visit, and every code that it goes by: ADNI's VISCODE is a phase's own name for VISCODE2."""
        written, of_phase = self.written_visits, self.content.column(self.content.find("VISCODE"))
        if "visit" not in self.roles:  # OASIS-1 ends each id with its visit.
            written = [name if identifiers.OASIS.search(name) else "" for name in self.named]
        elif key(self.roles["visit"]) == "daystovisit":
            written = [cell and f"d{cell}" for cell in written]
        keys, codes, has_rid = [], [], bool(self.content.find("RID"))
        for name, *cells in zip(self.named, written, of_phase, strict=True):
            adni = has_rid or bool(identifiers.ADNI.search(name))
            cells = [cell for cell in cells if not columns.is_missing(cell)]
            keys.append(visits.visit_key(cells[0], adni) if cells else "")
            codes.append(frozenset(visits.visit_key(cell, way) for cell in cells for way in {False, adni}) - {""})
        return keys, codes

    def column(self, name: str) -> list[Value] | None:
        """By role or by heading. None if the table has no such column."""
        if name not in self._parsed:
            if (heading := self.roles.get(name) if name in columns.ROLES else self.content.find(name)) is None:
                return None
            role = next((role for role, own in self.roles.items() if own == heading and role != "visit"), "")
            self._parsed[name] = columns.values(self.content, heading, name if name in columns.ROLES else role)
        return self._parsed[name]

    def ranked(self, scan: ScanFile, when: When) -> list[tuple[float, int]]:
        """The subject's rows, nearest first, each with its distance in days, which is infinite for another visit.

        It is LISTED for the row that names the scan's file, and UNTOLD for each of the rows that it might belong to.
        """

        def gap(row: int) -> float | None:
            if scan.listed and scan.listed[0] == self.path and self.paths[row]:
                return LISTED if scan.listed[1] == row else math.inf
            if scan.image_id and self.images[row] == scan.image_id:
                return 0
            by_code = min((visits.days_between(a, b) for a in when.codes for b in self.codes[row]), default=None)
            if when.day and (day := self.days[row]) and (scan.day or by_code != 0):
                return abs((day - when.day).days)
            return by_code

        rows = self.rows.get(scan.subject, [])
        gaps, otherwise = list(map(gap, rows)), math.inf
        if not any(self.codes[row] or self.days[row] for row in rows):
            otherwise = 1  # With no time at all, a row speaks of the subject and not of a visit.
        elif when.may_be_first and all(own is None for own in gaps):
            otherwise = UNTOLD
        found = [(otherwise if own is None else own, row) for own, row in zip(gaps, rows, strict=True)]
        return sorted(found, key=lambda pair: (pair[0], self.visits[pair[1]] != BASELINE))

    def days_after(self, row: int, when: When) -> int | None:
        """How long after a scan a row's visit was, if that is known."""
        if when.day and (day := self.days[row]):
            return (day - when.day).days
        own, scans = (set(map(visits.days_from_entry, codes)) - {None} for codes in (self.codes[row], when.codes))
        return (own.pop() or 0) - (scans.pop() or 0) if own and scans else None

    def changes(self, name: str, subject: str) -> bool:
        """Whether a column has different values at a subject's visits."""
        rows, column = self.rows[subject], self.column(name) or []
        times = {(self.visits[row], self.days[row], self.paths[row]) for row in rows}
        return len(times) > 1 and len({column[row] for row in rows if column} - {None}) > 1

    def _text(self, role: str) -> list[str]:
        return self.content.column(self.roles.get(role))


def _subjects_of(paths: list[str]) -> list[str]:
    """For a table with no column of subjects: the one that a path names, or else each file is a subject of its own."""
    names = Counter(map(file_key, paths))
    return [
        max(identifiers.named_in(path), default="") or (file_key(path) if names[file_key(path)] == 1 else path)
        for path in paths
    ]


def _same_person(first: str, second: str) -> bool:
    if first == second or identifiers.named_in(first) or identifiers.named_in(second):
        return True
    return identifiers.alike(*(re.sub(r"\.0+$", "", name) for name in (first, second)))
