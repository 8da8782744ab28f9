"""A handle on a run folder. It keeps nothing in memory, so any process may hold one."""

import io
import os
import secrets
import shutil
import zipfile
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.models.upgrade import began_with, stored_recipe
from lacim_core.system.paths import runs_folder
from lacim_core.system.storage import (
    DATA_FILE,
    MODEL_FILE,
    WEIGHTS_FILE,
    check_format,
    read_json,
    write_bytes,
    write_json,
)

FORMAT = 1
RUN_FILE = "run.json"
CARD_FILE = "MODEL_CARD.md"
PROGRESS_FILE = "progress.json"
PREVIEW_FILE = "reconstructions.png"
CHECKPOINT_FILE = "checkpoint.safetensors"
ERROR_FILE = "error.txt"
TITLE_FILE = "name.txt"
MAX_TITLE = 60
_QUEUED_FILE = ".queued"  # holds one byte for each attempt by a worker
_CANCEL_FILE = ".cancel"
_OWNER_FILE = ".owner"
_REUSED_FILE = ".reused"
_KEPT = (
    *(RUN_FILE, MODEL_FILE, WEIGHTS_FILE, DATA_FILE, CARD_FILE),
    *(PROGRESS_FILE, PREVIEW_FILE, CHECKPOINT_FILE, ERROR_FILE, TITLE_FILE),
)


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    STOPPING = "stopping"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"
    INTERRUPTED = "interrupted"

    @property
    def active(self) -> bool:
        return self in (State.QUEUED, State.RUNNING, State.STOPPING)


