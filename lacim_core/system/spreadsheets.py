"""Tables for a spreadsheet, in which a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

Row = Sequence[str | float | None]
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def not_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(rows: Iterable[Row]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text is quoted, and a leading apostrophe disarms a formula."""
    text = io.TextIOWrapper(buffer := io.BytesIO(), "utf-8-sig", "replace", newline="")
    safe = ([not_a_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(safe)
    text.flush()
    return buffer.getvalue()


def as_xlsx(rows: Iterable[Row]) -> bytes:
    """Here a cell has a type, so that even `007` opens as text, which no CSV file can promise."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("Sheet")

    def as_text(value: str) -> object:
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub("", value))
        cell.data_type = "s"
        return cell

    for row in rows:
        sheet.append([as_text(value) if isinstance(value, str) else value for value in row])
    book.save(buffer)
    return buffer.getvalue()
