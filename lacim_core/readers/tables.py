"""Tables as spreadsheets save them: CSV, TSV and xlsx. Every cell is text until a caller asks for more."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError
from lacim_core.readers import records
from lacim_core.readers.text import encoding_of

SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt")
MAX_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 2000
MAX_CELLS = 50_000_000  # rows times headings
_MOST_SHEET_CELLS = 10_000_000
_HEADER_WITHIN = 30  # rows
_DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@")


@lru_cache(4096)
def key(heading: str) -> str:
    """A heading without its case, spaces and punctuation: `DX.bl` and `dx_bl` are one name."""
    return re.sub(r"[\W_]+", "", heading.casefold())


@dataclass(frozen=True)
class Table:
    name: str
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # each as long as `headings`
    lines: tuple[int, ...]  # where each row stands in the file
    encoding: str = ""  # of a text file
    delimiter: str = ""

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for heading in self.headings:
            found.setdefault(key(heading), []).append(heading)
        return found

    def find(self, *names: str) -> str | None:
        """The heading that matches the earliest of `names`."""
        for name in names:
            if matches := self._by_key.get(key(name)):
                if any(self._cells(match) != self._cells(matches[0]) for match in matches[1:]):
                    raise InputError(f"{self.name} has more than one column named {matches[0]}: rename one")
                return matches[0]
        return None

    def column(self, heading: str | None) -> list[str]:
        """Blank cells for a column that is absent."""
        return [""] * len(self.rows) if heading is None else self._cells(heading)[0]

    def _cells(self, heading: str) -> list[list[str]]:
        places = [index for index, name in enumerate(self.headings) if name == heading]
        columns = [[row[place] for row in self.rows] for place in places]
        if any(column != columns[0] for column in columns):
            raise InputError(f"{self.name} has more than one column named {heading}: rename one")
        return columns[:1]


def read_table(path: Path, expected: Collection[str], encoding: str = "") -> Table:
    """The heading row is the early row that holds most of the `expected` names, so titles above it do no harm.

    A text file's `encoding` is worked out unless it is given.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old Excel file or has a password: save it as CSV or plain xlsx")
    check_encoding(encoding)
    wanted = {key(name) for name in expected}
    if content.startswith(b"PK"):
        return _table(str(path), _sheet_rows(content, path, wanted), wanted)
    encoding = encoding or encoding_of(content) or ""
    text, delimiter = _decoded(content, path, encoding), ""
    if path.suffix.lower() in records.SUFFIXES:
        rows = _filled(enumerate(records.json_rows(text.lstrip("\ufeff"), path)))
    else:
        rows, delimiter = _text_rows(text, path, wanted)
    return replace(_table(str(path), rows, wanted), encoding=encoding, delimiter=delimiter)


Rows = list[tuple[int, list[str]]]


def _matches(cells: Iterable[str], wanted: set[str]) -> int:
    return len(wanted & {key(cell) for cell in cells})


def _filled(rows: Iterable[tuple[int, list[str]]]) -> Rows:
    """The rows that hold anything, cleaned, and no more of them than it takes to pass the limit."""
    cleaned = ((line, [_cleaned(cell) for cell in cells]) for line, cells in rows if any(cells))
    return list(islice((row for row in cleaned if any(row[1])), MAX_ROWS + 1))


def _heading_row(rows: Rows, wanted: set[str]) -> int:
    """A lone cell that happens to be a known name, such as a label, does not beat a full row above it."""
    early = [(_matches(cells, wanted), sum(map(bool, cells))) for _, cells in rows[:_HEADER_WITHIN]]
    widest = next(index for index, (_, width) in enumerate(early) if width == max(width for _, width in early))
    best = early.index(max(early))
    return widest if best > widest and early[best][0] < 2 else best


