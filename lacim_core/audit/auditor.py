"""Gather an audit's findings."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.audit import probes
from lacim_core.audit.classifiers import Classifier, Given, classifier_of
from lacim_core.audit.predictions import folded, read_predictions
from lacim_core.audit.report import Report, Sheet
from lacim_core.audit.slices import FEWEST_IN_A_CLASS, find_slices
from lacim_core.config.recipe import Recipe
from lacim_core.data import splits
from lacim_core.data.inventory import Frozen
from lacim_core.data.samples import Samples
from lacim_core.data.statistics import mean_interval, wilson
from lacim_core.data.store import Store
from lacim_core.domains.photos.images import Images
from lacim_core.domains.photos.library import Library, pictures_at
from lacim_core.errors import InputError
from lacim_core.models.embedding import embedded
from lacim_core.models.held_out import own_dataset
from lacim_core.models.plan import Plan
from lacim_core.networks import backbones
from lacim_core.readers import tables
from lacim_core.readers.listing import Item
from lacim_core.system import progress

_CHANGED, _MAPPED, _ON_A_SHEET = 96, 4, 16  # pictures
_MOST_VALUES = 30  # of a column; one with more is cut into thirds if it holds numbers, and else left out


def audit(
    classifier: Any,
    data: str | os.PathLike[str],
    classes: Sequence[str] | None = None,
    *,
    size: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    layout: str = "auto",
    **reading: str,
) -> Report:
    """Find where a classifier of pictures fails, and what it leans on.

    `classifier` is a torch module or a function from (N, 3, size, size) floats to (N, classes) scores, a `Model` or
    its name, an ONNX file, or a table with the columns `path` and `prediction`. `data` is a folder, zip file or
    manifest of labelled pictures. `classes` names the outputs in order. Pixels are in 0-1, less `mean`, over `std`.
    `layout`, and options such as `columns` and `table`, say how to read the data, as for the images dataset.

    The report shows itself in a notebook, and has `save` and `to_json`.

    >>> def brightness(x):
    ...     return x.mean((1, 2, 3))[:, None] * torch.tensor([1.0, 0.0]) + torch.tensor([0.0, 0.6])
    >>> report = lacim.audit(brightness, pictures, classes=["cat", "dog"], size=32)
    >>> report.to_json()["groups"][0]["accuracy"]
    0.0
    >>> report.save(folder / "report.html")
    """
    classes, mean, std = (None if values is None else np.ravel(values).tolist() for values in (classes, mean, std))
    plan = Plan.of(Recipe("images", "lacim-d", options={"anchor": "learned", "layout": layout} | reading, data=data))
    assert isinstance(plan.source, Images)
    library = plan.source.library(plan.data)
    if isinstance(classifier, str | os.PathLike) and Path(classifier).suffix.lower() in tables.SUFFIXES:
        name, at_hand = Path(classifier).name, None
        answers, notes = read_predictions(Path(classifier), library.items, classes)
    else:
        at_hand = classifier_of(classifier, Given(classes, size, mean, std))
        name, (answers, notes) = at_hand.name, _answers(at_hand, library, plan)
    rows = sorted(answers)
    items, said = [library.items[row] for row in rows], [answers[row] for row in rows]
    wrong = np.array([item.label != answer for item, answer in zip(items, said, strict=True)])
    if strange := sorted(set(said) - {item.label for item in library.items}):
        notes.append(f"These answers are no class of the data, and count as wrong: {', '.join(strange[:10])}.")
    if library.skipped:
        notes.append(f"Files or rows that were skipped: {len(library.skipped):,}. `lacim inspect` lists them.")
    columns = _columns(items)
    by_class = _groups(items, {"": ["all"] * len(items)}, wrong)
    found = {
        "classifier": name,
        **_score(wrong),
        "balanced_accuracy": float(np.mean([c["accuracy"] for c in by_class])),
    }
    found["balanced_interval"] = mean_interval([(row["accuracy"], *row["interval"]) for row in by_class])
    found["classes"] = [{key: row[key] for key in ("label", "accuracy", "interval", "count")} for row in by_class]
    found["groups"] = _groups(items, columns, wrong)
    slices, sheets = _slices(library, rows, said, wrong, columns, notes)
    found |= {"slices": slices or [], "slices_tested": slices is not None}
    report = Report(
        found | {"notes": notes}, sheets, {item.name: bool(miss) for item, miss in zip(items, wrong, strict=True)}, plan
    )
    return _probed(report, at_hand, items, said, wrong) if at_hand else report


def _answers(classifier: Classifier, library: Library, plan: Plan) -> tuple[dict[int, str], list[str]]:
    labels, notes = {folded(item.label): item.label for item in library.items}, list(classifier.notes)
    if not labels.keys() & set(map(folded, classifier.classes)):
        raise InputError(
            f"{classifier.name} knows {', '.join(classifier.classes[:5])}, and the pictures' classes are "
            f"{', '.join(sorted(labels.values())[:5])}"
        )
    rows = list(range(len(library.items)))
    if trained := _trained_on(classifier, library, notes):
        rows = [row for row in rows if library.digests[row] not in trained]
        notes.append(f"Pictures that this model trained on, which are left out: {len(library.items) - len(rows):,}.")
        if not rows:
            raise InputError(f"{classifier.name} trained on every one of these pictures")
    batches = [rows[start : start + 64] for start in range(0, len(rows), 64)]
    answers = {}
    for batch in progress.counted("Asking the classifier", batches, len(batches)):
        x = pictures_at([library.items[row] for row in batch], classifier.side)
        for row, index in zip(batch, probes.answers_to(classifier, x).tolist(), strict=True):
            answers[row] = labels.get(folded(classifier.classes[index]), classifier.classes[index])
    return answers, notes


def _trained_on(classifier: Classifier, library: Library, notes: list[str]) -> set[bytes]:
    """Of these pictures, the digests of those that are known to have been in its training set."""
    model = classifier.model
    if model is None or not isinstance(model.source, Images) or model.plan.data is None:
        notes.append("Any picture that the classifier trained on flatters it.")
        return set()
    splits = model.frozen.splits if model.frozen else {}
    if not model.frozen:
        try:
            dataset = own_dataset(model)
        except InputError:
            notes.append("Its training data could not be read, so pictures that it trained on may flatter it.")
            return set()
        splits = Frozen.of(dataset).splits
    files = zip(library.inventory().files, library.digests, strict=True)
    return {pixels for file, pixels in files if splits.get(file.digest) == "train"}


def _score(wrong: np.ndarray) -> dict[str, Any]:
    accuracy = 1 - float(wrong.mean())
    return {"accuracy": accuracy, "interval": wilson(accuracy, len(wrong)), "count": len(wrong)}


def _columns(items: list[Item]) -> dict[str, list[str]]:
    """Each recorded column that divides the pictures into a few groups."""
    columns = {role: [getattr(item, role) for item in items] for role in ("environment", "context", "split")}
    columns |= {name: [item.others[index][1] for item in items] for index, (name, _) in enumerate(items[0].others)}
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


def _groups(items: list[Item], columns: dict[str, list[str]], wrong: np.ndarray) -> list[dict[str, Any]]:
    members = defaultdict(list)
    for name, cells in columns.items():
        for index, (item, cell) in enumerate(zip(items, cells, strict=True)):
            members[name, cell, item.label].append(index)
    groups = [
        {"by": by, "value": value, "label": label} | _score(wrong[rows]) for (by, value, label), rows in members.items()
    ]
    return sorted(groups, key=lambda group: (group["accuracy"], -group["count"]))


def _slices(
    library: Library,
    rows: list[int],
    said: list[str],
    wrong: np.ndarray,
    columns: dict[str, list[str]],
    notes: list[str],
) -> tuple[list[dict[str, Any]] | None, list[Sheet]]:
    """None if they could not be looked for."""
    items = [library.items[row] for row in rows]
    # Pictures of one subject fail together, and would pass for a slice of their own.
    single = np.unique(
        splits.linked(
            splits.codes([item.subject or i for i, item in enumerate(items)]),
            splits.codes([library.digests[row] for row in rows]),
        ),
        return_index=True,
    )[1]
    keys, y = torch.tensor(rows)[single], torch.from_numpy(splits.codes([item.label for item in items]))[single]
    if y.bincount().max() < FEWEST_IN_A_CLASS:
        notes.append(f"Slices were not looked for, since no class has {FEWEST_IN_A_CLASS} subjects.")
        return None, []
    store = Store((3, library.side, library.side), library.pixels)
    try:
        features = embedded(backbones.load(network := backbones.at_hand()), Samples(keys, y, y, keys, y, store=store)).x
    except backbones.MissingBackbone as error:
        notes.append(f"Slices were not looked for, since {error}.")
        return None, []
    notes += [backbones.FALLBACK_NOTE] if network == backbones.FALLBACK else []
    found = []
    slices = find_slices(features, y, torch.from_numpy(wrong[single]))
    taken = {int(single[row]) for one in slices for row in one.rows}
    for one in slices:
        own, label = single[one.rows], items[single[one.rows[0]]].label
        rest = [index for index, item in enumerate(items) if item.label == label and index not in taken]
        about = {
            "label": label,
            **_score(wrong[own]),
            "rest_accuracy": _score(wrong[rest])["accuracy"],
            "p_value": one.p_value,
        }
        about |= {"mostly": _mostly(columns, own, rest), "files": [items[index].name for index in own]}
        shown = own[:: max(len(own) // _ON_A_SHEET, 1)][:_ON_A_SHEET]
        captions = [f"{said[index]} {'✗' if wrong[index] else '✓'}" for index in shown]
        found.append((about, Sheet(list(store.load(torch.tensor(rows)[shown])[0]), captions)))
    found.sort(key=lambda pair: pair[0]["accuracy"])
    return [about for about, _ in found], [sheet for _, sheet in found]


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


def _probed(report: Report, classifier: Classifier, items: list[Item], said: list[str], wrong: np.ndarray) -> Report:
    def shown(indices: Sequence[int]) -> tuple[Tensor, Tensor]:
        names = [folded(name) for name in classifier.classes]
        answers = torch.tensor([names.index(folded(said[index])) for index in indices])
        return pictures_at([items[index] for index in indices], classifier.side), answers

    order = np.random.default_rng(0).permutation(len(items))
    changes, examples = probes.survival(classifier, *shown(order[:_CHANGED].tolist()))
    worst = {name for found in report.found["slices"][:1] for name in found["files"]}
    telling = sorted(order.tolist(), key=lambda index: (not wrong[index], items[index].name not in worst))[:_MAPPED]
    x, answers = shown(telling)
    how, maps = probes.maps(classifier, x, answers)
    captions = [text for i in telling for text in (items[i].label, f"why {said[i]} {'✗' if wrong[i] else '✓'}")]
    return replace(
        report,
        found=report.found | {"changes": changes, "saliency": how},
        changed={name: Sheet(list(pair), ["as it is", name]) for name, pair in examples.items()},
        maps=Sheet([image for pair in zip(x, maps, strict=True) for image in pair], captions),
    )
