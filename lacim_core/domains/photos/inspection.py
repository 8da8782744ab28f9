"""What a set of the user's pictures holds, and what is wrong with it, before any training."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.data.dataset import Dataset
from lacim_core.data.inspection import findings, placed
from lacim_core.data.reading import listed_codes
from lacim_core.domains.photos.copies import near_pairs
from lacim_core.domains.photos.library import Library
from lacim_core.domains.photos.options import ImageOptions
from lacim_core.domains.photos.splitting import PictureBuilder
from lacim_core.errors import InputError
from lacim_core.readers.listing import LEFT_OUT, MASK, UNLABELLED
from lacim_core.readers.manifests import ORIGIN
from lacim_core.readers.tables import key
from lacim_core.system import wording

_GREY = 8  # of 255: the most that the channels of a grey picture differ
_TINTS = ("reddish", "greenish", "bluish")
_MOST_LISTED = 500
_DESCRIBED = ("label", "environment", "context", "subject", "visit")
_WRITTEN = ("path", *_DESCRIBED, "split")
_ROLES = ("environment", "label", "context")


def inspect(whole: Library, options: ImageOptions, data: Path) -> dict[str, Any]:
    """The JSON of `lacim inspect`. A set that cannot be trained on is still inspected, and `problem` says why."""
    excluded = listed_codes(options.exclude)
    library = whole.without(excluded)
    try:
        outcome: Dataset | str = PictureBuilder(library, options).dataset(0)
    except InputError as error:
        outcome = f"{data}: {error}"
    files = library.files
    splits = library.column("split") if isinstance(outcome, str) else [split for split, _ in placed(outcome)]
    cells = Counter((file.environment, file.label, file.context) for file in files)
    environments, classes, contexts = (Counter(library.column(role)) for role in _ROLES)
    empty = [*_empty_cells(library, "environment"), *_empty_cells(library, "context")]
    copies, reasons = _duplicates(library, splits), Counter(library.skipped.values())
    return {
        "layout": library.layout,
        "images": len(files),
        "classes": dict(sorted(classes.items())),
        "environments": {name: count for name, count in sorted(environments.items()) if name},
        "contexts": {name: count for name, count in sorted(contexts.items()) if name},
        "subjects": len(set(library.column("subject")) - {""}),
        "unlabelled": reasons[UNLABELLED],
        "masks_left_out": reasons[MASK],
        "origins": library.origins,
        "columns": library.columns,
        "tables": list(library.tables),
        "cells": [dict(zip(_ROLES, cell, strict=True), count=count) for cell, count in sorted(cells.items())],
        "empty_cells": empty[:_MOST_LISTED],
        "duplicates": copies[:_MOST_LISTED],
        "duplicate_count": len(copies),
        "duplicates_across_splits": sum(entry["across_splits"] for entry in copies),
        "files": _described(whole, excluded, splits),
    } | findings(data, library, outcome, splits, _columns(library), library.doubts)


def _empty_cells(library: Library, role: str) -> list[dict[str, str]]:
    names, labels = library.column(role), library.column("label")
    empty = set(product(set(names), set(labels))) - set(zip(names, labels, strict=True))
    return [{role: name, "label": label} for name, label in sorted(empty)]


def _described(whole: Library, excluded: set[str], splits: list[str]) -> list[dict[str, Any]]:
    """`splits` are those of the files that are not excluded."""
    in_turn = iter(splits)
    return [
        {"file": file.name, "code": file.code}
        | {role: getattr(file, role) for role in _DESCRIBED}
        | {"split": LEFT_OUT if file.code in excluded else next(in_turn), "excluded": file.code in excluded}
        | {"from": file.row or whole.origins["label"].partition(" level")[0], "others": file.others}
        for file in whole.files
    ]


def as_manifest(found: Mapping[str, Any]) -> list[list[Any]]:
    """Pictures that are left out only by today's split or priors keep a blank split, so that they can come back."""
    files = found["files"]
    others = list(dict.fromkeys(name for row in files for name in row["others"] if key(name) not in _WRITTEN))
    rows = (
        [
            row["file"],
            *(row[role] for role in _DESCRIBED),
            "" if row["split"] == LEFT_OUT and not row["excluded"] else row["split"],
            *(row["others"].get(name, "") for name in others),
            row["from"],
        ]
        for row in files
    )
    blank = [""] * (len(_DESCRIBED) + len(others) + 2)
    unlabelled = ([row["file"], *blank] for row in found["skipped"] if row["error"] == UNLABELLED)
    return [["path", *_DESCRIBED, "split", *others, ORIGIN], *rows, *unlabelled]


def _columns(library: Library) -> dict[str, Sequence[Any]]:
    files, about = library.files, library.summaries
    means = library.sketches.mean((2, 3))
    grey = np.ptp(library.sketches, axis=1).max((1, 2)) < _GREY
    columns: dict[str, Sequence[Any]] = {
        **{f"the {role}": library.column(role) for role in ("environment", "context", "visit")},
        "the files' format": np.char.decode(about["format"]).tolist(),
        "the pictures' size": [f"{width} × {height}" for width, height in about["size"].tolist()],
        "the pictures' count of pixels": about["size"].prod(1).tolist(),
        "the files' size in bytes": about["bytes"].tolist(),
        "the pictures' colour": np.where(grey, "grey", np.array(_TINTS)[means.argmax(1)]).tolist(),
    }
    del columns["the pictures' size" if len(np.unique(about["size"], axis=0)) > 30 else "the pictures' count of pixels"]
    for name in library.other_headings:
        columns[f"the column {name}"] = [file.others.get(name, "") for file in files]
    return columns


def _duplicates(library: Library, splits: list[str]) -> list[dict[str, Any]]:
    """Sets of equal pictures, then pairs that are nearly so. Those that straddle two splits come first."""
    equal = defaultdict(list)
    for index, code in enumerate(library.copies.tolist()):
        equal[code].append(index)
    sets = [(rows, True) for rows in equal.values() if len(rows) > 1]
    sets += [(pair, False) for pair in near_pairs(library.sketches, [rows[0] for rows in equal.values()])]
    found = [
        {
            "files": [library.files[row].name for row in rows],
            "splits": [splits[row] for row in rows],
            "exact": exact,
            "across_splits": len({splits[row] for row in rows}) > 1,
            "labels_differ": len({library.files[row].label for row in rows}) > 1,
        }
        for rows, exact in sets
    ]
    return sorted(found, key=lambda entry: not entry["across_splits"])


def summary(found: Mapping[str, Any]) -> list[str]:
    def pair(entry: Mapping[str, Any]) -> str:
        files = ", ".join(f"{file} ({split})" for file, split in zip(entry["files"], entry["splits"], strict=True))
        return f"{'copies' if entry['exact'] else 'near copies'}: {files}" + (
            "; their labels differ" if entry["labels_differ"] else ""
        )

    return [
        f"{found['images']:,} pictures in {len(found['classes']):,} classes, read as {found['layout']}",
        wording.listed("Empty cells", (", ".join(cell.values()) for cell in found["empty_cells"])),
        wording.listed("Duplicates", map(pair, found["duplicates"]), found["duplicate_count"]),
    ]
