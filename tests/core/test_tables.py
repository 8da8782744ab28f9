import csv
import io
import math
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as some

from lacim_core import InputError
from lacim_core.readers import cells
from lacim_core.readers.tables import Table, read_table
from lacim_core.system import spreadsheets

CELL = some.text(
    some.characters(codec="utf-8", exclude_categories=("Cc", "Cf", "Z")) | some.sampled_from(',;" '), max_size=8
).map(lambda text: f"x{text}x")


def column(*values):
    return Table("t.csv", ("v",), tuple((value,) for value in values), tuple(range(2, len(values) + 2)))


@given(
    rows=some.lists(some.tuples(CELL, CELL), min_size=1, max_size=5),
    delimiter=some.sampled_from(",;\t"),
    encoding=some.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=some.booleans(),
    heading=some.sampled_from(["path", "PATH", " Path "]),
)
def test_any_spreadsheets_csv_reads_like_a_clean_one(tmp_path_factory, rows, delimiter, encoding, title, heading):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [*[["My pictures"], []] * title, [heading, "label"], *rows, ["", ""]]
    )
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(text.getvalue().encode(encoding))
    table = read_table(path, ["path", "label"])
    assert list(zip(table.column(table.find("path")), table.column("label"), strict=True)) == rows


@given(content=some.binary(max_size=200), start=some.sampled_from([b"", b"PK\3\4", b'path,label\n"']))
def test_any_bytes_are_read_or_refused(tmp_path_factory, content, start):
    (path := tmp_path_factory.getbasetemp() / "junk.csv").write_bytes(start + content)
    try:
        table = read_table(path, ["path"])
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert all(len(row) == len(table.headings) for row in table.rows)


def test_numbers_take_limits_and_either_decimal_mark():
    assert cells.numbers(column(">1700", "<8", "1.234,5", "0,5"), "v") == [1700, 8, 1234.5, 0.5]
    assert math.isnan(cells.numbers(column("n/a"), "v")[0])
    with pytest.raises(InputError, match=r"line 2.*thousands or decimals"):
        cells.numbers(column("1,234"), "v")


def test_dates_are_read_only_when_they_are_certain():
    assert cells.dates(column("3/4/2099", "13/4/2099"), "v") == [date(2099, 4, 3), date(2099, 4, 13)]
    assert cells.dates(column("3/4/2099"), "v", month_first=True) == [date(2099, 3, 4)]
    with pytest.raises(InputError, match="day or its month first"):
        cells.dates(column("3/4/2099"), "v")


def test_labels_stay_text_through_both_exports(tmp_path):
    labels = ["007", "NA", "=1+1", "cat, tabby"]
    rows = [["label", "p"], *([label, 0.5] for label in labels)]
    sheet = openpyxl.load_workbook(io.BytesIO(spreadsheets.as_xlsx(rows))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(label, "s") for label in labels]
    assert b'"007",0.5' in spreadsheets.as_csv(rows) and b'"\'=1+1"' in spreadsheets.as_csv(rows)
    for name, write in (("a.csv", spreadsheets.as_csv), ("a.xlsx", spreadsheets.as_xlsx)):
        (tmp_path / name).write_bytes(write(rows))
        assert read_table(tmp_path / name, ["label"]).column("label") == labels


@pytest.mark.parametrize("cell", ["12 16", "3 4", "5'10", "1 2345"])
def test_two_numbers_in_a_cell_are_not_joined_into_one(cell):
    assert cells.numbers(column("1 234", "1'234'567", "> 1 700", "- 5"), "v") == [1234, 1234567, 1700, -5]
    with pytest.raises(InputError, match=r"line 2.*not a number"):
        cells.numbers(column(cell), "v")
