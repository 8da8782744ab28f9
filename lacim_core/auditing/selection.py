"""Choose the pictures that a classifier is scored on, leaving out those that would flatter it."""

import numpy as np

from lacim_core.auditing.classifiers import Classifier
from lacim_core.data.record import Frozen
from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.library import Library
from lacim_core.errors import InputError
from lacim_core.models.held_out import own_dataset
from lacim_core.readers.listing import File


def to_score(library: Library, rows: list[int], split: str, notes: list[str]) -> tuple[str, list[int]]:
    """One split of the data's own, since a classifier does better on what it trained on or was chosen by."""
    marks = library.column("split")
    given = {marks[row] for row in rows}
    if split == "auto" and given == {"train"}:
        split = "train"
    elif split == "auto":
        split = next((name for name in ("test", "validation") if name in given), "all")
        rows = [row for row in rows if not marks[row]] if given == {"", "train"} else rows
    if split != "all" and not (rows := [row for row in rows if marks[row] == split]):
        raise InputError(f"split: no picture that has an answer is in the split {split}")
    if left := sorted(given - {marks[row] for row in rows}):
        notes.append(f"The pictures of {' and '.join(name or 'no split' for name in left)} are not scored with these.")
    if split in ("test", "validation"):
        is_copy = np.isin(library.copies, library.copies[np.array(marks) == "train"])
        fresh = [row for row in rows if not is_copy[row]]
        if 0 < len(fresh) < len(rows):
            notes.append(f"Copies of training pictures, which are left out: {len(rows) - len(fresh):,}.")
            rows = fresh
    return split, rows


def are_held_out(library: Library, scored: list[File]) -> bool:
    """Whether the data itself keeps these pictures apart from those for training."""
    theirs = {file.split for file in scored}
    return "train" not in theirs and ("train" in library.column("split") or "" not in theirs)


def unseen(classifier: Classifier, library: Library, subjects: np.ndarray, notes: list[str]) -> list[int] | None:
    """The pictures of subjects that one of our models was neither trained nor validated on. None if that is unknown."""
    model = classifier.model
    if model is None or not isinstance(model.source, Images) or model.plan.data is None:
        notes.append("Any picture that the classifier trained on flatters it.")
        return None
    try:
        known = (model.frozen or Frozen.of(own_dataset(model))).splits
    except InputError:
        notes.append("Its training data could not be read, so pictures that it trained on may flatter it.")
        return None
    seen = np.isin(subjects, subjects[[known.get(file.digest, "test") != "test" for file in library.files]])
    if seen.all():
        raise InputError(f"{classifier.name} trained on every one of these pictures")
    if seen.any():
        notes.append(f"Pictures that this model was trained or validated on, which are left out: {seen.sum():,}.")
    return np.flatnonzero(~seen).tolist()
