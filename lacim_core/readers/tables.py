"""Tables as people save them. Every cell is text until a caller asks for more."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache, cached_property, lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError
from lacim_core.readers import large_tables, records
from lacim_core.readers.damage import refused_as
from lacim_core.readers.text import decode, readable, which_encoding

SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt")
MAX_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 2000
MAX_LINE = 500_000  # characters; a line is surely refused at twice that
MAX_CELLS = 50_000_000  # rows times headings
_MOST_SHEET_CELLS = 10_000_000
_MOST_UNWRITTEN = 2_000_000  # cells that short rows leave out, unless more than that are written
_WIDEST_SHEET = 16_384
_HEADER_WITHIN = 30  # rows
_DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@")
_MOST_SAMPLES = 200


@lru_cache(4096)
def key(heading: str) -> str:
    """A heading without its case, spaces and punctuation: `DX.bl` and `dx_bl` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


@dataclass(frozen=True)
class Table:
    name: str
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # each as long as `headings`
    lines: tuple[int, ...]  # where each row stands in the file
    encoding: str = ""  # of a text file
    delimiter: str = ""
    # By a column's place, its cells that are not in that encoding, as they were saved; at -1, such headings.
    undecoded: Mapping[int, Mapping[bytes, int]] = field(default_factory=dict)  # each with its first line

    def find(self, *names: str) -> str | None:
        """The heading that matches the earliest of `names`."""
        for name in names:
            if places := self._by_key.get(key(name)):
                self._check_alike(places)
                return self.headings[places[0]]
        return None

    def column(self, heading: str | None) -> list[str]:
        """The cells of a column that is used. They are blank if it is absent."""
        if heading is None:
            return [""] * len(self.rows)
        self._check_alike(places := self._by_heading[heading])
        self.check_decoded(places[0])
        return self.peek(heading)

    def peek(self, heading: str) -> list[str]:
        """The cells of a column that may prove to be of no use. Bytes that are not text are written as \\xe9."""
        return list(map(itemgetter(self._by_heading[heading][0]), self.rows))

    def check_decoded(self, place: int = -1) -> None:
        """Ask for the encoding if a column, or by default a heading, is not in the one that it was read in."""
        if cells := self.undecoded.get(place):
            what = f"the column {self.headings[place]}" if place >= 0 else "a heading"
            raise which_encoding(
                f"{self.name}, line {min(cells.values())}: {what} is not {self.encoding.upper()} text. Save the "
                "table as UTF-8, or give its encoding",
                list(cells),
            )

    @cached_property
    def _by_key(self) -> dict[str, tuple[int, ...]]:
        return _places(map(key, self.headings))

    @cached_property
    def _by_heading(self) -> dict[str, tuple[int, ...]]:
        return _places(self.headings)

    def _check_alike(self, places: tuple[int, ...]) -> None:
        if len(places) > 1 and any(len(set(cells)) > 1 for cells in map(itemgetter(*places), self.rows)):
            raise InputError(f"{self.name} has more than one column named {self.headings[places[0]]}: rename one")


def _places(names: Iterable[str]) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for place, name in enumerate(names):
        found[name] = (*found.get(name, ()), place)
    return found


def read_table(path: Path, expected: Collection[str], encoding: str = "", enough: Collection[str] = ()) -> Table:
    """The heading row is the early row that holds most of the `expected` names, so titles above it do no harm.

    Text is UTF-8, unless it has a byte-order mark or its `encoding` is given. If the columns that are named in
    `enough` will do, a text table that is too large to read whole is read without the others.
    """
    if enough and path.suffix.lower() in (".csv", ".tsv") and path.is_file() and path.stat().st_size > MAX_BYTES:
        kept = set(map(key, enough))
        some, delimiter = large_tables.some_columns(path, lambda heading: key(heading) in kept, encoding, MAX_ROWS + 1)
        return replace(table_of(path, _filled(some), None, encoding or "utf-8"), delimiter=delimiter)
    content, wanted, suffix = content_of(path), {key(name) for name in expected}, path.suffix.lower()
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old Excel file or has a password: save it as CSV or plain xlsx")
    if content.startswith(b"PK\3\4"):
        return table_of(path, _sheet_rows(content, path, wanted), wanted)
    if suffix in records.SUFFIXES:
        return table_of(path, _filled(enumerate(records.rows_of(content, path, encoding))), None, encoding or "utf-8")
    text, encoding = decode(content, path, encoding)
    check_lines(text, path)
    if "\0" in text:
        raise InputError(f"{path} is not a table in {encoding.upper()}: save it as CSV in UTF-8, or as xlsx")
    rows, delimiter = _text_rows(text, path, wanted)
    return replace(table_of(path, rows, wanted, encoding), delimiter=delimiter)