def new_folder(recipe: Recipe) -> Path:
    """An unused place under `LACIM_HOME`. Names sort by time."""
    return runs_folder() / f"{datetime.now():%Y%m%d-%H%M%S}-{recipe.method}-{secrets.token_hex(2)}"


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def create(cls, recipe: Recipe, folder: Path | None = None, owner: str = "") -> "Run":
        """Start a run in `folder`, or in a new one under `LACIM_HOME`. Files that are there are never replaced."""
        now, folder = datetime.now().astimezone(), folder or new_folder(recipe)
        try:
            if taken := [name for name in _KEPT if (folder / name).exists()]:
                raise InputError(f"{folder} already holds a {taken[0]}: choose another folder")
            folder.mkdir(parents=True, exist_ok=True)
            if owner:  # first, so that the run is never there for all to see
                write_bytes(folder / _OWNER_FILE, owner.encode())
            write_json(folder / RUN_FILE, {"format": FORMAT, "created": now.isoformat(), "recipe": recipe.to_json()})
        except OSError as error:
            raise InputError(f"{folder} cannot be written: {error.strerror}") from error
        return cls(folder)

    @classmethod
    def saved(cls) -> list["Run"]:
        """The runs under `LACIM_HOME`, newest first."""
        return [cls(path.parent) for path in sorted(runs_folder().glob(f"[!.]*/{RUN_FILE}"), reverse=True)]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def recipe(self) -> Recipe:
        return stored_recipe(self._document().get("recipe"), self.folder / RUN_FILE)

    def began_with(self, call: Recipe) -> bool:
        """Whether an earlier release began it, and `call` then meant that release's defaults."""
        return began_with(call, self._document().get("recipe"), self.folder / RUN_FILE)

    @property
    def owner(self) -> str:
        """The browser that started it, or "" for the command line."""
        try:
            return (self.folder / _OWNER_FILE).read_text("utf-8")
        except OSError:
            return ""

    @property
    def title(self) -> str:
        """The name that the user gave it, or ""."""
        try:
            return (self.folder / TITLE_FILE).read_text("utf-8", "replace").strip()[:MAX_TITLE]
        except OSError:
            return ""

    def rename(self, title: str) -> None:
        write_bytes(self.folder / TITLE_FILE, " ".join(title.split())[:MAX_TITLE].encode(errors="replace"))

    @property
    def finished(self) -> bool:
        return self._has(MODEL_FILE)

    @property
    def reused(self) -> bool:
        """Whether its result is a copy of an earlier run of the same recipe."""
        return self._has(_REUSED_FILE)

    @property
    def created(self) -> datetime:
        document = self._document()
        try:
            return datetime.fromisoformat(document["created"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.folder / RUN_FILE} is damaged: it has no time of creation") from error

    @property
    def state(self) -> State:
        # The lock is read first: a worker writes its last file before it lets go.
        locked = self._locked()
        if self.finished:
            return State.FINISHED
        if locked:
            return State.STOPPING if self.cancel_requested else State.RUNNING
        if self.cancel_requested:
            return State.CANCELLED
        if self._has(ERROR_FILE):
            return State.FAILED
        return State.QUEUED if self.queued else State.INTERRUPTED

    @property
    def history(self) -> list[dict[str, Any]]:
        """Reports with `step`, `seconds`, `losses`, validation's `environments` and `worst-group`."""
        return self._progress().get("history", [])

    @property
    def preparing(self) -> tuple[str, int, int, float | None] | None:
        """Before the first step: what is being done, how many are done, of how many, and the seconds left."""
        return self._progress().get("preparing")

    @property
    def early_test(self) -> dict[str, Any] | None:
        """The test scores, while the slower measures are still being taken."""
        return self._progress().get("test")

    @property
    def provisional(self) -> dict[str, Any] | None:
        """The scores on a part of the test set at a recent `step`, until the steps end."""
        return self._progress().get("provisional")

    @property
    def frame(self) -> dict[str, Any] | None:
        """S and Z at the last report, as `analysis.latents.frame` gives them, until the steps end."""
        return self._progress().get("frame")

    @property
    def error(self) -> str:
        if not self._has(ERROR_FILE):
            return ""
        return (self.folder / ERROR_FILE).read_text("utf-8") or "the disk is full: free some space, then resume"

    @property
    def queued(self) -> bool:
        return self._has(_QUEUED_FILE)

    @property
    def cancel_requested(self) -> bool:
        return self._has(_CANCEL_FILE)

    def lock(self) -> FileLock:
        """Held by whoever trains. The system frees it if that process dies."""
        return FileLock(self.folder / ".lock")

    def enqueue(self) -> None:
        self.clear_outcome()
        write_bytes(self.folder / _QUEUED_FILE, b"")

    def count_attempt(self) -> int:
        with (self.folder / _QUEUED_FILE).open("ab") as file:
            return file.truncate(file.tell() + 1)  # Growing a file takes no room, so this works on a full disk.

    def dequeue(self) -> None:
        (self.folder / _QUEUED_FILE).unlink(missing_ok=True)

    def clear_outcome(self) -> None:
        for name in (_CANCEL_FILE, ERROR_FILE):
            (self.folder / name).unlink(missing_ok=True)

    def cancel(self) -> None:
        """The trainer stops within a step. The last checkpoint stays, so the run can be resumed."""
        (self.folder / _CANCEL_FILE).touch()

    def fail(self, message: str) -> None:
        try:
            write_bytes(self.folder / ERROR_FILE, message.encode(errors="backslashreplace"))
        except OSError:
            (self.folder / ERROR_FILE).touch()  # An empty file fits on a full disk.

    def copy_result(self, other: "Run") -> None:
        """Finish with another run's files. The model's own comes last, so a crash leaves no half of one."""
        (self.folder / _REUSED_FILE).touch()
        for name in filter(other._has, (PROGRESS_FILE, PREVIEW_FILE, CARD_FILE, WEIGHTS_FILE, MODEL_FILE)):
            write_bytes(self.folder / name, (other.folder / name).read_bytes())

    def point_at(self, data: Path) -> None:
        """Its data has moved. Whether those are the same files is checked whenever they are used."""
        for path in (self.folder / name for name in (RUN_FILE, MODEL_FILE) if self._has(name)):
            document = read_json(path)
            write_json(path, document | {"recipe": document["recipe"] | {"data": os.fspath(data)}})

    def tidy(self) -> None:
        """Remove what a killed writer left. The caller holds the lock."""
        for path in self.folder.glob(".*.partial"):
            path.unlink(missing_ok=True)

    def delete(self) -> None:
        if self.state.active:
            raise InputError(f"{self.name} is still {self.state}: cancel it first")
        shutil.rmtree(self.folder)

    def archive(self) -> bytes:
        """The folder as a zip file. Unpacked, a finished run is a model that `lacim.load` opens."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in filter(self._has, _KEPT):
                archive.write(self.folder / name, f"{self.name}/{name}")
        return buffer.getvalue()

    def _document(self) -> dict[str, Any]:
        document = read_json(self.folder / RUN_FILE)
        check_format(document, FORMAT, self.folder / RUN_FILE)
        return document

    def _progress(self) -> dict[str, Any]:
        return read_json(self.folder / PROGRESS_FILE) if self._has(PROGRESS_FILE) else {}

    def _has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def _locked(self) -> bool:
        if self._has(MODEL_FILE) or not self._has(RUN_FILE):
            return False
        try:
            # The short wait tells a trainer from another reader who is making this same check.
            with self.lock().acquire(timeout=0.01, poll_interval=0.002):
                return False
        except Timeout:
            return True
