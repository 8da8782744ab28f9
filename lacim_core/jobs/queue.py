"""Whose run is next. Owners take turns, so a student with four runs holds one place in the line and not four."""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.system.paths import home
from lacim_core.system.storage import is_whole
from lacim_core.teaching import classroom
from lacim_core.training.run import Run, State


def waiting() -> list[Run]:
    """The queue, next run first."""
    states = [(run, run.state) for run in Run.saved() if run.queued]
    turns, dated = Counter(run.owner for run, state in states if state is State.RUNNING), []
    for run, state in states:
        if state is State.QUEUED:
            with suppress(InputError):
                dated.append((run.created.timestamp(), run))
    order = {}
    for created, run in sorted(dated, key=lambda pair: pair[0]):
        owner = run.owner
        order[run] = turns[owner], max(created, _last_turn(owner)), created
        turns[owner] += 1
    return sorted(order, key=order.__getitem__)


def end_turn(owner: str) -> None:
    """Send an owner's other runs to the back."""
    with suppress(OSError):
        _turn_file(owner).parent.mkdir(exist_ok=True)
        _turn_file(owner).write_text(repr(time.time()))


def check_share(owner: str, more: int = 1, new: bool = True) -> None:
    """Refuse, in a classroom, runs beyond an owner's share."""
    if not classroom.is_on():
        return
    own = [run for run in Run.saved() if run.owner == owner]
    if sum(run.state.active for run in own) + more > classroom.MAX_WAITING_RUNS:
        raise InputError(f"you can have {classroom.MAX_WAITING_RUNS} runs in the queue: wait for one, or cancel it")
    if new and len(own) + more > classroom.MAX_KEPT_RUNS:
        raise InputError(f"you can keep {classroom.MAX_KEPT_RUNS} runs: delete one first")
    classroom.check_room()


def is_repeatable(recipe: Recipe) -> bool:
    """Only built-in data is sure to be the same data the next time."""
    return recipe.data is None and not recipe.options.get("backgrounds")


def reuse(runs: list[Run]) -> None:
    """Finish those whose recipe has been trained already."""
    done = {}
    for other in Run.saved() if runs else ():
        with suppress(InputError):
            if other.finished and is_repeatable(recipe := other.recipe):
                done[recipe] = other
    for run in runs:
        with suppress(InputError, OSError):  # It then trains as usual.
            if (twin := done.get(run.recipe)) and is_whole(twin.folder):
                run.copy_result(twin)
                run.dequeue()


def _turn_file(owner: str) -> Path:
    return home() / "turns" / (owner or "command-line")


def _last_turn(owner: str) -> float:
    try:
        return float(_turn_file(owner).read_text())
    except (OSError, ValueError):
        return 0.0
