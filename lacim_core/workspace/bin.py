"""Deleted runs and data, kept for a week so that a deletion can be undone."""

import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.system import cache
from lacim_core.system.paths import bin_folder, runs_folder, uploads_folder
from lacim_core.system.storage import check_format, read_json, write_json
from lacim_core.training.run import Run
from lacim_core.workspace import uploads

FORMAT = 1
KEPT_DAYS = 7
_ABOUT = "about.json"


@dataclass(frozen=True)
class Deleted:
    folder: Path  # holds the things under their own names, and about.json
    title: str
    kind: str  # run or data
    when: float

    @property
    def name(self) -> str:
        """Of the run or the upload, or "" if it has left the bin."""
        return min((path.name for path in self.folder.glob("*") if path.name != _ABOUT), default="")

    def restore(self) -> None:
        """A second call does nothing."""
        things = [path for path in self.folder.glob("*") if path.name != _ABOUT]
        if taken := [thing.name for thing in things if (self._home / thing.name).exists()]:
            raise InputError(f"{taken[0]} cannot be put back, since another of that name is there")
        self._home.mkdir(parents=True, exist_ok=True)
        for thing in things:
            shutil.move(thing, self._home / thing.name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def destroy(self) -> None:
        """With all that was cached of it."""
        for thing in self.folder.glob("*") if self.kind == "data" else ():
            if uploads.is_upload(thing.name):
                uploads.forget(uploads.Upload(thing).data if thing.is_file() else self._home / thing.name)
        if self.folder.exists():
            shutil.rmtree(self.folder)

    @property
    def _home(self) -> Path:
        return runs_folder() if self.kind == "run" else uploads_folder() / self.folder.parent.name


def put_run(run: Run, owner: str, title: str) -> Deleted | None:
    """None if it is gone already, as on a second click."""
    if run.state.active:
        raise InputError(f"{run.name} is still {run.state}: cancel it first")
    return _put([run.folder], owner, title, "run")


def put_data(upload: uploads.Upload, owner: str) -> Deleted | None:
    if not upload.folder.exists():
        return None
    if any(run.state.active for run in trained_on(upload.data)):
        raise InputError(f"a run is still training on {upload.title}: cancel it first")
    cache.release(upload.data)
    return _put([upload.folder, upload.about], owner, upload.title, "data")


def trained_on(data: Path) -> list[Run]:
    found = []
    for run in Run.saved():
        with suppress(InputError):
            found += [run] if run.recipe.data and Path(run.recipe.data).resolve() == data.resolve() else []
    return found


def listed(owner: str) -> list[Deleted]:
    """Newest first. Listing destroys whatever is over a week old, whoever deleted it."""
    found = []
    for path in bin_folder().glob(f"*/*/{_ABOUT}"):
        with suppress(InputError, KeyError, TypeError, OSError):
            check_format(about := read_json(path), FORMAT, path)
            deleted = Deleted(path.parent, about["title"], about["kind"], about["when"])
            if time.time() - deleted.when > KEPT_DAYS * 86_400:
                deleted.destroy()
            elif path.parents[1].name == owner:
                found.append(deleted)
    return sorted(found, key=lambda deleted: -deleted.when)


def _put(things: list[Path], owner: str, title: str, kind: str) -> Deleted | None:
    if not things[0].exists():
        return None
    deleted = Deleted(bin_folder() / owner / secrets.token_hex(6), title, kind, time.time())
    deleted.folder.mkdir(parents=True)
    write_json(deleted.folder / _ABOUT, {"format": FORMAT, "title": title, "kind": kind, "when": deleted.when})
    for thing in filter(Path.exists, things):
        shutil.move(thing, deleted.folder / thing.name)
    return deleted
