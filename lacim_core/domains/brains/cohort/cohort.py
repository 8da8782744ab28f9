"""The scans of a download, each joined to what its tables say of that subject at that visit."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import median

from lacim_core.domains.brains.cohort import (
    acquisition,
    columns,
    discovery,
    identifiers,
    matching,
    studies,
    timing,
    visits,
)
from lacim_core.domains.brains.cohort.columns import Value
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.cohort.tables import UNTOLD, CohortTable
from lacim_core.domains.brains.cohort.visits import MAX_GAP_DAYS, When
from lacim_core.errors import InputError, unknown
from lacim_core.readers.manifests import parse_mapping
from lacim_core.readers.tables import key
from lacim_core.readers.text import check_encoding, readable

_MOST_COMPARED = 200
_LASTING = ("sex", "education", "apoe4", "site")


@dataclass(frozen=True)
class Cell:
    """A scan's value of one column, and where it stands."""

    value: Value = None
    table: CohortTable | None = None
    row: int = 0
    gap: float = math.inf  # in days
    why: str = ""  # it has no value

    @property
    def place(self) -> str:
        return f"{self.table.name}, line {self.table.content.lines[self.row]}" if self.table else ""


@dataclass(frozen=True)
class Cohort:
    layout: str
    scans: list[ScanFile]  # one for each visit, and each with its subject
    tables: list[CohortTable]  # the one that knows most comes first
    skipped: dict[str, str]  # why, by file
    ignored: dict[str, str] = field(default_factory=dict)  # why, by table
    absent: int = 0  # skipped files that have only a stand-in on this machine

    @classmethod
    def open(
        cls,
        path: Path,
        mapping: str = "",
        *,
        scans: str = "",
        manifest: str = "",
        encoding: str = "",
        needed: Sequence[str] = (),
    ) -> "Cohort":
        """The arguments are the options of the mri dataset, and `mapping` is its `columns`.

        `needed` are the headings that its other options name.
        """
        check_encoding(encoding)
        download, remapped = discovery.everything_in(path), parse_mapping(mapping, tuple(columns.ROLES))
        tables, ignored = _read(download.tables, remapped, encoding, needed)
        # LONI's collection table gives only the group at entry, so any other table is asked first.
        tables.sort(
            key=lambda table: (table.from_loni, "visit" not in table.roles, len(table.path.parts), -len(table.roles))
        )
        edited = CohortTable(Path(manifest), {}, encoding) if manifest else None
        found = studies.keep_apart(download.scans, [*filter(None, [edited]), *tables], download.root)
        _check_one_study(tables, found)
        _read_groups_by_visit(tables, remapped)
        _read_ratings(tables, remapped)
        if edited and "path" not in edited.roles:
            raise InputError(f"{manifest} has no column named path")
        if not (tables := [*filter(None, [edited]), *tables]):
            raise InputError(
                f"{path} holds no table that names its subjects: add one such as ADNIMERGE.csv or participants.tsv, "
                "or map its column with columns=subject=HEADING"
            )
        for role, heading in remapped.items():
            if heading and not any(key(table.roles.get(role, "")) == key(heading) for table in tables):
                raise unknown("heading in option columns", heading, _headings(tables)[:40])
        skipped = download.skipped | ignored
        kept = matching.one_for_each_visit(found, matching.Roster(tables), skipped, scans, edited)
        return cls(download.layout, kept, tables, skipped, ignored, download.absent)

    @cached_property
    def roster(self) -> matching.Roster:
        return matching.Roster(self.tables)

    @cached_property
    def times(self) -> dict[str, When]:
        """By the scan's name."""
        return timing.of_scans(self.scans, self.roster)

    @cached_property
    def scanners(self) -> list[dict[str, str]]:
        """What is recorded of each scan's site, maker, model and field strength. Its own file is asked first."""
        wanted = [acquisition.PROTOCOL, *(name for names in acquisition.HEADINGS.values() for name in names)]
        known = set(map(key, self.headings))
        present, found = [name for name in dict.fromkeys(wanted) if key(name) in known], []
        for scan in self.scans:
            tabled = {}
            for name in present:
                with suppress(InputError):
                    tabled[name] = self.cell(scan, name, at_visit=True).value
            protocol = dict(re.findall(r"\s*([^=;]+)=([^;]*)", str(tabled.get(acquisition.PROTOCOL))))
            facts = acquisition.facts(scan.header or acquisition.sidecar(scan.path), tabled, protocol)
            found.append(facts | ({"site": str(site)} if (site := self.cell(scan, "site").value) else {}))
        return found

    @cached_property
    def roles(self) -> dict[str, str]:
        """The heading that each role is read from."""
        return {role: heading for table in reversed(self.tables) for role, heading in table.roles.items()}

    @cached_property
    def headings(self) -> list[str]:
        return _headings(self.tables)

    def usable(self) -> list[str]:
        """What a label or an environment may come from: the roles that were found, then every other column."""
        roles = [role for role in ("diagnosis", *columns.ATTRIBUTES, "site") if self.has(role)]
        taken = {key(heading) for role in columns.IDENTIFYING for heading in columns.ROLES[role]}
        taken |= {key(heading) for table in self.tables for heading in table.roles.values()}
        return roles + [heading for heading in self.headings if key(heading) not in taken | columns.OF_A_DESCRIPTION]

    def has(self, role: str) -> bool:
        if role == "site" and self.layout == "LONI":
            return True
        if role == "age" and "birth" in self.roles and any(when.day for when in self.times.values()):
            return True
        return role in self.roles or f"entry_{role}" in self.roles

    def resolve(self, name: str, option: str) -> str:
        """A role or heading as `usable` spells it. Identifiers are refused, since a saved model keeps the values."""
        by_key = {
            key(h): r for table in self.tables[::-1] for r, h in table.roles.items() if r not in columns.IDENTIFYING
        }
        by_key |= {key(choice): choice for choice in self.usable()}
        if key(name) not in by_key:
            raise InputError(f"option {option}: {unknown('column', name, self.usable()[:40])}")
        return by_key[key(name)]

    def values(self, name: str, at_visit: bool = False) -> list[Value]:
        """One for each scan. With `at_visit`, as for a label, a value from a distant visit does not count."""
        return [self.cell(scan, name, at_visit).value for scan in self.scans]

    def cell(self, scan: ScanFile, name: str, at_visit: bool = False) -> Cell:
        cells = (self._cell_of(table, scan, name, at_visit) for table in self.roster.tables_of[scan.subject])
        found = Cell(why=f"no table has its subject's {name}")
        for cell in filter(None, cells):
            if cell.table:
                return cell
            found = cell
        if name == "diagnosis":
            at_entry = self._entry_diagnosis(scan)
            return at_entry if at_entry and (at_entry.table or not self._has_by_visit(scan)) else found
        if name == "age":
            return self._worked_out_age(scan) or found
        if name == "site" and (match := re.search(r"(\d{3})_S_\d{4}", scan.name)):
            return Cell(str(int(match[1])))
        return found

    def nearest(self, scan: ScanFile) -> Cell:
        """The row of its visit, whatever that row holds."""
        table = self.roster.tables_of[scan.subject][0]
        (gap, row), *others = table.ranked(scan, self.times[scan.name])
        return Cell(None, table, row, math.inf if gap == UNTOLD and others else gap)

    def disputed(self, name: str) -> list[tuple[Cell, Cell]]:
        """Where two tables give one visit different values. The first is the one that is used."""
        own = (
            [c for t in self.roster.tables_of[scan.subject] if (c := self._cell_of(t, scan, name, True)) and c.table]
            for scan in self.scans
        )
        return [(cells[0], other) for cells in own for other in cells[1:2] if other.value != cells[0].value]

    def _cell_of(self, table: CohortTable, scan: ScanFile, name: str, at_visit: bool) -> Cell | None:
        """None if the table has no value for the subject. A cell with no table leaves the question to the next."""
        if (column := table.column(name)) is None:
            return None
        ranked = table.ranked(scan, self.times[scan.name])
        if not (rows := [(gap, row) for gap, row in ranked if column[row] is not None]):
            return None
        gap, row = rows[0]
        if name in columns.BIOMARKERS and not table.is_description:
            return Cell(median(float(column[row] or 0) for _, row in rows), table, row, gap)
        years = table.column("years") if name == "age" else None  # AGE is at baseline

        def value(row: int) -> Value:
            return float(column[row] or 0) + float(years[row] or 0) if years else column[row]

        if not at_visit:
            return Cell(value(row), table, row, gap)
        if name not in _LASTING and gap > MAX_GAP_DAYS:
            return Cell(why=f"no row with a {name} is known to be of its visit, or within {MAX_GAP_DAYS} days of it")
        disagree = any(other == gap and value(rival) != value(row) for other, rival in rows)
        if name not in _LASTING and gap == UNTOLD and (disagree or not self._fits_any(table, scan, rows)):
            return Cell(why=f"nothing says which of its subject's visits it is from, and they may differ in {name}")
        if name == "diagnosis" and not disagree and self._is_from_the_future(scan, table, row):
            return Cell(why="its own visit has no diagnosis, and the next one's may have begun since")
        if disagree:
            return Cell(None, table, row, gap, f"two rows fit it equally well, and they differ in {name}")
        return Cell(value(row), table, row, gap)

    def _has_by_visit(self, scan: ScanFile) -> bool:
        return any("diagnosis" in table.roles for table in self.roster.tables_of[scan.subject])

    def _is_from_the_future(self, scan: ScanFile, table: CohortTable, row: int) -> bool:
        """Whether a row is of a later visit than the scan's own, and has a diagnosis that is not known to be older."""
        when, value = self.times[scan.name], (table.column("diagnosis") or [])[row]
        later = table.days_after(row, when) or 0
        if later <= visits.ONE_VISIT_DAYS or table.codes[row] & when.codes:
            return False
        before, has_own_visit = [], False
        for own in self.roster.tables_of[scan.subject]:
            by_visit, at_entry = own.column("diagnosis"), own.column("entry_diagnosis")
            for other in own.rows[scan.subject]:
                days = own.days_after(other, when)
                has_own_visit |= days is not None and abs(days) < later - visits.ONE_VISIT_DAYS
                if days is not None and days < later and by_visit and by_visit[other]:
                    before.append((float(days), by_visit[other]))
                elif at_entry and at_entry[other]:
                    before.append((-math.inf, at_entry[other]))
        last = max(before, key=lambda pair: pair[0])[1] if before else columns.DIAGNOSES[0]
        return has_own_visit and last != value

    def _fits_any(self, table: CohortTable, scan: ScanFile, rows: list[tuple[float, int]]) -> bool:
        """Whether these rows are all the visits that a scan of unknown time could be from."""
        own, known = {table.visits[row] for _, row in rows}, self.roster.visits_of(scan.subject)
        if self.times[scan.name].codes and all(map(visits.is_later, own)):
            return False
        return len(rows) == len(table.rows[scan.subject]) and (len(known) < 2 or known <= own)

    def _entry_diagnosis(self, scan: ScanFile) -> Cell | None:
        """The group at entry is repeated on every row, and is true only of the first visit."""
        when, found = self.times[scan.name], None
        for table in self.roster.tables_of[scan.subject]:
            if table.changes("entry_diagnosis", scan.subject):
                return self._cell_of(table, scan, "entry_diagnosis", at_visit=True)
            if cell := self._cell_of(table, scan, "entry_diagnosis", at_visit=False):
                # LONI's collections hold every later visit too, under codes of many kinds.
                unknown_code = table.from_loni and when.codes and not when.codes & {visits.BASELINE, "1"}
                if when.at_entry and cell.gap <= MAX_GAP_DAYS and not unknown_code:
                    return cell
                heading = table.roles["entry_diagnosis"]
                # ADNI's own columns say that they are of the first visit, and some of its people have converted since.
                may_last = key(heading).endswith("group") and not identifiers.ADNI.search(table.named[cell.row])
                advice = f" (if nobody's group has changed since, set columns=diagnosis={heading})" if may_last else ""
                found = Cell(why=f"{heading} is the group at entry, and the scan is not known to be from then{advice}")
        return found

    def _worked_out_age(self, scan: ScanFile) -> Cell | None:
        """From the date of birth, or from the age at entry and the days since."""
        when = self.times[scan.name]
        if when.day and isinstance((born := self.cell(scan, "birth")).value, float):
            year = when.day.year + (when.day.timetuple().tm_yday - 0.5) / 365.25
            return replace(born, value=round(year - born.value, 1))
        since = visits.days_from_entry(scan.visit)
        if (since is not None or when.at_entry) and isinstance((first := self.cell(scan, "entry_age")).value, float):
            return replace(first, value=round(first.value + (since or 0) / 365.25, 1))
        return None


