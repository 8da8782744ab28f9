"""The process that trains queued runs, oldest first, and exits when none is left.

It is detached from whoever started it, so training outlives a page, a browser and the server.
"""

import os
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lacim_core.errors import InputError, TrainingError
from lacim_core.paths import home
from lacim_core.recipe import Recipe
from lacim_core.runs.memory import reuse_freed_memory
from lacim_core.runs.run import Run, State

MAX_ATTEMPTS = 3


def submit(recipe: Recipe) -> Run:
    """Check a recipe, queue it as a new run under `LACIM_HOME`, and see that a worker is there for it."""
    from lacim_core.plan import Plan

    run = Run.create(Plan.of(recipe).recipe)
    resume(run)
    return run


def resume(run: Run) -> None:
    run.enqueue()
    wake()


def wake() -> None:
    """Start a worker if runs are waiting and none is alive. It is cheap, so pages call it whenever they poll."""
    if not waiting():
        return
    try:
        with _slot().acquire(timeout=0):
            pass
    except Timeout:
        return
    with (home() / "worker.log").open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "lacim_core.runs.worker"],
            cwd=Path(__file__).resolve().parents[2],
            env=os.environ | {"LACIM_HOME": str(home())},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay behind as a zombie


def waiting() -> list[Run]:
    """The queue, next run first."""
    queue = []
    for run in Run.saved():
        if run.queued and run.state is State.QUEUED:
            with suppress(InputError):
                queue.append((run.created, run))
    return [run for _, run in sorted(queue, key=lambda pair: pair[0])]


def work() -> None:
    # The outer loop catches a run that was queued just as this worker let go of the slot.
    while waiting():
        try:
            with _slot().acquire(timeout=0.5):
                while queue := waiting():
                    _attempt(queue[0])
        except Timeout:
            return


def _slot() -> FileLock:
    """One worker at a time: training already uses every core."""
    return FileLock(home() / "worker.lock")


def _attempt(run: Run) -> None:
    with run.lock().acquire(timeout=5):
        if run.count_attempt() > MAX_ATTEMPTS:
            run.fail(f"training was killed {MAX_ATTEMPTS} times, perhaps for lack of memory: lower batch_size")
        else:
            _train(run)
        run.dequeue()


def _train(run: Run) -> None:
    from lacim_core.runs.devices import choose_device
    from lacim_core.runs.training import Cancelled, execute

    try:
        execute(run, choose_device())
    except Cancelled:
        pass
    except (InputError, TrainingError) as error:
        run.fail(str(error))
    except Exception as error:  # One run's bug must not strand the runs behind it.
        traceback.print_exc()
        run.fail(f"unexpected {type(error).__name__}: {error} (details are in {home() / 'worker.log'})")


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # Pages come first.
    reuse_freed_memory()
    work()
