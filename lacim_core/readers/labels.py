"""One label for each picture, in one spelling."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from lacim_core.errors import Ambiguous
from lacim_core.readers.listing import File, Listing, folded
from lacim_core.readers.tables import key

LEAVE_OUT, COMBINE, AS_WRITTEN = SEVERAL = ("leave-out", "combine", "as-written")
_PLURALS = {"labels", "tags", "classes", "categories", "findings", "findinglabels", "attributes", "genres"}


def in_one_spelling(files: list[File]) -> list[File]:
    """Labels that are spelt alike are one class, under the commonest spelling that has no stray stop or wide letter."""
    labels = [label for label, _ in Counter(file.label for file in files).most_common()]
    labels.sort(key=lambda label: (label.endswith(tuple(".,;:")), not unicodedata.is_normalized("NFKC", label)))
    best = {folded(label): label for label in reversed(labels)}
    spelling = {label: best[folded(label)] for label in labels}
    return [file if (own := spelling[file.label]) == file.label else replace(file, label=own) for file in files]


def one_for_each(listing: Listing, several: str, root: Path) -> Listing:
    """Each picture of a table once, though it has a row for each of its boxes or labels, or several in a cell.

    Rows that put one picture in different environments or splits were meant so, and stay.
    """
    if several == AS_WRITTEN or "label" not in listing.columns:
        return listing
    parts = _parts({file.label for file in listing.files if file.row}, key(listing.columns["label"]) in _PLURALS)
    rows = defaultdict(list)
    for file in listing.files:
        rows[file.path, file.environment, file.context, file.split].append(file)
    files, mixed = [], {}
    for first, *others in rows.values():
        labels = {folded(label): label for file in (*others, first) for label in parts.get(file.label, [file.label])}
        label = "|".join(labels[name] for name in sorted(labels))
        if len(labels) > 1:
            mixed[first.name] = f"it has several labels: {label[:80]}"
        if len(labels) == 1 or several == COMBINE:
            files.append(first if label == first.label else replace(first, label=label))
    notes = list(listing.notes)
    if repeats := len(listing.files) - len(rows):
        notes.append(f"Rows that list a picture again, which is counted once: {repeats:,}.")
    if mixed and several == COMBINE:
        notes.append(f"Pictures with several labels, each combination of which is a class: {len(mixed):,}.")
    elif mixed:
        name = next(iter(mixed))
        said = f"{len(mixed):,} of {len(rows):,} pictures have several labels, such as {name}, and a model gives one"
        if len(mixed) > len(rows) / 2:
            choices = {"each combination is a class": {"several_labels": COMBINE}}
            raise Ambiguous(f"{root}: {said}", choices, {"several_labels": AS_WRITTEN})
        notes.append(f"{said}. They are left out. To make each combination a class, set several_labels={COMBINE}.")
    skipped = listing.skipped | ({} if several == COMBINE else mixed)
    return replace(listing, files=files, skipped=skipped, notes=tuple(notes))


def _parts(cells: Collection[str], is_plural: bool) -> dict[str, list[str]]:
    """The labels in each cell. A space or a comma may as well be part of one name, as in `sea lion`."""
    alone = {folded(cell) for cell in cells}
    words = {cell: re.split(r"[\s,]+", cell) for cell in cells}
    # Names with spaces bring new words, and lists only mix the same ones.
    are_lists = is_plural and len(cells) > len(set().union(*words.values())) and len(set(map(len, words.values()))) > 1
    found = {}
    for cell in cells:
        if bracketed := re.fullmatch(r"\[(.+)]", cell):
            found[cell] = _split(r",", bracketed[1])
        elif re.search(r"[|;]", cell.strip("|;")):
            found[cell] = _split(r"[|;]", cell)
        elif not re.fullmatch(r"\d+[,+/]\d+", cell):  # a decimal, a grade or a fraction
            readings = (_split(marks, cell) for marks in (r"[,+/&、]", r"[\s,]"))
            listed = next((own for own in readings if own[1:] and alone.issuperset(map(folded, own))), None)
            found[cell] = listed or (words[cell] if are_lists else [cell])
    return {cell: own or [cell] for cell, own in found.items()}


def _split(marks: str, cell: str) -> list[str]:
    return [name for part in re.split(marks, cell) if (name := part.strip(" '\""))]
