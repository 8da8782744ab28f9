"""A model's own data as it was when the model trained, and other data in the model's terms."""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from lacim_core.data.dataset import Dataset
from lacim_core.data.inventory import Inventory
from lacim_core.data.record import SPLITS, Frozen
from lacim_core.data.samples import NOT_RECORDED, DataSpec
from lacim_core.data.source import OwnData
from lacim_core.errors import Ambiguous, InputError, MissingData
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.models.upgrade_data import UNRECORDED, as_first_read, with_caveat
from lacim_core.readers.listing import folded
from lacim_core.system.cache import cache_for

# Options of the user's own data. Those of the first kind mean nothing for other files, and those of the second may.
_OF_ITS_FILES = ("manifest", "corrections", "test_environment", "test_fold", "related", "own_split")
_OF_ITS_LAYOUT = ("layout", "columns", "table", "encoding", "scans")
_CHOOSE_A_TEST = {"test_environment", "test_fold", "test_agreement", "shift"}


def freeze(plan: Plan, dataset: Dataset) -> Frozen | None:
    """The files' names go to the cache, which serves only to say later what has changed."""
    if dataset.inventory is None or plan.data is None:
        return None
    frozen, names = Frozen.of(dataset), json.dumps([file.name for file in dataset.inventory.files])
    with suppress(InputError):
        if not (cache := cache_for(plan.data, "names")).get(_names_key(frozen)):
            cache.put({_names_key(frozen): zlib.compress(names.encode())})
    return frozen


def what_changed(frozen: Frozen, plan: Plan, inventory: Inventory, named: bool = True) -> str:
    names = None
    with suppress(InputError):
        names = plan.data and cache_for(plan.data, "names").get(_names_key(frozen))
    return frozen.changes(inventory, json.loads(zlib.decompress(names)) if names else ()).summary(named)


def own_dataset(model: Model, data: Path | None = None) -> Dataset:
    """The rows that it trained on and held out. `data` is where they are now, if they were moved.

    Where the files have changed, or it cannot be known, the dataset's `caveat` says so.
    """
    plan = Plan.of(replace(model.recipe, data=data)) if data else model.plan
    if not isinstance(plan.source, OwnData) or plan.data is None:
        return plan.dataset()
    if not plan.data.exists():
        raise MissingData(f"{plan.data} is no longer there: if it was moved, point at it again")
    if (frozen := model.frozen) is None:
        return with_caveat(in_classes(as_first_read(plan), model.spec), model.result)
    today = None
    with suppress(InputError):  # What is left may be too little to split.
        if Frozen.of(today := as_first_read(plan, frozen)).digest == frozen.digest:
            return today
    inventory = (today and today.inventory) or plan.source.inventory(plan.data)
    said = f"{plan.data.name} has changed since this model trained: {what_changed(frozen, plan, inventory)}"
    try:
        dataset = frozen.thawed(inventory, model.spec)
    except InputError as error:
        raise MissingData(f"{said}; {error}") from error
    dataset = replace(dataset, spare_validation=bool(model.result.get("validation", {}).get("left_out")))
    if today and today.spec.contexts and not model.spec.contexts and inventory.variants == 1:
        dataset = _with_contexts(dataset, today)
        if inventory.digest == model.result.get("data_digest"):  # Only the column is new.
            return dataset
    lost = len(frozen.tensors["test/x"]) - len(dataset.test)
    less = f", less {lost:,} whose files are gone or changed" if lost else ""
    return replace(
        dataset, caveat=f"{said}. The test set is the one that it held out, with the labels of that time{less}."
    )


def _with_contexts(dataset: Dataset, today: Dataset) -> Dataset:
    """Its own rows, with the contexts that have since been recorded."""
    assert today.inventory is not None
    names = tuple(dict.fromkeys([*today.spec.contexts, NOT_RECORDED]))
    known = torch.full((len(today.inventory.files),), names.index(NOT_RECORDED))
    for rows in (getattr(today, split) for split in SPLITS):
        known[rows.x] = rows.context
    parts = {split: replace(rows := getattr(dataset, split), context=known[rows.x]) for split in SPLITS}
    names = names[: max(len(today.spec.contexts), *(int(rows.context.max()) + 1 for rows in parts.values()))]
    return replace(dataset, spec=replace(dataset.spec, contexts=names), **parts)


def data_for(model: Model, data: str | Path | None, changes: Mapping[str, Any] = {}) -> tuple[Plan, Dataset, bool]:
    """What to score a model on, with its plan and whether it is the model's own. `changes` are dataset options.

    Data that the model was not trained from is scored whole, unless it marks a test set or the changes ask for one.
    """
    options = {**model.recipe.options, **changes}
    plan = Plan.of(replace(model.recipe, options=options, data=data or model.recipe.data))
    plan.fetch()
    is_new = isinstance(plan.source, OwnData) and not _has_its_files(model, plan)
    has_its_data = not is_new if isinstance(plan.source, OwnData) else plan.data == model.plan.data
    if has_its_data and replace(plan.recipe, data=model.recipe.data) == model.recipe:
        return plan, own_dataset(model, plan.data), True
    if not is_new:
        return plan, _unseen(model, plan, plan.dataset()), False
    try:
        plan, dataset = _read_anew(plan, changes, _OF_ITS_FILES)
    except InputError:  # It is laid out in another way than the model's own data.
        plan, dataset = _read_anew(plan, changes, (*_OF_ITS_FILES, *_OF_ITS_LAYOUT))
    return plan, _unseen(model, plan, dataset), False


