"""Labels that the user has changed, and pictures that they have added. They are a table of their own, so that the
data's files are never altered."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers.listing import Item, folded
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


def applied(items: list[Item], path: Path, held_out: str = "") -> list[Item]:
    """A row that names none of the data's pictures adds one, by a path from the table's own folder.

    Such pictures always train, since they were chosen for being rare. `held_out` is the test's environment, if named.
    """
    changes, spelt = read(path), {folded(item.label): item.label for item in items}
    changes = {name: spelt.get(folded(label), label) if label else "" for name, label in changes.items()}
    if not items:
        return items
    places = Counter(
        item.environment for item in items if item.environment.casefold() not in ("test", held_out.casefold())
    )
    environment, unknown = max(places, key=places.__getitem__, default=""), (float("nan"),) * len(items[0].ds)
    listed, added = {item.name for item in items}, []
    by_path = {item.path.resolve(): item.name for item in items} if changes.keys() - listed else {}
    for name in sorted(changes.keys() - listed):
        file = (path.parent / name).resolve()
        if file in by_path:
            changes[by_path[file]] = changes[name]
        elif changes[name]:  # One that is gone is skipped with its reason, like any other.
            added.append(Item(file, name, changes[name], environment, ds=unknown, row=ADDED))
    kept = (replace(item, label=changes[item.name]) if item.name in changes else item for item in items)
    return [*(item for item in kept if item.label), *added]
