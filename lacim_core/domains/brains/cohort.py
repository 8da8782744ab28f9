"""The scans of a download, each joined to what its tables say of that subject at that visit."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from statistics import median

from lacim_core.domains.brains import columns, discovery, identifiers
from lacim_core.domains.brains.columns import Value
from lacim_core.domains.brains.discovery import ScanFile
from lacim_core.domains.brains.sheets import MAX_GAP_DAYS, Sheet, file_key
from lacim_core.errors import InputError, unknown
from lacim_core.readers.tables import key


@dataclass(frozen=True)
class Cohort:
    layout: str
    scans: list[ScanFile]  # one for each visit, and each with its subject
    sheets: list[Sheet]  # the one that knows most comes first
    skipped: dict[str, str]  # why, by file

    @classmethod
    def open(cls, path: Path, mapping: str = "") -> "Cohort":
        download, remapped = discovery.discover(path), columns.parse_mapping(mapping)
        sheets, skipped = [], dict(download.skipped)
        for table in download.tables:
            if (sheet := Sheet(table, remapped)).rows:
                sheets.append(sheet)
            else:
                skipped[table.name] = "no column of it names subjects or files"
        if not sheets:
            raise InputError(
                f"{path} holds no table that names its subjects: add one such as ADNIMERGE.csv or participants.tsv, "
                "or map its column with columns=subject=HEADING"
            )
        for role, heading in remapped.items():
            if heading and not any(key(sheet.roles.get(role, "")) == key(heading) for sheet in sheets):
                raise unknown("heading in option columns", heading, _headings(sheets)[:40])
        # LONI's collection table gives only the group at entry, so any other table is asked first.
        sheets.sort(key=lambda sheet: (sheet.from_loni, "visit" not in sheet.roles, -len(sheet.roles)))
        return cls(download.layout, _one_for_each_visit(download.scans, sheets, skipped), sheets, skipped)

    @property
    def roles(self) -> dict[str, str]:
        """The heading that each role is read from."""
        return {role: heading for sheet in reversed(self.sheets) for role, heading in sheet.roles.items()}

    @property
    def headings(self) -> list[str]:
        return _headings(self.sheets)

    def usable(self) -> list[str]:
        """What a label or an environment may come from: the roles that were found, then every other column."""
        roles = [role for role in ("diagnosis", *columns.ATTRIBUTES, "site") if self.has(role)]
        taken = {key(heading) for role in columns.IDENTIFYING for heading in columns.ROLES[role]}
        taken |= {key(heading) for sheet in self.sheets for heading in sheet.roles.values()}
        return roles + [heading for heading in self.headings if key(heading) not in taken]

    def has(self, role: str) -> bool:
        if role == "site" and self.layout == "LONI":
            return True
        return role in self.roles or (role == "diagnosis" and "entry_diagnosis" in self.roles)

    def resolve(self, name: str, option: str) -> str:
        """A role or heading as `usable` spells it. Identifiers are refused, since a saved model keeps the values."""
        by_key = {key(heading): role for role, heading in self.roles.items() if role not in columns.IDENTIFYING}
        by_key |= {key(choice): choice for choice in self.usable()}
        if key(name) not in by_key:
            raise InputError(f"option {option}: {unknown('column', name, self.usable()[:40])}")
        return by_key[key(name)]

    def values(self, name: str, at_visit: bool = False) -> list[Value]:
        """One for each scan. With `at_visit`, as for a label, a value from a distant visit does not count."""
        return [self._value(scan, name, at_visit) for scan in self.scans]

    def _value(self, scan: ScanFile, name: str, at_visit: bool) -> Value:
        for sheet in self._sheets_of(scan):
            if (column := sheet.column(name)) is None:
                continue
            rows = [(gap, row) for gap, row in sheet.ranked(scan) if column[row] is not None]
            if rows and name in columns.BIOMARKERS:
                return median(float(column[row] or 0) for _, row in rows)
            if rows and (rows[0][0] <= MAX_GAP_DAYS or not at_visit or name in ("sex", "education", "apoe4", "site")):
                value, years = column[rows[0][1]], sheet.column("years") if name == "age" else None
                return float(value or 0) + float(years[rows[0][1]] or 0) if years else value  # AGE is at baseline
        if name == "diagnosis":
            return self._entry_diagnosis(scan)
        if name == "site" and (match := re.search(r"(\d{3})_S_\d{4}", scan.name)):
            return str(int(match[1]))
        return None

    def _entry_diagnosis(self, scan: ScanFile) -> Value:
        """The group at entry is repeated on every row, and is true only of the first visit."""
        for sheet in self._sheets_of(scan):
            if (column := sheet.column("entry_diagnosis")) is None or not (rows := sheet.ranked(scan)):
                continue
            gap, row = rows[0]
            later = bool(re.fullmatch(r"[my][1-9]\d*", sheet.visits[row] or scan.visit))
            if gap <= MAX_GAP_DAYS and not later and column[row] is not None:
                return column[row]
        return None

    def _sheets_of(self, scan: ScanFile) -> list[Sheet]:
        return [sheet for sheet in self.sheets if scan.subject in sheet.rows]


def _headings(sheets: list[Sheet]) -> list[str]:
    return list(dict.fromkeys(heading for sheet in sheets for heading in sheet.table.headings))


def _one_for_each_visit(scans: list[ScanFile], sheets: list[Sheet], skipped: dict[str, str]) -> list[ScanFile]:
    known, by_file = {subject for sheet in sheets for subject in sheet.rows}, defaultdict(list)
    by_image: dict[str, date | None] = {}
    for sheet in sheets:
        for row, (path, image) in enumerate(zip(sheet.paths, sheet.images, strict=True)):
            by_file[file_key(path)].append((sheet, row))
            by_image[image] = sheet.days[row] if sheet.from_loni else by_image.get(image) or sheet.days[row]
    kept: dict[object, ScanFile] = {}
    for scan in sorted(scans, key=discovery.preference):
        listed = [sheet.subjects[row] for sheet, row in by_file.get(file_key(scan.name), ()) if sheet.lists(row, scan)]
        subject = listed[0] if listed else scan.subject if scan.subject in known else _named_in(scan.name, known)
        # A flat upload loses the folder that held the date, and the image's id finds it again.
        day = scan.day or (by_image.get(scan.image_id) if scan.image_id else None)
        visit = subject, scan.name if listed else day or scan.visit or scan.image_id or scan.path.parent
        if not subject:
            skipped[scan.name] = "its subject is in no table"
        elif visit in kept:
            skipped[scan.name] = "another scan of the same visit is used"
        else:
            kept[visit] = replace(scan, subject=subject, day=day)
    return sorted(kept.values(), key=lambda scan: (scan.subject, str(scan.day), scan.name))


def _named_in(name: str, known: set[str]) -> str:
    """The longest run of whole words in a path that is a known subject."""
    if identifiers.ADNI.search(name) or identifiers.OASIS.search(name):
        return ""  # It names its subject, and another number in it must not pass for a roster id.
    runs = [
        identifiers.subject_key("".join(words[start:end]))
        for part in name.split("/")
        for words in [re.findall(r"[^\W_]+", file_key(part))]
        for start in range(len(words))
        for end in range(start + 1, len(words) + 1)
    ]
    return max((run for run in runs if run in known), key=len, default="")
