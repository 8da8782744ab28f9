"""What a set of the user's pictures holds, and what is wrong with it, before any training."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.data.samples import Dataset
from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.library import Library
from lacim_core.errors import InputError
from lacim_core.system import wording

_NEAR = 6  # of 255: the most that any value of two near copies' sketches differs
_MOST_LISTED = 500
_ROLES = ("environment", "label", "context")


def audit(source: Images, data: Path) -> dict[str, Any]:
    """The JSON of `lacim inspect`. A set that cannot be trained on is still audited, and `problem` says why."""
    library = source.library(data)
    try:
        dataset, problem = source.build(0, data), None
    except InputError as error:
        dataset, problem = None, str(error)
    items, splits = library.items, split_names(library, dataset)
    cells = Counter((item.environment, item.label, item.context) for item in items)
    environments, classes, contexts = (Counter(getattr(item, role) for item in items) for role in _ROLES)
    empty = [
        {role: name, "label": label}
        for role, place, names in (("environment", 0, environments), ("context", 2, contexts))
        for filled in [{(cell[place], cell[1]) for cell in cells}]
        for name, label in product(sorted(names), sorted(classes))
        if (name, label) not in filled
    ]
    return {
        "path": str(data),
        "layout": library.listing.layout,
        "images": len(items),
        "classes": dict(sorted(classes.items())),
        "environments": {name: count for name, count in sorted(environments.items()) if name},
        "contexts": {name: count for name, count in sorted(contexts.items()) if name},
        "splits": dict(sorted(Counter(splits).items())) if dataset else {},
        "cells": [dict(zip(_ROLES, cell, strict=True), count=count) for cell, count in sorted(cells.items())],
        "empty_cells": empty[:_MOST_LISTED],
        "skipped": [{"file": name, "error": why} for name, why in library.skipped.items()],
        "duplicates": _duplicates(library, splits)[:_MOST_LISTED],
        "notes": list(dataset.notes) if dataset else [],
    } | ({"problem": problem} if problem else {})


def split_names(library: Library, dataset: Dataset | None) -> list[str]:
    names = np.full(len(library.items), "left out", object)
    for name in ("train", "validation", "test") if dataset else ():
        names[getattr(dataset, name).x.numpy()] = name
    return names.tolist()


def _duplicates(library: Library, splits: list[str]) -> list[dict[str, Any]]:
    """Sets of equal pictures, then pairs that are nearly so. Those that straddle two splits come first."""
    equal = defaultdict(list)
    for index, digest in enumerate(library.digests):
        equal[digest].append(index)
    sets = [(rows, True) for rows in equal.values() if len(rows) > 1]
    sets += [(pair, False) for pair in _near_pairs(library.sketches, [rows[0] for rows in equal.values()])]
    found = [
        {
            "files": [library.items[row].name for row in rows],
            "splits": [splits[row] for row in rows],
            "exact": exact,
            "across_splits": len({splits[row] for row in rows}) > 1,
            "labels_differ": len({library.items[row].label for row in rows}) > 1,
        }
        for rows, exact in sets
    ]
    return sorted(found, key=lambda entry: not entry["across_splits"])


def _near_pairs(sketches: np.ndarray, rows: list[int]) -> list[list[int]]:
    """Copies that were resized or saved again. A coarser sketch finds the candidates without comparing all pairs."""
    from scipy.spatial import KDTree

    coarse = sketches[rows].reshape(len(rows), 3, 2, 8, 2, 8).mean((3, 5)).reshape(len(rows), -1)
    neighbours = KDTree(coarse).query(coarse, 4, p=np.inf, distance_upper_bound=_NEAR / 2)[1]
    pairs = sorted({(rows[a], rows[b]) for a, near in enumerate(neighbours) for b in near if a < b < len(rows)})
    return [[a, b] for a, b in pairs if np.abs(sketches[a].astype(int) - sketches[b]).max() <= _NEAR]


def in_words(found: Mapping[str, Any]) -> list[str]:
    def pair(entry: Mapping[str, Any]) -> str:
        files = ", ".join(f"{file} ({split})" for file, split in zip(entry["files"], entry["splits"], strict=True))
        return f"{'copies' if entry['exact'] else 'near copies'}: {files}" + (
            "; their labels differ" if entry["labels_differ"] else ""
        )

    return [
        f"{found['images']:,} pictures in {len(found['classes']):,} classes, read as {found['layout']}",
        wording.listed("Empty cells", (", ".join(cell.values()) for cell in found["empty_cells"])),
        wording.listed("Duplicates", map(pair, found["duplicates"])),
    ]
