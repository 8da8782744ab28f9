"""The split that a cohort gives its scans: in a column, by the names of its tables, or by its folders."""

from lacim_core.domains.brains.cohort import columns
from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.brains.cohort.discovery import ScanFile
from lacim_core.domains.brains.cohort.tables import CohortTable
from lacim_core.errors import InputError
from lacim_core.readers.listing import LEFT_OUT, split_among, split_of

_MOST_SPELLINGS = 6


def of_description(cohort: Cohort) -> list[str]:
    """From an edited description, which may leave a scan out too."""
    found = []
    for scan in cohort.scans:
        cell = cohort.cell(scan, "split", at_visit=True)
        said = str(cell.value or "").casefold() if cell.table and cell.table.is_description else ""
        if said not in ("", LEFT_OUT) and not split_of(said):
            raise InputError(f"{cell.place}: the split {said[:40]!r} is not train, validation, test or {LEFT_OUT}")
        found.append(split_of(said) or said)
    return found


def of_cohort(cohort: Cohort, label: str, notes: list[str]) -> list[str]:
    """Each scan's, or "". It adds to `notes`."""
    heading = next((own for table in cohort.tables if (own := _split_column(table)) and own != label), "")
    ways = {
        f"the column {heading}": [split_of(str(value or "")) for value in cohort.values(heading)] if heading else [],
        "its tables' names": [_by_table(cohort, scan) for scan in cohort.scans],
        "its folders": [split_among(scan.name.split("/")[:-1]) for scan in cohort.scans],
    }
    for origin, given in ways.items():
        # A lone folder named test may as well be the first half of a test and retest.
        if len(set(given) - {""}) > 1 or (origin.startswith("the column") and len(set(given)) > 1):
            notes.append(f"The cohort's own split is read from {origin}.")
            return given
    if not heading and any(table.content.find("split") for table in cohort.tables):
        notes.append("The column split is ignored, since its values are not train, validation and test.")
    return [""] * len(cohort.scans)


def _split_column(table: CohortTable) -> str:
    content = table.content
    for heading in dict.fromkeys(content.headings):
        different = set(content.peek(heading))
        if heading in table.roles.values() or len(different) > _MOST_SPELLINGS:
            continue
        values = {cell for cell in different if not columns.is_missing(cell)}
        is_plain = len(set(map(split_of, values))) > 1 or heading == content.find("split", "partition")
        if values and is_plain and all(map(split_of, values)):
            return heading
    return ""


def _by_table(cohort: Cohort, scan: ScanFile) -> str:
    """A subject that is listed for training and for the test is tested."""
    named = {split_of(table.path.stem.removesuffix("_baseline")) for table in cohort.roster.tables_of[scan.subject]}
    return next((split for split in ("test", "validation", "train") if split in named), "")