def shared_test(models: Sequence[Model], data: Path | None = None) -> tuple[Dataset, bool]:
    """What `data_for` gives the last of some models, less what any other trained on, and whether that is its own
    data."""
    *others, last = models
    if len({(own.spec.classes, own.spec.shape, own.recipe.dataset) for own in models}) > 1:
        raise InputError("these models do not share their classes and their size of input: train both on like data")
    if not isinstance(last.source, OwnData):
        if any(replace(own.plan.variant, data=None) != replace(last.plan.variant, data=None) for own in others):
            raise InputError("these models do not share a test set: train both on the same data")
        return own_dataset(last, data), True
    plan, dataset, is_own = data_for(last, data, {})
    for other in (own for own in others if not is_own or own.record != last.record):
        unseen = _unseen(other, plan, dataset)
        dataset = replace(unseen, caveat=" ".join(dict.fromkeys(filter(None, (dataset.caveat, unseen.caveat)))))
    return dataset, is_own


def name_of(data: Path) -> str:
    """A table among its pictures goes by its folder too, since so many are called labels.csv."""
    is_table = data.suffix.lower() not in ("", ".zip") and not data.is_dir()
    return f"{data.resolve().parent.name}: {data.stem}" if is_table else data.name


def _read_anew(plan: Plan, changes: Mapping[str, Any], forgotten: tuple[str, ...]) -> tuple[Plan, Dataset]:
    options = {name: value for name, value in plan.recipe.options.items() if name in changes or name not in forgotten}
    plan = Plan.of(replace(plan.recipe, options=options))
    assert isinstance(plan.source, OwnData)
    return plan, plan.dataset() if changes.keys() & _CHOOSE_A_TEST else plan.source.as_test(plan.data)


def _unseen(model: Model, plan: Plan, dataset: Dataset) -> Dataset:
    """With the model's classes, matched by name, and no test row that the model has seen."""
    if (inventory := dataset.inventory) is None:
        return dataset
    if (frozen := model.frozen) is None:
        dataset = in_classes(dataset, model.spec)
        return replace(dataset, caveat=f"{dataset.caveat} {UNRECORDED}".strip())
    seen = torch.tensor([frozen.splits.get(file.digest, "test") != "test" for file in inventory.of(dataset.test)])
    if (dropped := torch.isin(dataset.test.subject, dataset.test.subject[seen])).all():
        raise InputError(f"the model trained on every subject in the test set of {plan.data}, so none is left to score")
    words = f"Test rows left out, since the model trained on them or their subject: {dropped.sum():,}."
    return in_classes(replace(dataset, test=dataset.test[~dropped], caveat=words if dropped.any() else ""), model.spec)


def _has_its_files(model: Model, plan: Plan) -> bool:
    """Whether a plan's data is the model's own, though it may have moved."""
    if plan.data == model.plan.data or model.frozen is None:
        return plan.data == model.plan.data
    try:
        places = model.frozen.places(inventory := files_of(model, plan))
    except InputError:
        return False
    return 2 * sum(place >= 0 for place in places) > max(len(places), len(inventory.files))


def in_classes(dataset: Dataset, spec: DataSpec) -> Dataset:
    if dataset.spec.classes == spec.classes:
        return dataset
    ours = {folded(name): index for index, name in enumerate(spec.classes)}
    code = torch.tensor([ours.get(folded(name), -1) for name in dataset.spec.classes])
    parts = {split: replace(rows := getattr(dataset, split), y=code[rows.y]) for split in SPLITS}
    parts = {split: rows[rows.y >= 0] for split, rows in parts.items()}
    needed = [parts["test"]] if dataset.is_only_test else parts.values()
    if not all(map(len, needed)) or (code >= 0).sum() < min(len(code), 2):
        raise InputError(
            f"the model was trained with the classes {', '.join(spec.classes[:8])}, and this data has "
            f"{', '.join(dataset.spec.classes[:8])}: two or more must have the same names"
        )
    strange = [name for name, index in zip(dataset.spec.classes, code, strict=True) if index < 0]
    words = f"Classes left out, which the model does not know: {', '.join(strange[:10])}." if strange else ""
    caveat = f"{dataset.caveat} {words}".strip()
    return replace(dataset, spec=replace(dataset.spec, classes=spec.classes), caveat=caveat, **parts)


def files_of(model: Model, plan: Plan) -> Inventory:
    """The plan's files, read as the model's were."""
    assert isinstance(plan.source, OwnData)
    try:
        return plan.source.inventory(plan.data)
    except Ambiguous:
        if model.frozen is None:
            raise
        inventory = as_first_read(plan, model.frozen).inventory
        assert inventory is not None
        return inventory


def _names_key(frozen: Frozen) -> bytes:
    return frozen.digest.encode() + zlib.crc32(b"".join(frozen.digests)).to_bytes(4)
