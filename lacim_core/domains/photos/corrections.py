"""Labels that the user has changed, and pictures that they have added. They are a table of their own, so that the
data's files are never altered."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers.listing import File, folded
from lacim_core.readers.tables import read_table

ADDED = "added by you"  # in place of the line that lists a picture
_HEADINGS = ("path", "label")


def read(path: Path) -> dict[str, str]:
    """Each picture's new label, which is blank if it is to be left out."""
    table = read_table(path, _HEADINGS)
    if not all(headings := [table.find(name) for name in _HEADINGS]):
        raise InputError(f"{path} must have the columns path and label")
    names, labels = ([cell.removeprefix("'") for cell in table.column(heading)] for heading in headings)
    found = dict(zip(names, labels, strict=True))
    if clash := next((name for name, label in zip(names, labels, strict=True) if found[name] != label), None):
        raise InputError(f"{path} gives {clash} two labels")
    return found


def applied(files: list[File], path: Path, held_out: str = "") -> list[File]:
    """A row that names none of the data's pictures adds one, by a path from the table's own folder.

    Such pictures always train, since they were chosen for being rare. `held_out` is the test's environment, if named.
    """
    changes, spelt = read(path), {folded(file.label): file.label for file in files}
    changes = {name: spelt.get(folded(label), label) if label else "" for name, label in changes.items()}
    if not files:
        return files
    places = Counter(
        file.environment for file in files if file.environment.casefold() not in ("test", held_out.casefold())
    )
    environment = max(places, key=places.__getitem__, default="")
    listed, added = {file.name for file in files}, []
    by_path = {file.path.resolve(): file.name for file in files} if changes.keys() - listed else {}
    for name in sorted(changes.keys() - listed):
        named = (path.parent / name).resolve()
        if named in by_path:
            changes[by_path[named]] = changes[name]
        elif changes[name]:  # One that is gone is skipped with its reason, like any other.
            added.append(File(named, name, changes[name], environment, row=ADDED))
    kept = (replace(file, label=changes[file.name]) if file.name in changes else file for file in files)
    return [*(file for file in kept if file.label), *added]
