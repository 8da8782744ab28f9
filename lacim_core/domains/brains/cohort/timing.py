"""When each scan was taken. One table may date a visit that another only names, or give it a second code."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from lacim_core.domains.brains.cohort import identifiers
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.cohort.matching import Roster
from lacim_core.domains.brains.cohort.visits import BASELINE, MAX_GAP_DAYS, ONE_VISIT_DAYS, When, is_later


def of_scans(scans: Sequence[ScanFile], roster: Roster) -> dict[str, When]:
    """By the scan's name."""
    by_subject = defaultdict(list)
    for scan in scans:
        by_subject[scan.subject].append(scan)
    from_zero = "0" in roster.codes or any(scan.visit == "0" for scan in scans)
    return {scan.name: _when(scan, by_subject[scan.subject], roster, from_zero) for scan in scans}


def _when(scan: ScanFile, siblings: list[ScanFile], roster: Roster, from_zero: bool) -> When:
    rows = [(table, row) for table in roster.tables_of[scan.subject] for row in table.rows[scan.subject]]
    dated = [(day, table.codes[row]) for table, row in rows if (day := table.days[row])]
    codes = {scan.visit} - {""}
    codes = codes.union(*(t.codes[row] for t, row in rows if scan.image_id and t.images[row] == scan.image_id))
    day = scan.day or identifiers.day_in(scan.visit)
    if day and (gaps := [(abs((other - day).days), own) for other, own in dated if own]):
        reach = min(min(gap for gap, _ in gaps) + ONE_VISIT_DAYS, MAX_GAP_DAYS)
        codes = codes.union(*(own for gap, own in gaps if gap <= reach and not (scan.visit and scan.listed)))
    codes = codes.union(*(table.codes[row] for table, row in rows if table.codes[row] & codes))
    day = day or min((other for other, own in dated if own & codes), default=None)
    visits = roster.visits_of(scan.subject)
    after = (
        any(map(is_later, codes))
        or ("1" in codes and (from_zero or BASELINE in visits))
        or any(day and (day - other).days > MAX_GAP_DAYS for other, _ in dated)
        or not _is_earliest(scan, siblings)
    )
    placed = codes or (day and dated) or max(len(visits), _span(dated) // MAX_GAP_DAYS + 1) < 2
    at_entry = BASELINE in codes or (not after and bool(placed))
    return When(day, frozenset(codes), at_entry or not after, at_entry)


def _is_earliest(scan: ScanFile, siblings: list[ScanFile]) -> bool:
    def order(own: ScanFile) -> tuple[bool, bool, int, str]:
        return own.visit != BASELINE, is_later(own.visit), len(own.visit), own.visit

    if scan.day and all(days := [own.day for own in siblings]):
        return (scan.day - min(filter(None, days))).days <= ONE_VISIT_DAYS
    return order(scan) == min(map(order, siblings)) and bool(scan.visit or scan.listed or len(siblings) == 1)


def _span(dated: list[tuple[date, frozenset[str]]]) -> int:
    days = [day for day, _ in dated]
    return (max(days) - min(days)).days if days else 0