def content_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def check_lines(text: str, path: Path) -> None:
    """A line is split into its cells all at once, which takes eighty times its size."""
    for start in range(0, len(text) - MAX_LINE + 1, MAX_LINE):
        if not re.search(r"[\r\n]", text[start : start + MAX_LINE]):
            raise InputError(f"{path} has a line that is beyond the limit of {MAX_LINE:,} characters")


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


def table_of(name: object, rows: Rows, wanted: set[str] | None, encoding: str = "") -> Table:
    """With no `wanted` keys, the first row is the heading."""
    if not rows:
        raise InputError(f"{name} is empty")
    first, headings = rows[start := 0 if wanted is None else _heading_row(rows, wanted)]
    kept = [index for index, heading in enumerate(headings) if heading]
    if len(kept) > MAX_COLUMNS or len(rows) > MAX_ROWS or len(kept) * len(rows) > MAX_CELLS:
        raise InputError(
            f"{name} is beyond the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
    written = sum(len(cells) for _, cells in rows)
    if len(kept) * len(rows) - written > max(_MOST_UNWRITTEN, written):
        raise InputError(
            f"{name} has {len(kept):,} headings over far shorter rows, which is beyond the limit of "
            f"{_MOST_UNWRITTEN:,} missing cells: delete the columns that are not in use"
        )
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != headings]
    for line, cells in body:
        if any(cells[len(headings) :]):
            raise InputError(f"{name}, line {line}: it has more cells than headings; put quotes round a cell's commas")
    undecoded: dict[int, dict[bytes, int]] = {}

    def shown(line: int, cells: list[str]) -> tuple[str, ...]:
        own = tuple(cells[index] if index < len(cells) else "" for index in kept)
        if readable(joined := "".join(own)) == joined:
            return own
        for place, cell in enumerate(own):
            if readable(cell) != cell:
                samples = undecoded.setdefault(-1 if cells is headings else place, {})
                if len(samples) < _MOST_SAMPLES:
                    samples.setdefault(_as_saved(cell, encoding), line)
        return tuple(map(readable, own))

    names, cells_of = shown(first, headings), tuple(shown(*row) for row in body)
    return Table(str(name), names, cells_of, tuple(line for line, _ in body), encoding, undecoded=undecoded)


def _as_saved(cell: str, encoding: str) -> bytes:
    try:
        return cell.encode(encoding or "utf-8", "surrogateescape")
    except UnicodeEncodeError:  # JSON can spell half of a character.
        return readable(cell).encode()


def _cleaned(cell: str) -> str:
    cell = cell.replace("\u00a0", " ").strip(" \t\r\n\u200b\ufeff\x1a")
    if cell.startswith('="') and cell.endswith('"'):  # how some exports keep 007 as text
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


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

    with refused_as(f"{path} is damaged, or is a zip file and not an xlsx workbook", with_cause=False):
        has_formulas = _check_workbook(zipfile.ZipFile(io.BytesIO(content)), path)
        with warnings.catch_warnings(action="ignore"):
            starts = [(sheet, early(sheet)) for sheet in book(True).worksheets]
            sheet, start = max(starts, key=lambda pair: max((_matches(row, wanted) for _, row in pair[1]), default=-1))
            if not start:
                return []
            # Only as far as the headings go: one formatted cell can lie 16,000 columns out.
            width = max(place for place, cell in enumerate(start[_heading_row(start, wanted)][1], 1) if cell)
            found = rows(sheet, width)
            if has_formulas:
                found = (
                    (line, [value or formula for value, formula in zip(values, formulas, strict=True)])
                    for (line, values), (_, formulas) in zip(found, rows(book(False)[sheet.title], width), strict=True)
                )
            return _filled(found)


def _check_workbook(archive: zipfile.ZipFile, path: Path) -> bool:
    """Refuse what would be costly to parse, by counting its tags. Returns whether it has formulas."""
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
    has_formulas, spare = False, 200_000
    for entry in archive.infolist():
        spare += 10 * entry.compress_size  # Real sheets pack about two tags into a byte.
        with archive.open(entry) as file:
            chunk = b""
            while more := file.read(2**20):
                chunk = chunk[-2:] + more
                spare -= chunk.count(b"<")
                cells = sum(chunk.count(start + end) for start in (b"<c", b":c") for end in (b" ", b">", b"/"))
                if spare < 0 or cells > _WIDEST_SHEET * (chunk.count(b"row") + 1):
                    raise InputError(f"{path} is beyond the limit on empty or repeated cells: save it as CSV")
                has_formulas |= "sheet" in entry.filename and bool(re.search(rb"[<:]f[ >]", chunk))
    return has_formulas


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime | date):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        shown = cell.number_format or ""
        return str(int(value)).zfill(len(shown) if set(shown) == {"0"} else 0)
    return str(value)
