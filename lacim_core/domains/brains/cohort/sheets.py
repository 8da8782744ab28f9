"""One cohort table, indexed by subject, and the row of it that belongs to a scan."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from lacim_core.domains.brains.cohort import columns, identifiers
from lacim_core.domains.brains.cohort.columns import Value
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.errors import InputError
from lacim_core.readers import cells
from lacim_core.readers.locator import parts_of
from lacim_core.readers.manifests import ORIGIN
from lacim_core.readers.tables import key, read_table
from lacim_core.readers.text import readable

MAX_GAP_DAYS = 200  # between a scan and the visit that gives its label


def file_key(name: str) -> str:
    """A file's name without its folders and endings, in lower case."""
    return identifiers.stem(name).casefold()


def path_parts(name: str) -> tuple[str, ...]:
    return (*(part for part in parts_of(name)[:-1] if part != ".."), file_key(name))


class Sheet:
    """A column is parsed only when it is asked for, so a stray cell in an unused one does no harm."""

    def __init__(self, path: Path, mapping: Mapping[str, str], encoding: str = "") -> None:
        self.path, self.name = path, readable(path.name)
        expected = [*(name for names in columns.ROLES.values() for name in names), *mapping.values()]
        self.table = read_table(path, expected, encoding)
        self.roles = columns.recognise(self.table, mapping)
        self.is_description = bool(self.table.find(ORIGIN))  # as `lacim inspect` writes one
        self._parsed: dict[str, list[Value]] = {}
        self.paths = self._text("path")
        named = self._text("subject") if "subject" in self.roles else _subjects_of(self.paths)
        if "subject" not in self.roles and (owner := identifiers.BIDS.match(path.name)):  # sub-X_sessions.tsv
            named = [owner[0]] * len(named)
        self.named, self.subjects = named, [identifiers.subject_key(name) for name in named]
        self.rows: dict[str, list[int]] = defaultdict(list)
        for row, subject in enumerate(self.subjects):
            if subject:
                self.rows[subject].append(row)
                first = named[self.rows[subject][0]]
                if first != named[row] and not _same_person(first, named[row]):
                    where = f"{path}, line {self.table.lines[row]}"
                    raise InputError(f"{where}: its id differs from an earlier one only in punctuation: rename one")
        self.images = [re.sub(r"\.0$|\D", "", cell) for cell in self._text("image")]
        # OASIS-1 has no column of visits, and ends each id with one.
        visits = (
            self._text("visit") if "visit" in self.roles else [n * bool(identifiers.OASIS.search(n)) for n in named]
        )
        self.written_visits = self._text("visit")
        self.visits = [identifiers.visit_key(cell) for cell in visits]
        self.from_loni = key(self.roles.get("date", "")) == "acqdate"
        self.days = cells.dates(self.table, self.roles.get("date") if self.rows else None, self.from_loni or None)

    def column(self, name: str) -> list[Value] | None:
        """By role or by heading. None if the table has no such column."""
        if name not in self._parsed:
            if (heading := self.roles.get(name) if name in columns.ROLES else self.table.find(name)) is None:
                return None
            role = next((role for role, own in self.roles.items() if own == heading and role != "visit"), "")
            self._parsed[name] = columns.values(self.table, heading, name if name in columns.ROLES else role)
        return self._parsed[name]

    def ranked(self, scan: ScanFile) -> list[tuple[float, int]]:
        """The subject's rows, nearest first, each with its distance in days. That is infinite for another visit,
        and -1 for the row that lists the scan's file."""

        def gap(row: int) -> float:
            if scan.listed and scan.listed[0] == self.path and self.paths[row]:
                return -1 if scan.listed[1] == row else math.inf
            if scan.image_id and self.images[row] == scan.image_id:
                return 0
            if scan.day and (day := self.days[row]):
                return abs((day - scan.day).days)
            if scan.visit and self.visits[row]:
                return 0 if scan.visit == self.visits[row] else math.inf
            # Nothing says when: a subject's only row is theirs, and of several the baseline is the likeliest.
            return 1 if len(rows) == 1 or self.visits[row] == "m0" or not any(self.visits) else math.inf

        rows = self.rows.get(scan.subject, [])
        return sorted((gap(row), row) for row in rows)

    def lists(self, row: int, scan: ScanFile) -> bool:
        """Whether the row's path names this scan, whatever folders or drive come before it."""
        pairs = zip(reversed(path_parts(self.paths[row])), reversed(path_parts(scan.name)), strict=False)
        return bool(self.paths[row]) and all(ours == theirs for ours, theirs in pairs)

    def _text(self, role: str) -> list[str]:
        return self.table.column(self.roles.get(role))


def _subjects_of(paths: list[str]) -> list[str]:
    """For a table with no column of subjects: the one that a path names, or else each file is a subject of its own."""
    names = Counter(map(file_key, paths))
    return [
        max(identifiers.named_in(path), default="") or (file_key(path) if names[file_key(path)] == 1 else path)
        for path in paths
    ]


def _same_person(first: str, second: str) -> bool:
    if identifiers.named_in(first) or identifiers.named_in(second):
        return True
    return identifiers.alike(*(re.sub(r"\.0+$", "", name) for name in (first, second)))
