"""Train a recipe to a measured model, in memory or on a run folder."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from filelock import Timeout
from torch import Tensor

from lacim_core.analysis import latents
from lacim_core.analysis.evaluation import ANALYSIS_ROWS, evaluate, measure
from lacim_core.analysis.pictures import flat, png_bytes, to_image
from lacim_core.analysis.report import model_card
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.data.dataset import Dataset
from lacim_core.data.record import Frozen
from lacim_core.data.samples import Samples
from lacim_core.errors import InputError, TrainingError
from lacim_core.models import held_out, upgrade_data
from lacim_core.models.familiarity import Familiarity, sharper_and_softer
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.system import progress
from lacim_core.system.devices import CPU, choose_device, is_out_of_memory
from lacim_core.system.storage import DATA_FILE, write_bytes, write_json
from lacim_core.training import checkpoint, findings, memory
from lacim_core.training.loop import Trainer
from lacim_core.training.run import CARD_FILE, CHECKPOINT_FILE, PREVIEW_FILE, PROGRESS_FILE, RUN_FILE, Run, State

_ARRAYS = "arrays"
_PROVISIONAL_EVERY, _PROVISIONAL_ROWS = 4, 500  # reports; test inputs
OnReport = Callable[[dict[str, Any]], None]


class Cancelled(TrainingError):
    """Someone asked the run to stop."""


def train(
    recipe: Recipe,
    out: str | os.PathLike[str] | None = None,
    device: str = "auto",
    on_report: OnReport | None = None,
    *,
    dataset: Dataset | None = None,
) -> Model:
    """Train and measure a model.

    With `out`, that folder becomes a run: the model is saved there, and the same call resumes after an interruption.
    `on_report` is given each entry of the run's history as it is made. `device` is auto, cpu, cuda or mps. A `dataset`
    from `Dataset.from_arrays` takes the place of the one that the recipe names.

    >>> x = np.random.default_rng(0).normal(size=(300, 4))
    >>> data = lacim.Dataset.from_arrays(x, x[:, 0] > 0, environment=np.arange(300) % 3, test_environment=2)
    >>> model = lacim.train(lacim.Recipe(method="lacim-d", options={"steps": 100}), dataset=data)
    >>> model.result["test"]["accuracy"] > 0.9
    True
    """
    if dataset is not None:
        if not isinstance(dataset, Dataset):
            raise InputError(f"dataset is a {type(dataset).__name__}: make one with Dataset.from_arrays")
        described = SOURCES[_ARRAYS].options_for(dataset)
        recipe = replace(recipe, dataset=_ARRAYS, options={**recipe.options, **described}, data=None)
    plan, chosen = Plan.of(recipe), choose_device(device)
    plan.fetch()
    run = None if out is None else Run(Path(out))
    begun = run is not None and (run.folder / RUN_FILE).exists()
    if run and begun and run.began_with(recipe):
        given = {name: plan.recipe.options[name] for name in recipe.options if name != "preset"}
        plan = Plan.of(replace(run.recipe, options={**run.recipe.options, **given}, data=plan.data))
    # Bad data is refused before anything is written.
    dataset = data_of(run, plan, given=dataset) if run and begun else dataset or plan.dataset()
    if run is None or not run.finished:
        memory.check(plan.for_data(dataset), dataset.spec, chosen)
    if run is None:
        frozen, trainer = held_out.freeze(plan, dataset), Trainer(plan, dataset, chosen)
        model = _completed(trainer, on_report or (lambda report: None))
        return replace(model, record=frozen.to_bytes() if frozen else b"")
    if not begun:
        Run.create(plan.recipe, run.folder)
    elif plan.data and _has_moved(run, plan.data):
        run.point_at(plan.data)
    if run.state is State.FINISHED:
        return Model.open(run.folder)
    try:
        with run.lock().acquire(timeout=1):
            run.clear_outcome()
            return execute(run, chosen, on_report, dataset)
    except Timeout as error:
        raise InputError(f"{run.folder} is being trained by another process") from error


def data_of(run: Run, plan: Plan, named: bool = True, given: Dataset | None = None) -> Dataset:
    """The plan's dataset, if the run began with that very recipe and data. Only the data's place may differ."""
    stored, record = Plan.of(run.recipe), run.folder / DATA_FILE
    moved = replace(stored.recipe, data=plan.recipe.data) if record.exists() else stored.recipe
    if moved != plan.recipe:
        raise InputError(
            f"{run.folder} holds a run with another recipe or other data: choose another folder, or delete it"
        )
    if not record.exists():
        return given or (upgrade_data.as_first_read(plan) if _has_trained(run) else plan.dataset())
    frozen = Frozen.from_bytes(record.read_bytes(), record)
    if Frozen.of(dataset := upgrade_data.as_first_read(plan, frozen)).digest != frozen.digest:
        assert dataset.inventory is not None
        changes = held_out.what_changed(frozen, stored, dataset.inventory, named)
        raise InputError(
            f"the data has changed since {run.name} began: {changes}. Put it back as it was, or train in another folder"
        )
    return dataset


def _has_moved(run: Run, data: Path) -> bool:
    before = Plan.of(run.recipe).data
    return data != before and not (before and before.exists())


def _has_trained(run: Run) -> bool:
    return run.finished or (run.folder / CHECKPOINT_FILE).exists()


def execute(run: Run, device: torch.device, on_report: OnReport | None = None, dataset: Dataset | None = None) -> Model:
    """Carry a run from its last checkpoint to a saved model. The caller holds its lock."""

    def stop_if_cancelled() -> None:
        if run.cancel_requested:
            raise Cancelled(f"{run.name} was cancelled")

    def preparing(what: str, done: int, total: int) -> None:
        stop_if_cancelled()
        tell(what, done, total)
        if not saved.exists():
            told = [what, done, total, pace.left(what, done, total)]
            write_json(run.folder / PROGRESS_FILE, {"history": [], "preparing": told})

    def reported(report: dict[str, Any]) -> None:
        checkpoint.save(trainer, saved)
        _write_progress(run, trainer)
        if on_report:
            on_report(report)

    def show_test(test: dict[str, Any]) -> None:
        write_json(run.folder / PROGRESS_FILE, {"history": trainer.history, "test": test})

    tell, pace = progress.listener(), progress.Pace()
    plan, saved, record = Plan.of(run.recipe), run.folder / CHECKPOINT_FILE, run.folder / DATA_FILE
    try:
        run.tidy()
        with progress.listening(preparing):
            plan.fetch()
            dataset = dataset or data_of(run, plan, named=not getattr(plan.source, "names_identify", False))
            memory.check(plan, dataset.spec, device)
            if not record.exists() and saved.exists() and dataset.inventory:
                dataset = replace(dataset, notes=(*dataset.notes, upgrade_data.RESUMED))
            elif not record.exists() and (frozen := held_out.freeze(plan, dataset)):
                write_bytes(record, frozen.to_bytes())
            trainer = Trainer(plan, dataset, device)
        if saved.exists():
            checkpoint.restore(trainer, saved)
        model = _completed(trainer, reported, stop_if_cancelled, show_test)
        model = replace(model, record=record.read_bytes() if record.exists() else b"")
        stop_if_cancelled()
        write_json(run.folder / PROGRESS_FILE, {"history": trainer.history})
        write_bytes(run.folder / CARD_FILE, model_card(model).encode())
        model.save(run.folder)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise TrainingError("training ran out of memory: lower batch_size, or close other programs") from error
    except OSError as error:
        raise TrainingError(f"{run.folder} cannot be written ({error.strerror}): fix that, then resume") from error
    saved.unlink(missing_ok=True)
    return model


def _completed(
    trainer: Trainer, on_report: OnReport, check: Callable[[], None] = lambda: None, on_test: OnReport | None = None
) -> Model:
    """Take the steps that are left. The model is measured where it trained, and given back on the CPU."""
    while not trainer.done:
        check()
        if trainer.advance():
            on_report(trainer.history[-1])
    model = trainer.model().to(trainer.device)
    if trainer.left_out_validation:
        model = replace(model, result={"validation": trainer.left_out_validation})
    result = evaluate(model, trainer.dataset, check, trainer.pixels.test, on_test)
    result |= findings.of(trainer, model)
    if notes := findings.notes(trainer):
        result["notes"] = [*result.get("notes", ()), *notes]
    if model.source.can("familiarity"):
        train = model.over(trainer.dataset.train.spread(ANALYSIS_ROWS), model.describe)
        validation = familiar_inputs(model, trainer.dataset.validation.spread(ANALYSIS_ROWS))
        model = replace(model, familiar=Familiarity.fit(train, validation, standardise=not model.spec.features))
    if inventory := trainer.pixels.inventory:
        result["data_digest"] = inventory.digest
    if result["selection"] == "oracle":  # so that the honest figure always stands beside it
        result["test_at_last_step"] = measure(trainer.model(last=True).to(trainer.device), trainer.dataset.test)
    return replace(model.to(CPU), result=result | {"seconds": round(trainer.seconds, 1), "device": trainer.device.type})


def familiar_inputs(model: Model, validation: Samples) -> Tensor:
    """Descriptions of inputs that must not be called unfamiliar."""
    described = [model.over(validation, model.describe)]
    if model.spec.of_heads:
        described += [model.describe(copy) for x in validation.batches() for copy in sharper_and_softer(x)]
    return torch.cat(described)


def _write_progress(run: Run, trainer: Trainer) -> None:
    if (model := trainer.current()).has_latents and len(model.spec.network_shape) > 1:
        # An odd stride, so that the picks do not all fall on one of two alternating contexts.
        x = trainer.dataset.validation[:: len(trainer.dataset.validation) // 12 | 1][:10].loaded().x
        rows = [torch.cat([flat(image) for image in images], -1) for images in (x, model.decode(*model.encode(x)))]
        write_bytes(run.folder / PREVIEW_FILE, png_bytes(to_image(torch.cat(rows, -2))))
    frame = latents.frame(model, trainer.dataset.validation) if model.has_latents and model.spec.classes else None
    write_json(
        run.folder / PROGRESS_FILE,
        {"history": trainer.history, "frame": frame, "provisional": _provisional(run, trainer)},
    )


def _provisional(run: Run, trainer: Trainer) -> dict[str, Any] | None:
    """The score on a part of the test set, now and then. It is only shown: nothing is chosen by it."""
    if len(trainer.history) % _PROVISIONAL_EVERY != 1 or trainer.done:
        return run.provisional
    test, count = trainer.dataset.test, min(len(trainer.dataset.validation), _PROVISIONAL_ROWS)
    rows = torch.randperm(len(test), generator=torch.Generator().manual_seed(0))[:count]
    return measure(trainer.current(), test[rows]) | {"step": trainer.step}
