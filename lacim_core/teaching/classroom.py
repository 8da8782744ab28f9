"""Serving a class: the passcode, and the limits that keep one student from stalling the rest."""

import hmac
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.system import limits
from lacim_core.system.paths import home

VARIABLE = "LACIM_PASSCODE"  # Setting it turns classroom mode on, in the server and in the workers that it starts.
MIN_PASSCODE = 6
LONE_USER = "local"  # the owner of all that is stored outside a classroom
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that can be misread on a projector
MAX_WAITING_RUNS = 4  # for each browser
MAX_KEPT_RUNS = 20  # for each browser
MAX_RUN_SECONDS = 600
MAX_UPLOAD_BYTES = 200_000_000  # for each browser
MAX_HOME_BYTES = 10_000_000_000
MAX_CACHE_BYTES = 2_000_000_000
MIN_FREE_BYTES = 500_000_000
MOST = {"steps": 3000, "batch_size": 256, "s_dim": 64, "z_dim": 64, "image_size": 160, "size": 10_000}
ONLY = {
    "network": ("compact", "ridge", "voxelwise", "dinov2-small", "resnet18"),
    "source": ("bundled",),
    "grid": ("48",),
    "backgrounds": ("",),
}


def passcode() -> str:
    return os.environ.get(VARIABLE, "")


def is_on() -> bool:
    return bool(passcode())


def new_code(length: int) -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(length))


def within_reach(root: Path, owner: str) -> list[Path]:
    """The owners' folders in `root` that are open to one. Outside a classroom there is one user, who has them all."""
    return [root / owner] if is_on() else sorted({root / owner, *filter(Path.is_dir, root.glob("*"))})


def hand_down_limits() -> None:
    """The server and the worker call this. Nothing beneath them knows of a classroom."""
    strict = limits.Limits(MAX_CACHE_BYTES, MAX_UPLOAD_BYTES, downloads=False, check_room=check_room)
    limits.apply(strict if is_on() else limits.Limits())


def admits(attempt: str) -> bool:
    return hmac.compare_digest(attempt.strip().encode(), passcode().encode())


def check(recipe: Recipe) -> None:
    """Refuse, in a classroom, a complete recipe that would take too much of the machine or reach outside it."""
    for name, value in recipe.options.items() if is_on() else ():
        if name in MOST and max(value if isinstance(value, list) else [value]) > MOST[name]:
            raise InputError(f"option {name}: the classroom's limit is {MOST[name]:,}")
        if name in ONLY and value not in ONLY[name]:
            raise InputError(f"option {name}: {value} is turned off in the classroom")


def check_room() -> None:
    """Refuse new work in a classroom before it can fill the disk."""
    if not is_on():
        return
    home().mkdir(parents=True, exist_ok=True)
    used = sum(bytes_in(home() / part) for part in ("runs", "uploads", "cache", "bin"))
    if used > MAX_HOME_BYTES or shutil.disk_usage(home()).free < MIN_FREE_BYTES:
        raise InputError(
            "the classroom's disk space is used up: delete a run or an upload and empty the bin, or ask your teacher"
        )


def bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # Another process may just have removed it.
            total += path.stat().st_size
    return total
