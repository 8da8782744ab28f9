"""Gather an audit's findings."""

import filecmp
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.analysis.metrics import scores_by, with_absent, with_interval
from lacim_core.auditing import predictions, probes
from lacim_core.auditing.classifiers import Classifier, Given, classifier_of
from lacim_core.auditing.forecasting import forecast_of
from lacim_core.auditing.report import Gallery, Report, balanced_score
from lacim_core.auditing.slices import FEWEST_IN_A_CLASS, find_slices
from lacim_core.config.recipe import Recipe
from lacim_core.data import splits
from lacim_core.data.record import Frozen
from lacim_core.data.samples import Samples
from lacim_core.data.store import Store
from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.library import Library, pictures_at
from lacim_core.domains.photos.related import Related
from lacim_core.errors import InputError, unknown
from lacim_core.models.embedding import embedded
from lacim_core.models.held_out import own_dataset
from lacim_core.models.plan import Plan
from lacim_core.networks import backbones
from lacim_core.readers.layouts import NO_TABLE, Folder
from lacim_core.readers.listing import PREDICTION_HEADINGS, SCORE_HEADINGS, File, folded
from lacim_core.readers.tables import key
from lacim_core.system import progress

SPLITS = ("auto", "test", "validation", "train", "all")
_CHANGED, _MAPPED, _SHOWN, _SAMPLED = 96, 4, 16, 64  # pictures
_OBLONG = 1.2  # the longer side over the shorter
_MOST_VALUES = 30  # of a column; one with more is cut into thirds if it holds numbers, and else left out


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
    library, notes = plan.source.inventory(plan.data), list[str]()
    if is_table:
        name, at_hand, unseen = Path(classifier).name, None, None
        answers, notes = predictions.read_predictions(
            Path(classifier), library.files, classes, reading.get("encoding", "")
        )
        split, rows = _to_score(library, sorted(answers), split, notes)
        if missing := sum(row not in answers for row, file in enumerate(library.files) if split in ("all", file.split)):
            notes.append(f"Pictures with no prediction, which are left out: {missing:,}.")
    else:
        sample = library.files[:: len(library.files) // _SAMPLED + 1]
        at_hand = classifier_of(classifier, Given(classes, size, mean, std, bgr, crop), partial(pictures_at, sample))
        name, notes = at_hand.name, [*at_hand.notes, *_if_squeezed(at_hand, library)]
        if (unseen := _unseen(at_hand, library, notes)) is not None:
            split = "all" if split == "auto" else split
        split, rows = _to_score(library, unseen or list(range(len(library.files))), split, notes)
        answers = _answers(at_hand, library, rows)
    scored = _Scored.of(library, rows, answers)
    notes += _doubts(library, scored, answers, split)
    columns, everything = _columns(scored.files), [""] * len(rows)
    by_class = [
        {name: row[name] for name in row if name not in ("by", "value")} for row in _groups(scored, {"": everything})
    ]
    found = {"classifier": name, "split": split, **scored.score(np.arange(len(rows)))}
    found |= {f"balanced_{part}": value for part, value in balanced_score(by_class).items()}
    found |= {"classes": by_class, "groups": _groups(scored, columns)}
    found = with_absent(found, sorted({file.label for file in library.files}))
    hits, subjects = torch.from_numpy(~scored.wrong), torch.from_numpy(scored.subject)
    found["forecast"] = forecast_of(plan, rows, scored.files, hits, subjects, notes)
    found["may_have_trained"] = unseen is None and not _are_held_out(library, scored.files)
    slices, galleries = _slices(library, plan.data, scored, columns, notes)
    found |= {"slices": slices or [], "slices_tested": slices is not None, "notes": notes}
    wrong = {file.name: bool(miss) for file, miss in zip(scored.files, scored.wrong, strict=True)}
    report = Report(found, galleries, wrong, plan)
    return _probed(report, at_hand, scored.files, scored.said, scored.wrong) if at_hand else report


@dataclass(frozen=True)
class _Scored:
    """Some of a library's pictures, with the classifier's answer for each."""

    rows: list[int]
    files: list[File]
    said: list[str]
    wrong: np.ndarray
    subject: np.ndarray  # Related pictures, and a picture's copies, fail together.

    @classmethod
    def of(cls, library: Library, rows: list[int], answers: dict[int, str]) -> "_Scored":
        files, said = [library.files[row] for row in rows], [answers[row] for row in rows]
        wrong = np.array([file.label != answer for file, answer in zip(files, said, strict=True)])
        return cls(rows, files, said, wrong, _subjects(library)[rows])

    def scores(self, among: np.ndarray, group: np.ndarray) -> list[dict[str, Any]]:
        """For each of the codes in `group`, which has one for each of the pictures `among` these."""
        columns = map(torch.from_numpy, (group, ~self.wrong[among], self.subject[among], np.ones(len(among))))
        sizes = np.bincount(group).tolist()
        return [own | {"count": sizes[code], "subjects": own["count"]} for code, own in scores_by(*columns).items()]

    def score(self, among: np.ndarray) -> dict[str, Any]:
        return self.scores(among, np.zeros(len(among), np.int64))[0]


def _subjects(library: Library) -> np.ndarray:
    named = splits.codes([file.subject or row for row, file in enumerate(library.files)])
    return Related(library, splits.linked(named, library.copies), by_likeness=False).subject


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


def _to_score(library: Library, rows: list[int], split: str, notes: list[str]) -> tuple[str, list[int]]:
    """One split of the data's own, since a classifier does better on what it trained on or was chosen by."""
    given = {library.files[row].split for row in rows}
    if split == "auto":
        split = next((name for name in ("test", "validation") if name in given), "all")
        rows = [row for row in rows if library.files[row].split != "train"] if given == {"", "train"} else rows
        if given == {"train"}:
            split = "train"
    if split != "all" and not (rows := [row for row in rows if library.files[row].split == split]):
        raise InputError(f"split: no picture that has an answer is in the split {split}")
    if left := sorted(given - {library.files[row].split for row in rows}):
        notes.append(f"The pictures of {' and '.join(name or 'no split' for name in left)} are not scored with these.")
    if split in ("test", "validation"):
        trained = {digest for digest, file in zip(library.copies, library.files, strict=True) if file.split == "train"}
        if 0 < len(fresh := [row for row in rows if library.copies[row] not in trained]) < len(rows):
            notes.append(f"Copies of training pictures, which are left out: {len(rows) - len(fresh):,}.")
            rows = fresh
    return split, rows


def _are_held_out(library: Library, scored: list[File]) -> bool:
    """Whether the data itself keeps these pictures apart from those for training."""
    theirs = {file.split for file in scored}
    marks_training = any(file.split == "train" for file in library.files)
    return "train" not in theirs and (marks_training or "" not in theirs)


def _doubts(library: Library, scored: _Scored, answers: dict[int, str], split: str) -> list[str]:
    """What else a reader must know before trusting the figures."""
    notes, subjects, labels = [], _subjects(library), {file.label for file in library.files}
    trained = subjects[[file.split == "train" for file in library.files]]
    if seen := int(np.isin(scored.subject, trained).sum()):
        notes.append(f"Pictures that are in the train split or share a subject with it, and may flatter it: {seen:,}.")
    validation = [row for row in answers if library.files[row].split == "validation"] if split == "test" else []
    if validation:
        own = _Scored.of(library, validation, answers).score(np.arange(len(validation)))
        notes.append(f"On the {len(validation):,} validation pictures it is right on {with_interval(own)}.")
    if strange := sorted(set(scored.said) - labels):
        notes.append(f"These answers are no class of the data, and count as wrong: {', '.join(strange[:10])}.")
    if len(set(scored.said)) == 1 < len({file.label for file in scored.files}):
        notes.append(f"It answers {scored.said[0]} for every picture: check that it is given them as it was trained.")
    notes += library.doubts
    if library.skipped:
        notes.append(f"Files or rows that were skipped: {len(library.skipped):,}. `lacim inspect` lists them.")
    return notes + [
        f"The table {name} was not read for labels: {why}."
        for name, why in library.ignored.items()
        if "predictions" in why
    ]


def _answers(classifier: Classifier, library: Library, rows: list[int]) -> dict[int, str]:
    labels = {folded(file.label): file.label for file in library.files}
    if not labels.keys() & set(map(folded, classifier.classes)):
        raise InputError(
            f"{classifier.name} knows {', '.join(classifier.classes[:5])}, and the pictures' classes are "
            f"{', '.join(sorted(labels.values())[:5])}"
        )
    batches = [rows[start : start + 64] for start in range(0, len(rows), 64)]
    answers = {}
    for batch in progress.counted("Asking the classifier", batches, len(batches)):
        x = pictures_at([library.files[row] for row in batch], classifier.side, classifier.crop)
        for row, index in zip(batch, probes.answers_to(classifier, x).tolist(), strict=True):
            answers[row] = labels.get(folded(classifier.classes[index]), classifier.classes[index])
    return answers


def _unseen(classifier: Classifier, library: Library, notes: list[str]) -> list[int] | None:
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
    subjects = _subjects(library)
    seen = np.isin(subjects, subjects[[known.get(file.digest, "test") != "test" for file in library.files]])
    if seen.all():
        raise InputError(f"{classifier.name} trained on every one of these pictures")
    if seen.any():
        notes.append(f"Pictures that this model was trained or validated on, which are left out: {seen.sum():,}.")
    return np.flatnonzero(~seen).tolist()


def _columns(files: list[File]) -> dict[str, list[str]]:
    """Each recorded column that divides the pictures into a few groups."""
    columns = {role: [getattr(file, role) for file in files] for role in ("environment", "context", "split")}
    others = [dict(file.others) for file in files]
    answers = set(map(key, (*PREDICTION_HEADINGS, *SCORE_HEADINGS)))  # Errors follow those by definition.
    columns |= {name: [row.get(name, "") for row in others] for name in others[0] if key(name) not in answers}
    for name, cells in columns.items():
        if len(set(cells)) > _MOST_VALUES:
            columns[name] = _in_thirds(cells)
    return {name: [cell or "not recorded" for cell in cells] for name, cells in columns.items() if len(set(cells)) > 1}


def _in_thirds(cells: list[str]) -> list[str]:
    try:
        values = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return []
    low, high = np.nanquantile(values, [1 / 3, 2 / 3])
    names = f"under {low:.4g}", f"{low:.4g} to {high:.4g}", f"over {high:.4g}"
    return ["" if np.isnan(value) else names[int(value >= low) + int(value > high)] for value in values]


def _groups(scored: _Scored, columns: dict[str, list[str]]) -> list[dict[str, Any]]:
    groups = []
    for by, cells in columns.items():
        pairs = [(cell, file.label) for cell, file in zip(cells, scored.files, strict=True)]
        scores = scored.scores(np.arange(len(pairs)), splits.codes(pairs))
        groups += [
            {"by": by, "value": value, "label": label} | own
            for (value, label), own in zip(dict.fromkeys(pairs), scores, strict=True)
        ]
    return sorted(groups, key=lambda group: (group["accuracy"], -group["count"]))


def _slices(
    library: Library, data: Path | None, scored: _Scored, columns: dict[str, list[str]], notes: list[str]
) -> tuple[list[dict[str, Any]] | None, list[Gallery]]:
    """None if they could not be looked for."""
    rows, files, said, wrong = scored.rows, scored.files, scored.said, scored.wrong
    # Pictures of one subject would pass for a slice of their own.
    single = np.unique(scored.subject, return_index=True)[1]
    keys, y = torch.tensor(rows)[single], torch.from_numpy(splits.codes([file.label for file in files]))[single]
    if y.bincount().max() < FEWEST_IN_A_CLASS:
        notes.append(f"Slices were not looked for, since no class has {FEWEST_IN_A_CLASS} subjects.")
        return None, []
    store = Store((3, library.side, library.side), library.pixels)
    try:
        backbone = backbones.load(backbones.DEFAULT, in_parts=True)  # as for the forecast, so that one pass serves both
        features = embedded(backbone, Samples(keys, y, y, keys, y, store=store), data).x.chunk(backbone.parts, 1)[0]
    except backbones.MissingBackbone as error:
        notes.append(f"Slices were not looked for, since {error}.")
        return None, []
    found = []
    slices = find_slices(features, y, torch.from_numpy(wrong[single]))
    taken = {int(single[row]) for one in slices for row in one.rows}
    for one in slices:
        own, label = single[one.rows], files[single[one.rows[0]]].label
        rest = [index for index, file in enumerate(files) if file.label == label and index not in taken]
        about = {
            "label": label,
            **scored.score(own),
            "rest_accuracy": float(1 - wrong[rest].mean()),
            "p_value": one.p_value,
        }
        about |= {"mostly": _mostly(columns, own, rest), "files": [files[index].name for index in own]}
        shown = own[:: max(len(own) // _SHOWN, 1)][:_SHOWN]
        captions = [f"{said[index]} {'✗' if wrong[index] else '✓'}" for index in shown]
        found.append((about, Gallery(list(store.load(torch.tensor(rows)[shown])[0]), captions)))
    found.sort(key=lambda pair: pair[0]["accuracy"])
    return [about for about, _ in found], [gallery for _, gallery in found]


def _mostly(columns: dict[str, list[str]], own: np.ndarray, rest: list[int]) -> dict[str, Any] | None:
    """The recorded value that most sets a slice apart from the rest of its class, if one does."""
    options = [
        (share - float((cells[rest] == value).mean()), {"by": name, "value": str(value), "share": share})
        for name, cells in ((name, np.array(cells)) for name, cells in columns.items())
        for value in np.unique(cells[own])
        for share in [float((cells[own] == value).mean())]
    ]
    gap, best = max(options, key=lambda option: option[0], default=(0, None))
    return best if gap >= 0.4 else None


def _probed(report: Report, classifier: Classifier, files: list[File], said: list[str], wrong: np.ndarray) -> Report:
    def shown(indices: Sequence[int]) -> tuple[Tensor, Tensor]:
        names = [folded(name) for name in classifier.classes]
        answers = torch.tensor([names.index(folded(said[index])) for index in indices])
        return pictures_at([files[index] for index in indices], classifier.side, classifier.crop), answers

    order = np.random.default_rng(0).permutation(len(files))
    changes, examples = probes.survival(classifier, *shown(order[:_CHANGED].tolist()))
    worst = {name for found in report.found["slices"][:1] for name in found["files"]}
    telling = sorted(order.tolist(), key=lambda index: (not wrong[index], files[index].name not in worst))[:_MAPPED]
    x, answers = shown(telling)
    how, maps = probes.maps(classifier, x, answers)
    captions = [text for i in telling for text in (files[i].label, f"why {said[i]} {'✗' if wrong[i] else '✓'}")]
    return replace(
        report,
        found=report.found | {"changes": changes, "saliency": how},
        changed={name: Gallery(list(pair), ["as it is", name]) for name, pair in examples.items()},
        maps=Gallery([image for pair in zip(x, maps, strict=True) for image in pair], captions),
    )
