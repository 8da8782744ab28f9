"""Tables as spreadsheets save them: CSV, TSV and xlsx. Every cell is text until a caller asks for more."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError

SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt")
MAX_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 2000
_HEADER_WITHIN = 30  # rows
_DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@")


def key(heading: str) -> str:
    """A heading without its case, spaces and punctuation: `DX.bl` and `dx_bl` are one name."""
    return re.sub(r"[\W_]+", "", heading.casefold())


@dataclass(frozen=True)
class Table:
    name: str
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # each as long as `headings`
    lines: tuple[int, ...]  # where each row stands in the file

    def find(self, *names: str) -> str | None:
        """The heading that matches the earliest of `names`."""
        for name in names:
            if matches := [heading for heading in self.headings if key(heading) == key(name)]:
                if any(self._cells(match) != self._cells(matches[0]) for match in matches):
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


def read_table(path: Path, expected: Collection[str]) -> Table:
    """The heading row is the early row that holds most of the `expected` names, so titles above it do no harm."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old Excel file or has a password: save it as CSV or plain xlsx")
    wanted = {key(name) for name in expected}
    rows = _sheet_rows(content, path, wanted) if content.startswith(b"PK") else _text_rows(content, path, wanted)
    return _table(str(path), rows, wanted)


Rows = list[tuple[int, list[str]]]


def _matches(cells: Iterable[str], wanted: set[str]) -> int:
    return len(wanted & {key(cell) for cell in cells})


def _table(name: str, rows: Rows, wanted: set[str]) -> Table:
    rows = [(line, cleaned) for line, cells in rows if any(cleaned := [_cleaned(cell) for cell in cells])]
    if not rows:
        raise InputError(f"{name} is empty")
    early = [(_matches(cells, wanted), sum(map(bool, cells))) for _, cells in rows[:_HEADER_WITHIN]]
    start = early.index(max(early))
    headings = rows[start][1]
    if len(headings) > MAX_COLUMNS or len(rows) > MAX_ROWS:
        raise InputError(f"{name} is beyond the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != headings]
    for line, cells in body:
        if any(cells[len(headings) :]):
            raise InputError(f"{name}, line {line}: it has more cells than headings; put quotes round a cell's commas")
    kept = [index for index, heading in enumerate(headings) if heading]
    cells_of = tuple(tuple(cells[index] if index < len(cells) else "" for index in kept) for _, cells in body)
    return Table(name, tuple(headings[index] for index in kept), cells_of, tuple(line for line, _ in body))


def _cleaned(cell: str) -> str:
    cell = cell.replace("\u00a0", " ").strip(" \t\r\n\u200b\ufeff\x1a")
    if cell.startswith('="') and cell.endswith('"'):  # how some exports keep 007 as text
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def _text_rows(content: bytes, path: Path, wanted: set[str]) -> Rows:
    text = _decoded(content)
    if "\0" in text:
        raise InputError(f"{path} is not a table: save it as CSV, TSV or xlsx")

    def parsed(delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        return ((reader.line_num, cells) for cells in reader)

    def fit(delimiter: str) -> tuple[int, int]:
        early = islice(parsed(delimiter, strict=False), _HEADER_WITHIN)
        return max(((_matches(cells, wanted), len(cells)) for _, cells in early), default=(0, 0))

    try:
        delimiter = max(_DELIMITERS, key=fit)
        try:
            return list(islice(parsed(delimiter, strict=True), MAX_ROWS + 1))
        except csv.Error as error:
            if "end of data" in str(error):
                raise InputError(f"{path} has a quotation mark that is never closed") from error
            return list(islice(parsed(delimiter, strict=False), MAX_ROWS + 1))  # such as a space after a quote
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table ({error})") from error


def _decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")  # what Excel's plain CSV is in the West


def _sheet_rows(content: bytes, path: Path, wanted: set[str]) -> Rows:
    """The sheet that has most of the expected headings. A formula gives its saved value, or else its own text."""
    import openpyxl

    def rows(sheet: Any, most: int) -> Iterator[Any]:
        sheet.reset_dimensions()  # Some programs write a wrong size.
        return islice(sheet.iter_rows(), most)

    def fit(sheet: Any) -> int:
        return max((_matches(map(_cell_text, row), wanted) for row in rows(sheet, _HEADER_WITHIN)), default=0)

    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=only) for only in (True, False)
            )
            sheet = max(values.worksheets, key=fit)
            both = zip(rows(sheet, MAX_ROWS + 1), rows(formulas[sheet.title], MAX_ROWS + 1), strict=True)
            return [
                (line, [_cell_text(value) or _cell_text(formula) for value, formula in zip(*pair, strict=True)])
                for line, pair in enumerate(both, 1)
            ]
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
    return "" if value is None else str(value)
