"""Tables for a spreadsheet, in which a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

Row = Sequence[str | float | None]


def not_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(rows: Iterable[Row]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text is quoted, and a leading apostrophe disarms a formula."""
    text = io.StringIO()
    safe = ([not_a_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(safe)
    return text.getvalue().encode("utf-8-sig", "replace")


def as_xlsx(rows: Iterable[Row]) -> bytes:
    """Here a cell has a type, so that even `007` opens as text, which no CSV file can promise."""
    import openpyxl

    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for line, row in enumerate(rows, 1):
        for place, value in enumerate(row, 1):
            cell = book.worksheets[0].cell(line, place)
            if isinstance(value, str):
                cell.value, cell.data_type = re.sub(r"[\0-\x08\x0b-\x1f]", "", value), "s"
            else:
                cell.value = value
    book.save(buffer)
    return buffer.getvalue()
