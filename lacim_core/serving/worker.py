"""The process that trains queued runs, in turn, and exits when none is left.

It is detached from whoever started it, so training outlives a page, a browser and the server.
"""

import os
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

from filelock import FileLock, Timeout

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError, TrainingError
from lacim_core.serving import classroom, queue
from lacim_core.serving.queue import waiting
from lacim_core.system import progress
from lacim_core.system.machine import cores, reuse_freed_memory
from lacim_core.system.paths import home
from lacim_core.training.run import RUN_FILE, Run

MAX_ATTEMPTS = 3


def submit(recipe: Recipe, owner: str = "") -> Run:
    """Check a recipe, queue it as a new run under `LACIM_HOME`, and see that a worker is there for it.

    An `owner`'s run of a recipe that was trained before, on built-in data, is finished at once with that result.
    """
    from lacim_core.models.plan import Plan

    classroom.check(complete := Plan.of(recipe).recipe)
    queue.check_share(owner)
    run = Run.create(complete, owner=owner)
    queue.reuse([run] if owner else [])
    if not run.finished:
        run.enqueue()
        wake()
    return run


def resume(run: Run) -> None:
    queue.check_share(run.owner, new=False)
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
            [sys.executable, "-m", "lacim_core.serving.worker"],
            cwd=Path(__file__).resolve().parents[2],
            env=os.environ | {"LACIM_HOME": str(home())},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay behind as a zombie


def work() -> None:
    classroom.hand_down_limits()
    # The outer loop catches a run that was queued just as this worker let go of the slot.
    while waiting():
        try:
            with _slot().acquire(timeout=0.5):
                while line := waiting():
                    _attempt(line[0])
                    queue.reuse([run for run in waiting() if run.owner])
        except Timeout:
            return


def _slot() -> FileLock:
    """One worker at a time: training already uses every core."""
    return FileLock(home() / "worker.lock")


def _attempt(run: Run) -> None:
    owner = run.owner
    try:
        with run.lock().acquire(timeout=5):
            if run.count_attempt() > MAX_ATTEMPTS:
                run.fail(f"training was killed {MAX_ATTEMPTS} times, perhaps for lack of memory: lower batch_size")
            else:
                _train(run)
            run.dequeue()
    except OSError:
        if (run.folder / RUN_FILE).exists():  # Otherwise someone has deleted it, and the others go on.
            raise
    queue.end_turn(owner)


def _train(run: Run) -> None:
    from lacim_core.system.devices import choose_device
    from lacim_core.training.running import Cancelled, execute

    def keep_time(*_: object) -> None:
        if classroom.is_on() and time.monotonic() - started > classroom.MAX_RUN_SECONDS:
            minutes = classroom.MAX_RUN_SECONDS // 60
            raise TrainingError(f"its turn of {minutes} minutes is over: resume it to take another")

    started = time.monotonic()
    try:
        with progress.listening(keep_time):
            execute(run, choose_device(), keep_time)
    except Cancelled:
        pass
    except (InputError, TrainingError) as error:
        run.fail(str(error))
    except Exception as error:  # One run's bug must not strand the runs behind it.
        traceback.print_exc()
        run.fail(f"unexpected {type(error).__name__}: {error} (details are in {home() / 'worker.log'})")


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19 if classroom.is_on() else 5)  # Pages come first.
    if classroom.is_on():
        os.environ.setdefault("OMP_NUM_THREADS", str(max(cores() - 1, 1)))
    reuse_freed_memory()
    work()
