"""A table's columns as numbers and dates. What is ambiguous is refused, with the line and the way to mend it."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, timedelta

from lacim_core.errors import InputError
from lacim_core.readers.tables import Table

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "–", "—", "?", "missing", "unknown"}
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_TWO_NUMBERS = re.compile(r"\d[\s'’]+(?!\d{3}(?!\d))\d")  # A space or an apostrophe may only mark thousands.
_DECIMAL = re.compile(r"[-+]?[\d.,]*[.,]\d+")
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})")
_WORDY_DATES = ("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y", "%Y%m%d")


def is_blank(cell: str) -> bool:
    """For measurements only. In a column of labels, `NA` and `None` are labels."""
    return cell.casefold() in _BLANKS


def narrowed(cell: str) -> str:
    """Without the full-width letters and digits of East Asian keyboards."""
    return cell if cell.isascii() else cell.translate(_NARROW)


def numbers(table: Table, heading: str | None) -> list[float]:
    """NaN where missing. `>1700` and `89+` count as their limits, and either decimal mark is read."""
    narrow = map(narrowed, table.column(heading))
    cells = [re.sub(r"[\s'’]|^[<>≤≥]=?|(?<=\d)\+$", "", cell).replace("\u2212", "-") for cell in narrow]
    mark, values = _decimal_mark(table, heading, cells), []
    for line, cell, written in zip(table.lines, cells, table.column(heading), strict=True):
        plain = cell.replace(",", "") if mark == "." else cell.replace(".", "").replace(",", ".")
        if is_blank(cell):
            values.append(math.nan)
        elif _NUMBER.fullmatch(plain) and _grouped_well(cell, mark) and not _TWO_NUMBERS.search(written):
            values.append(float(plain))
        else:
            raise InputError(f"{table.name}, line {line}: {heading} is {written[:40]!r}, which is not a number")
    return values


def is_numeric(table: Table, heading: str) -> bool:
    try:
        return not all(map(math.isnan, numbers(table, heading)))
    except InputError:
        return False


def _grouped_well(cell: str, mark: str) -> bool:
    whole = cell.partition(mark)[0]
    return {".": ",", ",": "."}[mark] not in cell or bool(_GROUPED.fullmatch(whole))


def _decimal_mark(table: Table, heading: str | None, cells: list[str]) -> str:
    """1,234 and 1.234 could each be two numbers. Another cell of the column settles it. Other columns of numbers can
    only bear out the plainer reading, or cast doubt on it."""

    def marks(texts: list[str]) -> set[str]:
        clear = (text for text in texts if _DECIMAL.fullmatch(text) and not _GROUPED.fullmatch(text))
        return {re.findall("[.,]", text)[-1] for text in clear if not _NUMERIC_DATE.fullmatch(text)}

    doubtful = [(line, cell) for line, cell in zip(table.lines, cells, strict=True) if _GROUPED.fullmatch(cell)]
    if len(own := marks(cells)) == 1 or not doubtful:
        return own.pop() if len(own) == 1 else "."
    others = (list(column) for column in zip(*table.rows[:2000], strict=True))
    numeric = (c for c in others if all(is_blank(cell) or re.fullmatch(r"[-+<>]?[\d.,]+", cell) for cell in c))
    # Where commas divide the cells, "1,2" is a list: a spreadsheet with decimal commas would have used semicolons.
    around = marks([cell for column in numeric for cell in column]) - {table.delimiter}
    written = {mark for _, cell in doubtful for mark in ".," if mark in cell}
    if not own and (around == {"."} or around == written == {","}):
        return around.pop()
    if written == {"."} and "," not in own and around != {","}:
        return "."
    line, cell = doubtful[0]
    raise InputError(
        f"{table.name}, line {line}: the {'comma' if ',' in cell else 'point'} of {cell} in {heading} could mark "
        "thousands or decimals; save the numbers without separators for thousands, and with decimal points"
    )


def dates(table: Table, heading: str | None, month_first: bool | None = None) -> list[date | None]:
    """`month_first` is for a column whose maker is known. A date that can be read only one way overrides it."""
    cells = [re.sub(r"[ T]\d{1,2}:\d{2}.*", "", cell) for cell in table.column(heading)]
    pairs = [(int(match[1]), int(match[3]), match[2]) for cell in cells if (match := _NUMERIC_DATE.fullmatch(cell))]
    if any(first > 12 or mark == "." for first, _, mark in pairs):
        month_first = False
    elif any(second > 12 for _, second, _ in pairs):
        month_first = True
    found: list[date | None] = []
    for line, cell in zip(table.lines, cells, strict=True):
        try:
            found.append(None if is_blank(cell) or cell in ("-1", "-4") else _date(cell, month_first))
        except ValueError as error:
            cause = "could have its day or its month first" if str(error) == "ambiguous" else "is not a date"
            where = f"{table.name}, line {line}"
            raise InputError(f"{where}: {cell[:40]!r} in {heading} {cause}; write dates as YYYY-MM-DD") from error
    return found


def _date(cell: str, month_first: bool | None) -> date:
    if match := re.fullmatch(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})", cell):
        return date(*map(int, match.groups()))
    if match := _NUMERIC_DATE.fullmatch(cell):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if month_first is None and first != second:
            raise ValueError("ambiguous")
        month, day = (first, second) if month_first else (second, first)
        return date(year if year > 99 else datetime.strptime(match[4][-2:], "%y").year, month, day)
    if re.fullmatch(r"\d{5}", cell):  # a spreadsheet's count of days
        return date(1899, 12, 30) + timedelta(int(cell))
    for form in _WORDY_DATES:
        with suppress(ValueError):
            return datetime.strptime(cell, form).date()
    raise ValueError(cell)
