"""Check a user's arrays, and make a dataset of them."""

import hashlib
import os
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lacim_core.data import splits
from lacim_core.data.samples import DataSpec, Prepared, Samples
from lacim_core.errors import InputError, unknown
from lacim_core.readers.images import Picture, as_picture
from lacim_core.readers.vectors import as_array, as_vector

KINDS = ("vectors", "features", "images", "volumes")
MAX_CLASSES, MAX_ENVIRONMENTS = 1000, 64
FEATURES_FROM = 128  # values in a row
_MOST_WHOLE_LABELS = 20  # Floats with more different values than this are measurements, even if all are whole.
_CHANNELS = (1, 3)
_BY_CHANCE = 0.05  # the share of rows that chance would repeat
_FEWEST_DIFFERENT = 12  # rows or shades; so few are categories


def split_arrays(
    x: Any, y: Any, environment: Any, test_environment: Any, context: Any, ds: Any, subject: Any, kind: str | None
) -> tuple[DataSpec, list[Samples], tuple[str, ...]]:
    """The spec, the three splits and the notes of `Dataset.from_arrays`."""
    inputs, kind = as_inputs(x, kind, "x")
    count = len(inputs)
    classes, targets, labels = _labels(y, count)
    environments, where = _named(np.zeros(count, int) if environment is None else environment, "environment", count)
    if len(environments) > MAX_ENVIRONMENTS:
        raise InputError(f"environment has {len(environments):,} different values, and the limit is {MAX_ENVIRONMENTS}")
    contexts, shown = ((), None) if context is None else _named(context, "context", count)
    who = np.arange(count) if subject is None else _named(subject, "subject", count)[1]
    copies, notes = _copies(inputs, kind, labels if classes else None)
    who = splits.linked(who, copies)
    cell = (labels if classes else 0) * len(environments) + where
    if np.size(test_environment) != 1:
        raise InputError("test_environment: give one, and to hold out several give them one name in environment")
    named = "" if test_environment is None else _text(np.asarray(test_environment).item())
    if_alone = f"test_environment: every row is in the environment {environments[0]}, so none is left for training"
    splitter = splits.Splitter("Rows", who, notes, np.full(count, ""), np.ones(count, bool))
    test = splitter.test(splits.Environments(environments, where, if_alone=if_alone), cell, named)
    train, validation = splitter.rest(test, cell)
    if len(classes) > _MOST_WHOLE_LABELS and _array(y, "y").dtype.kind in "iu":
        notes.append(f"y was taken as {len(classes):,} classes. To predict it as a measurement, give it as floats.")
    titles = ("All",) if environment is None else environments
    names, index, validation = splitter.trained_environments(titles, where, train, validation)
    index[test] = -1
    if not (test.any() and validation.any()) or (classes and len(set(labels[train].tolist())) < 2):
        raise InputError(f"{count} rows are too few to hold some out, and still train on two values of y")
    if absent := [classes[code] for code in np.setdiff1d(labels, labels[train])] if classes else []:
        notes.append(f"No training row has the class {', '.join(absent[:10])}, so it is never answered.")
    attributes, values = _attributes(ds, names, index, train)
    units: tuple[tuple[float, float], ...] = ()
    if targets:
        if (constant := np.ptp(labels[train], axis=0) <= 1e-12 * np.abs(labels[train]).max(0)).any():
            which = "y" if len(targets) == 1 else f"column {constant.argmax() + 1} of y"
            raise InputError(f"{which} has the same value in every training row, so there is nothing to predict")
        mean, spread = labels[train].mean(0), labels[train].std(0)
        labels = ((labels - mean) / spread).astype(np.float32)
        units = tuple(zip(mean.tolist(), spread.tolist(), strict=True))
    answers, homes, subjects, table = map(torch.from_numpy, (labels, index, who, values))
    recorded = None if shown is None else torch.from_numpy(shown)
    rows = Samples(inputs, answers, homes, subjects, torch.ones(count), recorded, table)
    headings = tuple(map(str, getattr(x, "columns", ())))
    parts = [rows[splits.shuffled(mask)] for mask in (train, validation, test)]
    spec = DataSpec(rows.shape, classes, contexts, names, attributes, parts[0].environment_means(), targets)
    return replace(spec, arrays=kind, columns=headings, target_units=units), list(parts), tuple(notes)


