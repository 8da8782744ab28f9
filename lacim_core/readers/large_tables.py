"""A few columns of a text table that is too large to read whole, such as NACC's."""

import csv
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError
from lacim_core.readers.damage import refused_as
from lacim_core.readers.text import decode

MAX_BYTES = 5_000_000_000
_MOST_KEPT = 100_000_000  # bytes, in the columns that are read
_LONGEST_HEADING, _BLOCK = 500_000, 4 * 2**20


def some_columns(
    path: Path, is_wanted: Callable[[str], bool], encoding: str, most_rows: int
) -> tuple[Iterator[tuple[int, list[str]]], str]:
    """The numbered rows, of which the first is the heading and must be the file's first line; and the delimiter."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB")
    with refused_as(f"{path} is not a readable table"), path.open("rb") as file:
        first = decode(file.readline(_LONGEST_HEADING), path, encoding)[0]
        delimiter = max(",;\t|", key=first.count)
        headings = next(csv.reader(io.StringIO(first, newline=""), delimiter=delimiter), [])
    places = [place for place, heading in enumerate(headings) if is_wanted(heading)]
    if not places:
        raise InputError(f"{path} is too large to read whole, and its first line has no heading that is known")
    return _rows(path, headings, places, delimiter, encoding or "utf-8", most_rows), delimiter


def _if_blank(row: Any) -> str:
    return "error" if row.text.strip() else "skip"


def _rows(
    path: Path, headings: list[str], places: list[int], delimiter: str, encoding: str, most_rows: int
) -> Iterator[tuple[int, list[str]]]:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    yield 1, [headings[place] for place in places]
    names = [str(place) for place in range(len(headings))]
    kept = {names[place]: pa.binary() for place in places}
    line, size = 2, 0
    with (
        refused_as(f"{path} is not a readable table"),
        arrow_csv.open_csv(
            path,
            arrow_csv.ReadOptions(column_names=names, skip_rows=1, block_size=_BLOCK, use_threads=False),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=_if_blank),
            arrow_csv.ConvertOptions(include_columns=list(kept), column_types=kept),
        ) as batches,
    ):
        for batch in batches:
            size += batch.nbytes
            if size > _MOST_KEPT or line > most_rows:
                raise InputError(f"{path} is beyond the limit of {most_rows - 1:,} rows and 100 MB in the columns used")
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield line, [cell.decode(encoding, "surrogateescape") for cell in row]
                line += 1
