"""Train a sweep's unfinished runs, in local processes or on SLURM."""

import multiprocessing
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError, TrainingError
from lacim_core.models.plan import Plan
from lacim_core.system.devices import cards
from lacim_core.system.machine import cores, reuse_freed_memory
from lacim_core.system.storage import DATA_FILE, MODEL_FILE
from lacim_core.training.run import RUN_FILE, Run
from lacim_core.training.sweeps.grid import Sweep, run_name

_MAX_DEFAULT_WORKERS = 8  # each holds torch and a dataset in memory


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    folder: Path
    device: str


@dataclass(frozen=True)
class Slurm:
    partition: str
    minutes: int = 60
    cpus: int = 1
    gpus: int = 0


Outcome = tuple[Job, str]  # the job, and why it failed or ""


def run_folders(out: Path, recipes: Iterable[Recipe]) -> dict[Recipe, Path]:
    """Where each complete recipe's run is, or will be.

    Runs are matched by what they hold, since a release that adds an option gives the same recipe another name.
    """
    runs, existing = out.absolute() / "runs", {}
    for path in runs.glob(f"*/{RUN_FILE}"):
        with suppress(InputError):
            existing[Plan.of(Run(path.parent).recipe).recipe] = path.parent
    return {recipe: existing.get(recipe, runs / run_name(recipe)) for recipe in recipes}


def unfinished(sweep: Sweep, out: Path, device: str) -> list[Job]:
    """A finished run whose data has since changed is refused, or one table would mix two sets of data."""
    from lacim_core.training.running import data_of

    folders, checked = run_folders(out, sweep.recipes), set()
    for recipe, folder in folders.items():
        if (folder / DATA_FILE).exists() and (record := (folder / DATA_FILE).read_bytes()) not in checked:
            data_of(Run(folder), Plan.of(recipe))
            checked.add(record)
    return [Job(recipe, folder, device) for recipe, folder in folders.items() if not (folder / MODEL_FILE).exists()]


def perform(job: Job, threads: int) -> str:
    """Runs in the worker. A run that fails is reported and the others go on."""
    import torch

    from lacim_core.training.running import train

    torch.set_num_threads(threads)
    reuse_freed_memory()
    try:
        with redirect_stdout(sys.stderr):
            train(job.recipe, job.folder, job.device)
    except (InputError, TrainingError) as error:
        return str(error)
    except Exception as error:
        return f"unexpected {type(error).__name__}: {error}"
    return ""


def run_locally(jobs: list[Job], workers: int | None = None) -> Iterator[Outcome]:
    """These networks are too small to fill several cores each, so the default is one worker for each core.

    Runs are dealt to the CUDA cards in turn.
    """
    workers = workers or min(cores(), _MAX_DEFAULT_WORKERS)
    placed = [replace(job, device=(own := cards(job.device))[index % len(own)]) for index, job in enumerate(jobs)]
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        futures = {
            pool.submit(perform, job, max(1, cores() // workers)): given
            for job, given in zip(placed, jobs, strict=True)
        }
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except BrokenProcessPool:
                yield futures[future], "a worker was killed, perhaps for lack of memory: run again with fewer workers"
    except (KeyboardInterrupt, GeneratorExit):
        for process in multiprocessing.active_children():  # or each would go on to the run that it holds in reserve
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def run_on_slurm(jobs: list[Job], slurm: Slurm, logs: Path, workers: int | None = None) -> Iterator[Outcome]:
    """Submit one job array and wait for it. The nodes must see the same folders and Python as this machine."""
    try:
        import submitit
    except ImportError as error:
        raise InputError("--slurm needs submitit: run `pip install submitit`") from error
    if not which("sbatch"):
        raise InputError("--slurm: this machine has no sbatch, so it is not a SLURM login node")
    executor = submitit.SlurmExecutor(logs)
    executor.update_parameters(
        job_name="lacim",
        partition=slurm.partition,
        time=slurm.minutes,
        cpus_per_task=slurm.cpus,
        array_parallelism=workers or 64,
        **({"gpus_per_node": slurm.gpus} if slurm.gpus else {}),
    )
    try:
        waiting = list(zip(jobs, executor.map_array(perform, jobs, [slurm.cpus] * len(jobs)), strict=True))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"--slurm {slurm.partition}: sbatch refused the jobs: {error}") from error
    while waiting:
        time.sleep(2)
        for job, handle in [pair for pair in waiting if pair[1].done()]:
            waiting.remove((job, handle))
            ended = handle.exception() is None
            yield job, handle.result() if ended else f"SLURM job {handle.job_id} ended early: see {handle.paths.stderr}"
