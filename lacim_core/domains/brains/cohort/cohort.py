"""The scans of a download, each joined to what its tables say of that subject at that visit."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import median

from lacim_core.domains.brains.cohort import columns, discovery, identifiers, matching
from lacim_core.domains.brains.cohort.columns import Value
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.cohort.sheets import MAX_GAP_DAYS, Sheet
from lacim_core.errors import InputError, unknown
from lacim_core.readers.tables import check_encoding, key
from lacim_core.readers.text import readable

_MOST_COMPARED = 200
_LASTING = ("sex", "education", "apoe4", "site")


@dataclass(frozen=True)
class Cell:
    """A scan's value of one column, and where it stands."""

    value: Value = None
    sheet: Sheet | None = None
    row: int = 0
    gap: float = math.inf  # in days

    @property
    def place(self) -> str:
        return f"{self.sheet.name}, line {self.sheet.table.lines[self.row]}" if self.sheet else ""


@dataclass(frozen=True)
class Cohort:
    layout: str
    scans: list[ScanFile]  # one for each visit, and each with its subject
    sheets: list[Sheet]  # the one that knows most comes first
    skipped: dict[str, str]  # why, by file
    ignored: dict[str, str] = field(default_factory=dict)  # why, by table

    @classmethod
    def open(
        cls, path: Path, mapping: str = "", *, scans: str = "", manifest: str = "", encoding: str = ""
    ) -> "Cohort":
        """The arguments are the options of the mri dataset, and `mapping` is its `columns`."""
        check_encoding(encoding)
        download, remapped = discovery.everything_in(path), columns.parse_mapping(mapping)
        sheets, ignored = _sheets(download.tables, remapped, encoding)
        # LONI's collection table gives only the group at entry, so any other table is asked first.
        sheets.sort(
            key=lambda sheet: (sheet.from_loni, "visit" not in sheet.roles, len(sheet.path.parts), -len(sheet.roles))
        )
        _check_one_study(sheets, download.scans)
        edited = Sheet(Path(manifest), {}, encoding) if manifest else None
        if edited and "path" not in edited.roles:
            raise InputError(f"{manifest} has no column named path")
        if not (sheets := [*filter(None, [edited]), *sheets]):
            raise InputError(
                f"{path} holds no table that names its subjects: add one such as ADNIMERGE.csv or participants.tsv, "
                "or map its column with columns=subject=HEADING"
            )
        for role, heading in remapped.items():
            if heading and not any(key(sheet.roles.get(role, "")) == key(heading) for sheet in sheets):
                raise unknown("heading in option columns", heading, _headings(sheets)[:40])
        skipped = download.skipped | ignored
        kept = matching.one_for_each_visit(download.scans, matching.Roster(sheets), skipped, scans, edited)
        return cls(download.layout, kept, sheets, skipped, ignored)

    @cached_property
    def roster(self) -> matching.Roster:
        return matching.Roster(self.sheets)

    @cached_property
    def roles(self) -> dict[str, str]:
        """The heading that each role is read from."""
        return {role: heading for sheet in reversed(self.sheets) for role, heading in sheet.roles.items()}

    @cached_property
    def headings(self) -> list[str]:
        return _headings(self.sheets)

    def usable(self) -> list[str]:
        """What a label or an environment may come from: the roles that were found, then every other column."""
        roles = [role for role in ("diagnosis", *columns.ATTRIBUTES, "site") if self.has(role)]
        taken = {key(heading) for role in columns.IDENTIFYING for heading in columns.ROLES[role]}
        taken |= {key(heading) for sheet in self.sheets for heading in sheet.roles.values()}
        return roles + [heading for heading in self.headings if key(heading) not in taken | columns.OF_A_DESCRIPTION]

    def has(self, role: str) -> bool:
        if role == "site" and self.layout == "LONI":
            return True
        return role in self.roles or (role == "diagnosis" and "entry_diagnosis" in self.roles)

    def resolve(self, name: str, option: str) -> str:
        """A role or heading as `usable` spells it. Identifiers are refused, since a saved model keeps the values."""
        by_key = {
            key(h): r for sheet in self.sheets[::-1] for r, h in sheet.roles.items() if r not in columns.IDENTIFYING
        }
        by_key |= {key(choice): choice for choice in self.usable()}
        if key(name) not in by_key:
            raise InputError(f"option {option}: {unknown('column', name, self.usable()[:40])}")
        return by_key[key(name)]

    def values(self, name: str, at_visit: bool = False) -> list[Value]:
        """One for each scan. With `at_visit`, as for a label, a value from a distant visit does not count."""
        return [self.cell(scan, name, at_visit).value for scan in self.scans]

    def cell(self, scan: ScanFile, name: str, at_visit: bool = False) -> Cell:
        for sheet in self.roster.sheets_of[scan.subject]:
            if cell := _cell_of(sheet, scan, name, at_visit):
                return cell
        if name == "diagnosis":
            return self._entry_diagnosis(scan)
        if name == "site" and (match := re.search(r"(\d{3})_S_\d{4}", scan.name)):
            return Cell(str(int(match[1])))
        return Cell()

    def nearest(self, scan: ScanFile) -> Cell:
        """The row of its visit, whatever that row holds."""
        sheet = self.roster.sheets_of[scan.subject][0]
        gap, row = sheet.ranked(scan)[0]
        return Cell(None, sheet, row, gap)

    def disputed(self, name: str) -> list[tuple[Cell, Cell]]:
        """Where two tables give one visit different values. The first is the one that is used."""
        own = (
            [c for s in self.roster.sheets_of[scan.subject] if (c := _cell_of(s, scan, name, True))]
            for scan in self.scans
        )
        return [(cells[0], other) for cells in own for other in cells[1:2] if other.value != cells[0].value]

    def _entry_diagnosis(self, scan: ScanFile) -> Cell:
        """The group at entry is repeated on every row, and is true only of the first visit."""
        for sheet in self.roster.sheets_of[scan.subject]:
            if (column := sheet.column("entry_diagnosis")) is None or not (rows := sheet.ranked(scan)):
                continue
            gap, row = rows[0]
            later = bool(re.fullmatch(r"[my][1-9]\d*", sheet.visits[row] or scan.visit))
            if gap <= MAX_GAP_DAYS and not later and column[row] is not None:
                return Cell(column[row], sheet, row, gap)
        return Cell()