def _table(name: str, rows: Rows, wanted: set[str]) -> Table:
    if not rows:
        raise InputError(f"{name} is empty")
    headings = rows[start := _heading_row(rows, wanted)][1]
    kept = [index for index, heading in enumerate(headings) if heading]
    if len(kept) > MAX_COLUMNS or len(rows) > MAX_ROWS or len(kept) * len(rows) > MAX_CELLS:
        raise InputError(
            f"{name} is beyond the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != headings]
    for line, cells in body:
        if any(cells[len(headings) :]):
            raise InputError(f"{name}, line {line}: it has more cells than headings; put quotes round a cell's commas")
    cells_of = tuple(tuple(cells[index] if index < len(cells) else "" for index in kept) for _, cells in body)
    return Table(name, tuple(headings[index] for index in kept), cells_of, tuple(line for line, _ in body))


def _cleaned(cell: str) -> str:
    cell = cell.replace("\u00a0", " ").strip(" \t\r\n\u200b\ufeff\x1a")
    if cell.startswith('="') and cell.endswith('"'):  # how some exports keep 007 as text
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(f"option encoding: {encoding!r} is unknown; try utf-8, cp1252 or shift_jis") from error


def _decoded(content: bytes, path: Path, encoding: str) -> str:
    try:
        text = content.decode(encoding) if encoding else "\0"
    except ValueError as error:
        raise InputError(f"{path} is not {encoding} text: give its encoding, or save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path} is not a table: save it as CSV, TSV or xlsx")
    return text


def _text_rows(text: str, path: Path, wanted: set[str]) -> tuple[Rows, str]:
    """With the delimiter."""
    text = re.sub(r"\r+\n", "\n", text) if "\r\r\n" in text else text

    def parsed(delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        return ((reader.line_num, cells) for cells in reader if cells)

    def fit(delimiter: str) -> tuple[int, int]:
        early = islice(parsed(delimiter, strict=False), _HEADER_WITHIN)
        return max(((_matches(cells, wanted), len(cells)) for _, cells in early), default=(0, 0))

    try:
        delimiter = max(_DELIMITERS, key=fit)
        try:
            return _filled(parsed(delimiter, strict=True)), delimiter
        except csv.Error as error:
            if "end of data" in str(error):
                raise InputError(f"{path} has a quotation mark that is never closed") from error
            return _filled(parsed(delimiter, strict=False)), delimiter  # such as a space after a quote
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table ({error})") from error


def _sheet_rows(content: bytes, path: Path, wanted: set[str]) -> Rows:
    """The sheet that has most of the expected headings. A formula gives its saved value, or else its own text."""
    import openpyxl

    @cache
    def book(values: bool) -> Any:
        return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values)

    def rows(sheet: Any, width: int) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # Some programs write a wrong size.
        for line, row in enumerate(sheet.iter_rows(max_col=width), 1):
            if line * width > _MOST_SHEET_CELLS:
                raise InputError(f"{path} is beyond the limit of {_MOST_SHEET_CELLS:,} cells: save it as CSV")
            yield line, ["" if cell.value is None else _cell_text(cell) for cell in row]

    def early(sheet: Any) -> Rows:
        return _filled(islice(rows(sheet, MAX_COLUMNS + 1), 4 * _HEADER_WITHIN))[:_HEADER_WITHIN]

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):
            starts = [(sheet, early(sheet)) for sheet in book(True).worksheets]
            sheet, start = max(starts, key=lambda pair: max((_matches(row, wanted) for _, row in pair[1]), default=-1))
            if not start:
                return []
            # Only as far as the headings go: one formatted cell can lie 16,000 columns out.
            width = max(place for place, cell in enumerate(start[_heading_row(start, wanted)][1], 1) if cell)
            found = rows(sheet, width)
            if any(re.search(rb"<(\w+:)?f[ >]", archive.read(name)) for name in archive.namelist() if "sheet" in name):
                found = (
                    (line, [value or formula for value, formula in zip(values, formulas, strict=True)])
                    for (line, values), (_, formulas) in zip(found, rows(book(False)[sheet.title], width), strict=True)
                )
            return _filled(found)
    except InputError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl share no base class.
        raise InputError(f"{path} is damaged, or is a zip file and not an xlsx workbook") from error


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime | date):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        shown = cell.number_format or ""
        return str(int(value)).zfill(len(shown) if set(shown) == {"0"} else 0)
    return str(value)
