"""Gather an audit's findings."""

import filecmp
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.analysis.metrics import with_absent, with_interval
from lacim_core.auditing import predictions, probes, selection
from lacim_core.auditing.classifiers import Classifier, Given, classifier_of
from lacim_core.auditing.forecasting import ANSWERS, forecast_of
from lacim_core.auditing.report import Report
from lacim_core.auditing.scores import Scored
from lacim_core.auditing.slices import slices_of
from lacim_core.config.recipe import Recipe
from lacim_core.data.statistics import mean_score
from lacim_core.domains.photos.images import READING, Images
from lacim_core.domains.photos.library import Library, pictures_at
from lacim_core.domains.photos.related import Related
from lacim_core.errors import unknown
from lacim_core.models.plan import Plan
from lacim_core.readers.layouts import NO_TABLE, Folder

SPLITS = ("auto", "test", "validation", "train", "all")
OPTIONS = (*READING, "exclude", "corrections", *ANSWERS)  # those of the images dataset that bear on an audit
_SAMPLED = 64  # pictures
_OBLONG = 1.2  # the longer side over the shorter


def audit(
    classifier: Any,
    data: str | os.PathLike[str],
    classes: Sequence[str] | None = None,
    *,
    size: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    bgr: bool = False,
    crop: float | None = None,
    split: str = "auto",
    layout: str = "auto",
    **reading: str,
) -> Report:
    """Find where a classifier of pictures fails, and what it leans on.

    `classifier` is a torch module or a function from (N, 3, size, size) floats to (N, classes) scores, a `Model` or
    its name, an ONNX file, or a table with the columns `path` and `prediction`. `data` is a folder, zip file or
    manifest of labelled pictures. `classes` names the outputs in order. Pixels are in 0-1, less `mean`, over `std`,
    and `bgr` then puts blue first. With `crop` it is given the centre square that takes that share of the shorter
    side. `split` says which pictures are scored: by default the data's test split, or else its
    validation split, or else all.
    `layout`, and options such as `columns` and `table`, say how to read the data, as for the images dataset.
    `confirm`, `dismiss`, `tags` and `context_names` are as for training, and choose the rule of the `forecast`.

    The report shows itself in a notebook, and has `save` and `to_json`.

    >>> def brightness(x):
    ...     return x.mean((1, 2, 3))[:, None] * torch.tensor([1.0, 0.0]) + torch.tensor([0.0, 0.6])
    >>> report = lacim.audit(brightness, pictures, classes=["cat", "dog"], size=32)
    >>> report.to_json()["groups"][0]["accuracy"]
    0.0
    >>> report.save(folder / "report.html")
    """
    classes, mean, std = (None if values is None else np.ravel(values).tolist() for values in (classes, mean, std))
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    is_table = isinstance(classifier, str | os.PathLike) and Path(classifier).suffix.lower() in predictions.SUFFIXES
    options = {"layout": layout} | reading
    if is_table and not reading.get("table") and _lies_among_class_folders(Path(classifier), Path(data)):
        options["table"] = NO_TABLE
    plan = Plan.of(Recipe("images", options=options, data=data))
    assert isinstance(plan.source, Images)
    library = plan.source.inventory(plan.data)
    subjects = Related(library, library.kept_together(library.copies), by_likeness=False).subject
    if is_table:
        name, at_hand, unseen = Path(classifier).name, None, None
        encoding = reading.get("encoding", "")
        answers, notes = predictions.read_predictions(Path(classifier), library.files, classes, encoding)
        split, rows = selection.to_score(library, sorted(answers), split, notes)
        if missing := sum(row not in answers for row, file in enumerate(library.files) if split in ("all", file.split)):
            notes.append(f"Pictures with no prediction, which are left out: {missing:,}.")
    else:
        sample = library.files[:: len(library.files) // _SAMPLED + 1]
        at_hand = classifier_of(classifier, Given(classes, size, mean, std, bgr, crop), partial(pictures_at, sample))
        name, notes = at_hand.name, [*at_hand.notes, *_if_squeezed(at_hand, library)]
        unseen = selection.unseen(at_hand, library, subjects, notes)
        if unseen is not None and split == "auto":
            split = "all"
        split, rows = selection.to_score(library, unseen or list(range(len(library.files))), split, notes)
        answers = probes.answers_of(at_hand, library, rows)
    scored = Scored(library, subjects, rows, answers)
    notes += _doubts(scored, subjects, answers, split)
    by_class = scored.classes()
    found = {"classifier": name, "split": split, **scored.score()}
    found |= {f"balanced_{part}": value for part, value in mean_score(by_class).items()}
    found |= {"classes": by_class, "groups": scored.groups()}
    found = with_absent(found, sorted(set(library.column("label"))))
    found["forecast"] = forecast_of(plan, scored, notes)
    found["may_have_trained"] = unseen is None and not selection.are_held_out(library, scored.files)
    slices, galleries = slices_of(scored, plan.data, notes)
    found |= {"slices": slices or [], "slices_tested": slices is not None, "notes": notes}
    wrong = {file.name: bool(miss) for file, miss in zip(scored.files, scored.wrong, strict=True)}
    report = Report(found, galleries, wrong, plan)
    return probes.probed(report, at_hand, scored) if at_hand else report


def _if_squeezed(classifier: Classifier, library: Library) -> list[str]:
    sizes = library.summaries["size"]
    if classifier.crop is not None or np.median(sizes.max(1) / sizes.min(1)) < _OBLONG:
        return []
    return ["The pictures were squeezed to a square. If it was trained on their centres, give a crop, such as 1."]


def _lies_among_class_folders(answers: Path, data: Path) -> bool:
    """Whether the data's only table is this one, or a copy of it, and the folders give the classes without it."""
    if not answers.is_file() or not data.expanduser().is_dir():
        return False
    folder = Folder(data.expanduser())
    tables = [path for path in folder.tables.values() if path.suffix != ".txt"]
    if len(tables) != 1 or not filecmp.cmp(tables[0], answers, shallow=False):
        return False
    # Beside a column of predictions, its labels may be the true ones, and the reader knows how to tell.
    return not predictions.has_answers_beside_labels(answers) and folder.by_classes is not None


def _doubts(scored: Scored, subjects: np.ndarray, answers: Mapping[int, str], split: str) -> list[str]:
    """What else a reader must know before trusting the figures."""
    library, notes = scored.library, []
    trained = subjects[[file.split == "train" for file in library.files]]
    if seen := int(np.isin(scored.subject, trained).sum()):
        notes.append(f"Pictures that are in the train split or share a subject with it, and may flatter it: {seen:,}.")
    validation = [row for row in answers if library.files[row].split == "validation"] if split == "test" else []
    if validation:
        own = Scored(library, subjects, validation, answers).score()
        notes.append(f"On the {len(validation):,} validation pictures it is right on {with_interval(own)}.")
    if strange := sorted(set(scored.said) - set(library.column("label"))):
        notes.append(f"These answers are no class of the data, and count as wrong: {', '.join(strange[:10])}.")
    if len(set(scored.said)) == 1 < len(set(scored.labels)):
        notes.append(f"It answers {scored.said[0]} for every picture: check that it is given them as it was trained.")
    notes += library.doubts
    if library.skipped:
        notes.append(f"Files or rows that were skipped: {len(library.skipped):,}. `lacim inspect` lists them.")
    return notes + [
        f"The table {name} was not read for labels: {why}."
        for name, why in library.ignored.items()
        if "predictions" in why
    ]
