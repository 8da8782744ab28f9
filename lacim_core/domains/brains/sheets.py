"""One cohort table, indexed by subject, and the row of it that belongs to a scan."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from lacim_core.domains.brains import columns, identifiers
from lacim_core.domains.brains.columns import Value
from lacim_core.domains.brains.discovery import ScanFile
from lacim_core.readers import cells
from lacim_core.readers.tables import key, read_table

MAX_GAP_DAYS = 200  # between a scan and the visit that gives its label


def file_key(name: str) -> str:
    """A file's name without its folders and endings, in lower case."""
    base = name.replace("\\", "/").rstrip("/").rpartition("/")[2].casefold().removesuffix(".gz")
    return base.rpartition(".")[0] if base.endswith((".nii", ".hdr", ".img", ".mgz", ".mgh", ".zip")) else base


class Sheet:
    """A column is parsed only when it is asked for, so a stray cell in an unused one does no harm."""

    def __init__(self, path: Path, mapping: Mapping[str, str]) -> None:
        self.path = path
        self.table = read_table(
            path, [*(name for names in columns.ROLES.values() for name in names), *mapping.values()]
        )
        self.roles = columns.recognise(self.table, mapping)
        self._parsed: dict[str, list[Value]] = {}
        self.paths = self._text("path")
        named = self._text("subject") if "subject" in self.roles else [file_key(name) for name in self.paths]
        if "subject" not in self.roles and (owner := identifiers.BIDS.match(path.name)):  # sub-X_sessions.tsv
            named = [owner[0]] * len(named)
        self.subjects = [identifiers.subject_key(name) for name in named]
        self.rows: dict[str, list[int]] = defaultdict(list)
        for row, subject in enumerate(self.subjects):
            if subject:
                self.rows[subject].append(row)
        self.images = [re.sub(r"\.0$|\D", "", cell) for cell in self._text("image")]
        # OASIS-1 has no column of visits, and ends each id with one.
        visits = (
            self._text("visit") if "visit" in self.roles else [n * bool(identifiers.OASIS.search(n)) for n in named]
        )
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
        """The subject's rows, nearest first, each with its distance in days. That is infinite for another visit."""

        def gap(row: int) -> float:
            if (scan.image_id and self.images[row] == scan.image_id) or self.lists(row, scan):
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
        if not self.paths[row] or file_key(self.paths[row]) != file_key(scan.name):
            return False
        folders = (
            name.replace("\\", "/").rstrip("/").casefold().split("/")[-2::-1] for name in (self.paths[row], scan.name)
        )
        return all(ours == theirs or ours == "." for ours, theirs in zip(*folders, strict=False))

    def _text(self, role: str) -> list[str]:
        return self.table.column(self.roles.get(role))