def _read_groups_by_visit(tables: list[CohortTable], mapping: dict[str, str]) -> None:
    """A group that differs between any subject's visits is the diagnosis at each visit, and not the one at entry."""
    own = [t for t in tables if key(t.roles.get("entry_diagnosis", "")).endswith("group") and not t.from_loni]
    own = [t for t in own if "diagnosis" not in t.roles and (any(t.visits) or any(t.days) or any(t.paths))]
    if "diagnosis" not in mapping and any(t.changes("entry_diagnosis", subject) for t in own for subject in t.rows):
        for table in own:
            table.roles["diagnosis"] = table.roles["entry_diagnosis"]


def _read_ratings(tables: list[CohortTable], mapping: dict[str, str]) -> None:
    """A global CDR stands in for the diagnosis in a table whose subjects have none in any table."""
    diagnosed = {s for table in tables if {"diagnosis", "entry_diagnosis"} & table.roles.keys() for s in table.rows}
    for table in tables if "diagnosis" not in mapping else ():
        if (heading := table.content.find(*columns.LAST_RESORTS)) and diagnosed.isdisjoint(table.rows):
            table.roles["diagnosis"] = heading


def _read(
    paths: list[Path], mapping: dict[str, str], encoding: str, needed: Sequence[str]
) -> tuple[list[CohortTable], dict[str, str]]:
    """With why each other table is ignored. A table at the top that cannot be read is refused, since it may be the
    one that matters."""
    tables, ignored, top = [], {}, min((len(path.parts) for path in paths), default=0)
    for path in paths:
        if identifiers.BIDS.match(path.name) and not path.stem.endswith("_sessions"):
            continue  # It describes one of a subject's files, and not the subject.
        try:
            if (table := CohortTable(path, mapping, encoding, needed)).rows:
                tables.append(table)
            else:
                ignored[table.name] = "no column of it names subjects or files"
        except InputError as error:
            if (len(path.parts) == top or path.stem.endswith("_sessions")) and not str(error).endswith("is empty"):
                raise
            ignored[readable(path.name)] = str(error).replace(str(path), "it")
    return tables, ignored


def _check_one_study(tables: list[CohortTable], scans: list[ScanFile]) -> None:
    """Two folders that each have their own scans and table may well give one id to two people."""
    own = [table for table in tables if not identifiers.BIDS.match(table.name)][:_MOST_COMPARED]
    homes = {folder for scan in scans for folder in scan.path.parents} if len(own) > 1 else set()
    for first, second in combinations([table for table in own if table.path.parent in homes], 2):
        nested = first.path.is_relative_to(second.path.parent) or second.path.is_relative_to(first.path.parent)
        spelt = (first.named[first.rows[subject][0]] for subject in first.rows.keys() & second.rows.keys())
        local = any(not (identifiers.ADNI.search(name) or identifiers.OASIS.search(name)) for name in spelt)
        if local and not nested and first.content.rows != second.content.rows:
            raise InputError(
                f"{first.path} and {second.path} use the same ids, and each has scans of its own: give one folder at a "
                "time, or one table whose ids differ"
            )


def _headings(tables: list[CohortTable]) -> list[str]:
    return list(dict.fromkeys(heading for table in tables for heading in table.content.headings))
