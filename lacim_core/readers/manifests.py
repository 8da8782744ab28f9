"""A table that lists pictures with their labels. Waterbirds' metadata.csv is one."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers import cells
from lacim_core.readers.folders import files_under
from lacim_core.readers.listing import SPLIT_NAMES, Item, Listing
from lacim_core.readers.tables import Table, read_table

COLUMNS = {
    "path": ("path", "file", "filename", "filepath", "img_filename", "image_path", "image", "img"),
    "label": ("label", "class", "y", "category", "target"),
    "environment": ("environment", "env", "domain", "site"),
    "context": ("context", "place", "background", "scene"),
    "split": ("split", "partition"),
    "subject": ("subject", "subject_id", "patient", "patient_id"),
}
_ATTRIBUTE = re.compile(r"d_?s([\W_\d].*)?", re.IGNORECASE)  # ds, d_s_age, ds1
_SPLITS = SPLIT_NAMES | {"0": "train", "1": "validation", "2": "test", "": ""}
_WATERBIRDS = {"label": {"0": "landbird", "1": "waterbird"}, "context": {"0": "land", "1": "water"}}


def open_manifest(path: Path) -> Table:
    table = read_table(path, [name for names in COLUMNS.values() for name in names])
    if missing := [role for role in ("path", "label") if not table.find(*COLUMNS[role])]:
        found = ", ".join(table.headings[:12])[:200]
        raise InputError(f"{path} has no column named {' or '.join(missing)}; its headings are {found}")
    return table


def read_manifest(path: Path, within: Path | None = None) -> Listing:
    """Paths are relative to the manifest. With `within`, none may lead out of that folder."""
    table, files = open_manifest(path), _Files(path.parent, within)
    columns = {role: table.column(table.find(*names)) for role, names in COLUMNS.items()}
    if waterbirds := bool(table.find("img_filename") and table.find("place")):
        columns |= {role: [words.get(cell, cell) for cell in columns[role]] for role, words in _WATERBIRDS.items()}
    attributes = tuple(heading for heading in table.headings if _ATTRIBUTE.fullmatch(heading))
    values = [cells.numbers(table, heading) for heading in attributes]
    used = {table.find(*names) for names in COLUMNS.values()}
    rest = {heading: place for place, heading in enumerate(table.headings) if heading not in used}
    has_environments, items, skipped = any(columns["environment"]), [], {}
    for index, line in enumerate(table.lines):
        row, where = {role: column[index] for role, column in columns.items()}, f"{path.name}, line {line}"
        name, split = row.pop("path").replace("\\", "/"), row.pop("split")
        if split.casefold() not in _SPLITS:
            raise InputError(f"{path}, line {line}: the split {split[:40]!r} is not train, validation or test")
        if not name or not row["label"] or (has_environments and not row["environment"]):
            skipped[where] = f"it has no {'path' if not name else 'label' if not row['label'] else 'environment'}"
        elif (file := files.find(name)) is None:
            skipped[where] = f"{name[:200]} is not {'among the files given' if within else 'there'}"
        else:
            others = tuple((heading, table.rows[index][place]) for heading, place in rest.items())
            ds = tuple(column[index] for column in values)
            items.append(Item(file, name, **row, split=_SPLITS[split.casefold()], ds=ds, others=others))
    return Listing(path.parent, "Waterbirds" if waterbirds else "manifest", items, attributes, skipped)


class _Files:
    """Finds a file whose name was written on another system: in another case, or under another drive's folder."""

    def __init__(self, folder: Path, within: Path | None) -> None:
        self.folder, self.within = folder, within and within.resolve()

    def find(self, name: str) -> Path | None:
        if "\0" in name:
            return None
        path = Path(os.path.realpath(self.folder / name))
        if (self.within is None or path.is_relative_to(self.within)) and os.path.isfile(path):  # noqa: PTH113
            return path
        parts = [part for part in _folded(name).split("/") if part not in ("", ".")]
        absolute = re.match(r"/|[A-Za-z]:", name)
        for start in range(len(parts) if absolute else 1):
            if matches := self._by_name.get("/".join(parts[start:])):
                return matches[0] if len(matches) == 1 else None
        return None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in files_under(self.folder):
            found[_folded(path.relative_to(self.folder).as_posix())].append(path)
        return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