def as_inputs(given: Any, kind: str | None, name: str) -> tuple[Tensor, str]:
    """Many inputs as (N, D) numbers, or as (N, C, *sides) in 0-1; and their kind."""
    x = _numbers(given, name)
    if kind is None:
        kind = {2: "vectors", 3: "images", 4: "images", 5: "volumes"}.get(x.ndim, "")
        kind = "features" if kind == "vectors" and x.shape[1] >= FEATURES_FROM else kind
        if not kind:
            raise InputError(f"{name} is shaped {x.shape}: give one row for each input, as (N, D) or (N, C, *sides)")
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    if kind in ("vectors", "features"):
        if x.ndim != 2:
            raise InputError(f"{name} is shaped {x.shape}, and {kind} are (N, D)")
        return torch.from_numpy(x.astype(np.float32)), kind
    axes = 2 if kind == "images" else 3
    if x.ndim == axes + 1:
        x = x[:, None]
    elif x.ndim != axes + 2 or (x.shape[1] in _CHANNELS) == (x.shape[-1] in _CHANNELS):
        raise InputError(
            f"{name} is shaped {x.shape}: {kind} need {axes} sides, and perhaps 1 or 3 channels before or after them. "
            'For volumes with no channels, give kind="volumes"'
        )
    elif x.shape[-1] in _CHANNELS:
        x = np.moveaxis(x, -1, 1)
    top = 255 if x.dtype == np.uint8 else 1
    if x.min() < 0 or x.max() > top:
        raise InputError(f"{name} runs from {x.min():.4g} to {x.max():.4g}: scale it to 0-1, or give it as uint8")
    return torch.from_numpy(np.ascontiguousarray(x, np.float32) / top), kind


def one_input(item: Any, name: str, kind: str, shape: tuple[int, ...] = ()) -> Prepared:
    """With a `shape`, a picture is resized to it, and an array must have it."""
    is_file = isinstance(item, str | os.PathLike)
    if kind == "images" and (is_file or isinstance(item, Image.Image | Picture)):
        picture = as_picture(item, name)
        image = picture.image
        if shape:
            image = image.resize([shape[2], shape[1]]).convert("L" if shape[0] == 1 else "RGB")
        return Prepared(as_inputs(np.array(image)[None], kind, name)[0][0], picture.name, picture.warnings)
    if is_file and len(shape) == 1:
        return Prepared(torch.from_numpy(as_vector(item, shape[0], name)), os.fspath(item))
    return Prepared(as_inputs(_numbers(item, name)[None], kind, name)[0][0], name)


