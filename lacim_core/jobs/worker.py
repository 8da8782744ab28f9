"""The process that trains queued runs, in turn, and exits when none is left.

It is detached from whoever started it, so training outlives a page, a browser and the server. Under the app's server
it also waits, with its imports done, while Train is in use. There a second one trains built-in data beside it, since
these networks are too small to fill several cores.
"""

import gc
import os
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError, TrainingError, message_of
from lacim_core.jobs import queue
from lacim_core.jobs.queue import waiting
from lacim_core.system import progress
from lacim_core.system.machine import cores, give_way, reuse_freed_memory
from lacim_core.system.paths import as_variables, home
from lacim_core.teaching import classroom
from lacim_core.training.run import RUN_FILE, Run

MAX_ATTEMPTS = 3
SERVER_VARIABLE = "LACIM_SERVER"  # the process number of the app's server, which sets it
WARM_SECONDS = 300
_WARM_FILE = "worker.warm"
# With a hidden console of its own, a worker on Windows outlives the one that it was started from.
_DETACHED = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) | getattr(subprocess, "CREATE_NO_WINDOW", 0)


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
    if line := waiting():
        _start(0)
        if _lanes() > 1 and any(map(_is_light, line)) and sum(run.queued for run in Run.saved()) > 1:
            _start(1)


def keep_warm(for_files: bool = False) -> None:
    """Have workers ready for the next few minutes, so that a run begins at once. Only one trains on a user's files."""
    if _server_lives():
        with suppress(OSError):  # Starting a run will say what is wrong.
            home().mkdir(parents=True, exist_ok=True)
            (home() / _WARM_FILE).touch()
            for lane in range(1 if for_files else _lanes()):
                _start(lane)


_started: dict[Path, subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


def _start(lane: int) -> None:
    with _starting, suppress(Timeout):
        if (process := _started.get(slot := Path(_slot(lane).lock_file))) and process.poll() is None:
            return
        with _slot(lane).acquire(timeout=0):
            pass
        with (home() / "worker.log").open("ab") as log:
            _started[slot] = process = subprocess.Popen(
                [sys.executable, "-m", "lacim_core.jobs.worker", str(lane)],
                cwd=Path(__file__).resolve().parents[2],
                env=os.environ | as_variables(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=_DETACHED,
            )
        threading.Thread(target=process.wait, daemon=True).start()  # or it would stay behind as a zombie


def _server_lives() -> bool:
    import psutil

    return (number := os.environ.get(SERVER_VARIABLE, "")).isdecimal() and psutil.pid_exists(int(number))


def _is_warm() -> bool:
    with suppress(OSError):
        return _server_lives() and time.time() - (home() / _WARM_FILE).stat().st_mtime < WARM_SECONDS
    return False


def _lanes() -> int:
    """A classroom's second core is for the pages."""
    return 2 if SERVER_VARIABLE in os.environ and not classroom.is_on() and cores() > 1 else 1


def _is_light(run: Run) -> bool:
    """Two runs on the user's files would each prepare them, and might not fit in memory together."""
    with suppress(InputError):
        return run.recipe.data is None
    return False


def work(lane: int = 0) -> None:
    def line() -> list[Run]:
        return [run for run in waiting() if lane == 0 or _is_light(run)]

    classroom.hand_down_limits()
    # The outer loop catches a run that was queued just as this worker let go of the slot.
    while line() or _is_warm():
        try:
            with _slot(lane).acquire(timeout=0.5):
                while (runs := line()) or _is_warm():
                    if runs:
                        _attempt(runs[0])
                        queue.reuse([run for run in waiting() if run.owner])
                    else:
                        _warm_up()
                        if not line():  # Only the last measures need it.
                            import_module("sklearn.linear_model")
                        time.sleep(0.5 if classroom.is_on() else 0.1)
        except Timeout:
            return


@cache
def _warm_up() -> None:
    """One step of the opening recipe loads all that training imports."""
    gc.disable()  # Collections would take a quarter of the time, and find nothing.
    with suppress(Exception):  # A run will meet the same fault, and report it.
        from lacim_core.models.plan import Plan
        from lacim_core.training.running import Trainer
        from lacim_core.workspace.device import for_training

        plan = Plan.of(Recipe(method="erm", options={"size": 20}))
        Trainer(plan, plan.dataset(), for_training()).advance()
    gc.freeze()
    gc.enable()


def _slot(lane: int) -> FileLock:
    return FileLock(home() / f"worker{lane or ''}.lock")


def _attempt(run: Run) -> None:
    owner = run.owner
    try:
        with run.lock().acquire(timeout=0.2):
            if not run.queued:  # The other worker has just dealt with it.
                return
            if run.count_attempt() > MAX_ATTEMPTS:
                run.fail(f"training was killed {MAX_ATTEMPTS} times, perhaps for lack of memory: lower batch_size")
            else:
                _train(run)
            run.dequeue()
    except Timeout:  # The other worker has taken it.
        return
    except OSError:
        if (run.folder / RUN_FILE).exists():  # Otherwise someone has deleted it, and the others go on.
            raise
    queue.end_turn(owner)


def _train(run: Run) -> None:
    def keep_time(*_: object) -> None:
        if classroom.is_on() and time.monotonic() - started > classroom.MAX_RUN_SECONDS:
            minutes = classroom.MAX_RUN_SECONDS // 60
            raise TrainingError(f"its turn of {minutes} minutes is over: resume it to take another")

    import torch

    from lacim_core.training.running import Cancelled, execute
    from lacim_core.workspace.device import for_training

    started, threads = time.monotonic(), torch.get_num_threads()
    if _lanes() > 1 and _is_light(run):  # Even when it is alone: the number of threads changes the weights.
        torch.set_num_threads(max(threads // 2, 1))
    try:
        with progress.listening(keep_time):
            execute(run, for_training(), keep_time)
    except Cancelled:
        pass
    except (InputError, TrainingError, ModuleNotFoundError) as error:
        run.fail(message_of(error))
    except Exception as error:  # One run's bug must not strand the runs behind it.
        traceback.print_exc()
        run.fail(f"unexpected {type(error).__name__}: {error} (details are in {home() / 'worker.log'})")
    finally:
        torch.set_num_threads(threads)


if __name__ == "__main__":
    if classroom.is_on():
        give_way(5)  # The class's pages come first. At the lowest priority, a busy machine would never train.
        os.environ.setdefault("OMP_NUM_THREADS", str(max(cores() - 1, 1)))
    reuse_freed_memory()
    work(*map(int, sys.argv[1:]))
