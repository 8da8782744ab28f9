"""Lists in plain text, with a picture on each line and spaces between its values, as CUB and CelebA have them."""

import re
from itertools import islice
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers.listing import split_of
from lacim_core.readers.locator import Locator
from lacim_core.readers.tables import MAX_COLUMNS, MAX_ROWS, Rows, Table, check_lines, content_of, table_of
from lacim_core.readers.text import decode

INDEX = "images.txt"  # In CUB's form it gives each picture an id, by which the other lists name it.
_ROLES = {
    "split": "split|partition",
    "subject": "identit|subject|patient",
    "label": r"label|class|categor|annotation|truth|\bgt\b",
}
PICTURE_ENDING = r"\.(?:jpe?g|png|bmp|gif|tiff?|webp|avif|heic|dcm)"
_NAME = re.compile(rf'"?(.*?{PICTURE_ENDING})"?(?=[\s,;]|$)(.*)', re.IGNORECASE)
_PROBED = 20  # lines


def role_of(path: Path) -> str:
    """What a list's name says that its values are, or ""."""
    named = next((role for role, words in _ROLES.items() if re.search(words, path.stem, re.IGNORECASE)), "")
    return "label" if split_of(path.stem) else named


def read_list(path: Path, files: Locator, beside: Path, encoding: str) -> Table | None:
    """None if its lines do not begin with pictures, or if it is a table with commas or tabs between its headings."""
    lines, encoding = _lines(path, encoding)
    if lines and lines[0][1].isdecimal() and int(lines[0][1][:18]) in (len(lines) - 1, len(lines) - 2):
        del lines[0]  # the count of pictures
    ids = _pairs(path.with_name(INDEX), encoding)
    if not (keyed := bool(ids) and all(line.split()[0] in ids for _, line in lines[:_PROBED])):
        rows = [(number, _cells(line)) for number, line in lines[:_PROBED]]
        if not any(named := [bool(files.find(cells[0], beside)) for _, cells in rows]):
            return None
    elif path.name == INDEX or not lines or len(lines) != len(ids):
        return None  # Other lists have ids too, such as those of the classes.
    rows = [(number, _cells(line)) for number, line in lines]
    if max(len(cells) for _, cells in rows) > MAX_COLUMNS:
        raise InputError(f"{path} has a line that is beyond the limit of {MAX_COLUMNS:,} values")
    if keyed:
        rows = [(number, [ids.get(cells[0], ""), *cells[1:]]) for number, cells in rows]
    elif not named[0] and not _NAME.match(lines[0][1]) and "/" not in rows[0][1][0]:
        if re.search("[,;\t|]", lines[0][1]) or len(rows[0][1]) - len(rows[1][1]) not in (0, -1):
            return None
        rows[0][1][:] = ["path", *rows[0][1]] if len(rows[0][1]) < len(rows[1][1]) else rows[0][1]
        return table_of(path, rows, None, encoding)
    width, role = max(len(cells) for _, cells in rows), role_of(path)
    headings = ["path", role] if role and width == 2 else ["path", *(f"column {n + 1}" for n in range(1, width))]
    if headings == ["path", "label"]:
        _name_classes(rows, _pairs(path.with_name("classes.txt"), encoding))
    elif keyed and headings == ["path", "split"] and path.stem == "train_test_split":
        rows = [(n, [cells[0], *({"1": "train", "0": "test"}.get(c, c) for c in cells[1:])]) for n, cells in rows]
    return table_of(path, [(0, headings), *rows], None, encoding)


def _lines(path: Path, encoding: str) -> tuple[list[tuple[int, str]], str]:
    text, encoding = decode(content_of(path), path, encoding)
    check_lines(text, path)
    found = enumerate((match[1].strip() for match in re.finditer(r"([^\r\n]*)(?:\r*\n|\r|$)", text)), 1)
    return [(n, line) for n, line in islice(found, 2 * MAX_ROWS + 2) if line and line[0] != "#"], encoding


def _cells(line: str) -> list[str]:
    """A name that has its ending may hold spaces, and so may values with commas or tabs between them."""
    name, rest = match.groups() if (match := _NAME.match(line)) else (re.split(r"[\s,;]", line, maxsplit=1)[0], None)
    rest = line[len(name) :] if rest is None else rest
    parts = (
        re.split(r"[,;\t]", rest.strip())[rest.strip()[:1] in (",", ";") :]
        if re.search("[,;\t]", rest)
        else rest.split()
    )
    return [name.replace("\\", "/"), *(part.strip(' "') for part in parts)]


def _pairs(path: Path, encoding: str) -> dict[str, str]:
    """Of a list that gives each id a name. An id has a digit, and no folder or ending."""
    rows = [line.split(maxsplit=1) for _, line in _lines(path, encoding)[0]] if path.is_file() else []
    fits = all(len(row) == 2 and re.fullmatch(r"[\da-f-]*\d[\da-f-]*", row[0]) for row in rows)
    return {row[0]: row[1] for row in rows} if fits else {}


def _name_classes(rows: Rows, names: dict[str, str]) -> None:
    """Numbers give way to the names in `classes.txt`, or to those of folders that each hold just one of them."""
    pairs = {(cells[1], cells[0].rpartition("/")[0].rpartition("/")[2]) for _, cells in rows if cells[1:]}
    numbers, folders = {number for number, _ in pairs}, {folder for _, folder in pairs} - {""}
    if not numbers <= names.keys():
        names = (
            dict(pairs) if all(map(str.isdecimal, numbers)) and 1 < len(pairs) == len(numbers) == len(folders) else {}
        )
    for _, cells in rows:
        cells[1:] = [names.get(cell, cell) for cell in cells[1:]]