def _copies(x: Tensor, kind: str, y: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    """One code for equal rows, and a note if their labels differ.

    Rows of a few categories are equal by chance, and are then not copies: new data would repeat them too. So
    are pictures that a program drew in a few flat shades.
    """
    rows = x.flatten(1).numpy()
    code = splits.codes([hashlib.blake2b((row + 0).tobytes(), digest_size=12).digest() for row in rows])
    first = np.unique(code, return_index=True)[1]
    if len(first) == len(rows):
        return code, []
    if kind in ("vectors", "features"):
        # The chance that two different rows would agree in every column, were the columns independent.
        counts = (np.unique(column, return_counts=True)[1] for column in rows[first].T)
        chance = np.prod([(own * (own - 1.0)).sum() / max(len(first) * (len(first) - 1), 1) for own in counts])
        if chance * len(first) > _BY_CHANCE or len(first) <= _FEWEST_DIFFERENT or _is_one_count(rows):
            return np.arange(len(rows)), []
    elif _are_drawn(rows[first], np.bincount(code)):
        note = f"x has only {len(first):,} different rows, so the test set may repeat some that are trained on."
        return np.arange(len(rows)), [note]
    differing = 0 if y is None else np.isin(code, code[y != y[first[code]]]).sum()
    return code, [f"Identical rows of x have different labels: {differing:,} in all."] if differing else []


def _are_drawn(different: np.ndarray, repeats: np.ndarray) -> bool:
    """Chance repeats most rows of a small set, and some far more often than others."""
    by_chance = repeats.mean() >= 2 and repeats.var() >= 1
    return bool(by_chance and len(np.unique(different[:100])) <= _FEWEST_DIFFERENT)


def _is_one_count(rows: np.ndarray) -> bool:
    return rows.shape[1] == 1 and bool((rows == rows.round()).all())


def _array(given: Any, name: str) -> np.ndarray:
    parts = given if isinstance(given, list | tuple) else [given]
    if any(np.ma.isMaskedArray(part) and np.ma.is_masked(part) for part in parts):
        raise InputError(f"{name} has masked values: fill them in, or leave those rows out")
    try:
        return as_array(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array: its rows differ in shape") from error


def _numbers(given: Any, name: str) -> np.ndarray:
    values = _array(given, name)
    try:
        values = values.astype(np.float64) if values.dtype.kind == "O" else values
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers") from error
    if values.dtype.kind not in "buif" or not values.size:
        raise InputError(f"{name} is not an array of numbers")
    if values.dtype.kind == "f" and not (np.abs(values) < 1e30).all():
        raise InputError(f"{name} has values that are missing or infinite")
    return values


def _rows(given: Any, name: str, count: int) -> np.ndarray:
    values = _array(given, name)
    if values.shape[:1] != (count,):
        raise InputError(f"{name} is shaped {values.shape}, and x has {count:,} rows")
    return values[:, 0] if values.shape[1:] == (1,) else values


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _named(given: Any, name: str, count: int) -> tuple[tuple[str, ...], np.ndarray]:
    """The different values as text, in their own order, and each row's place among them."""
    import pandas as pd

    if (values := _rows(given, name, count)).ndim != 1:
        raise InputError(f"{name} is shaped {values.shape}: give one value for each row")
    # numpy writes a NaN among words as "nan".
    missing = pd.isna(np.array(given, object).ravel() if isinstance(given, list | tuple) else values)
    if values.dtype.kind == "f":
        missing |= np.isinf(values)
    if missing.any():
        raise InputError(f"{name} has no value in row {int(missing.argmax())}")
    codes, names = pd.factorize(values, sort=True)
    return tuple(map(_text, names.tolist())), codes.astype(np.int64)


def _labels(given: Any, count: int) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray]:
    """Classes with each row's code, or else the names of measurements with their (N, T) values."""
    y = _rows(given, "y", count)
    if y.ndim == 2 and np.isin(y, (0, 1)).all():
        raise InputError("y has a column of 0 and 1 for each class: give one label for each row, as y.argmax(1)")
    if y.ndim == 2 or (y.dtype.kind == "f" and (len(np.unique(y)) > _MOST_WHOLE_LABELS or (y != y.round()).any())):
        values = _numbers(y, "y").astype(np.float64).reshape(count, -1)
        return (), tuple(f"y{number + 1}" for number in range(values.shape[1])), values
    classes, codes = _named(given, "y", count)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"y has {len(classes):,} classes, and training takes 2 to {MAX_CLASSES:,}")
    return classes, (), codes


def _attributes(
    ds: Any, environments: tuple[str, ...], index: np.ndarray, train: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """d_s, with the training median where it is missing; or else just which environment it is."""
    if ds is None:
        return environments, np.eye(len(environments) + 1, dtype=np.float32)[index, :-1]
    try:
        ds = np.ma.filled(ds.astype(np.float64), np.nan) if np.ma.isMaskedArray(ds) else ds
        values = _rows(ds, "ds", len(index)).astype(np.float64).reshape(len(index), -1)
    except (TypeError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError("ds is not an array of numbers") from None
    names = getattr(ds, "columns", [f"d{number + 1}" for number in range(values.shape[1])])
    return tuple(map(str, names)), _numbers(splits.impute_median(values, train), "ds").astype(np.float32)