def _cell_of(sheet: Sheet, scan: ScanFile, name: str, at_visit: bool) -> Cell | None:
    if (column := sheet.column(name)) is None:
        return None
    if not (rows := [(gap, row) for gap, row in sheet.ranked(scan) if column[row] is not None]):
        return None
    gap, row = rows[0]
    if name in columns.BIOMARKERS and not sheet.is_description:
        return Cell(median(float(column[row] or 0) for _, row in rows), sheet, row, gap)
    if at_visit and name not in _LASTING and gap > MAX_GAP_DAYS:
        return None
    if at_visit and any(other == gap and column[rival] != column[row] for other, rival in rows):
        return Cell(None, sheet, row, gap)  # Two rows fit it equally well, and they disagree.
    years = sheet.column("years") if name == "age" else None  # AGE is at baseline
    return Cell(float(column[row] or 0) + float(years[row] or 0) if years else column[row], sheet, row, gap)


def _sheets(tables: list[Path], mapping: dict[str, str], encoding: str) -> tuple[list[Sheet], dict[str, str]]:
    """With why each other table is ignored. A table at the top that cannot be read is refused, since it may be the
    one that matters."""
    sheets, ignored, top = [], {}, min((len(table.parts) for table in tables), default=0)
    for table in tables:
        if identifiers.BIDS.match(table.name) and not table.stem.endswith("_sessions"):
            continue  # It describes one of a subject's files, and not the subject.
        try:
            if (sheet := Sheet(table, mapping, encoding)).rows:
                sheets.append(sheet)
            else:
                ignored[sheet.name] = "no column of it names subjects or files"
        except InputError as error:
            if (len(table.parts) == top or table.stem.endswith("_sessions")) and not str(error).endswith("is empty"):
                raise
            ignored[readable(table.name)] = str(error).replace(str(table), "it")
    return sheets, ignored


def _check_one_study(sheets: list[Sheet], scans: list[ScanFile]) -> None:
    """Two folders that each have their own scans and table may well give one id to two people."""
    own = [sheet for sheet in sheets if not identifiers.BIDS.match(sheet.name)][:_MOST_COMPARED]
    homes = {folder for scan in scans for folder in scan.path.parents} if len(own) > 1 else set()
    for first, second in combinations([sheet for sheet in own if sheet.path.parent in homes], 2):
        nested = first.path.is_relative_to(second.path.parent) or second.path.is_relative_to(first.path.parent)
        spelt = (first.named[first.rows[subject][0]] for subject in first.rows.keys() & second.rows.keys())
        local = any(not (identifiers.ADNI.search(name) or identifiers.OASIS.search(name)) for name in spelt)
        if local and not nested and first.table.rows != second.table.rows:
            raise InputError(
                f"{first.path} and {second.path} use the same ids, and each has scans of its own: give one folder at a "
                "time, or one table whose ids differ"
            )


def _headings(sheets: list[Sheet]) -> list[str]:
    return list(dict.fromkeys(heading for sheet in sheets for heading in sheet.table.headings))
