"""All that the user has removed, kept for a week so that a deletion can be undone."""

import secrets
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.models.upgrade import stored_deletion
from lacim_core.system import cache
from lacim_core.system.paths import bin_folder, home, uploads_folder
from lacim_core.system.storage import check_format, read_json, write_json
from lacim_core.teaching import classroom
from lacim_core.training.run import Run
from lacim_core.workspace import uploads

FORMAT = 2
KEPT_DAYS = 7
_ABOUT = "about.json"


@dataclass(frozen=True)
class Deleted:
    folder: Path  # holds the things under their own names, and about.json
    title: str
    kind: str  # run, data, picture, mask, atlas or course
    when: float
    places: Mapping[str, str]  # the folder that each thing came from, within the home

    @classmethod
    def read(cls, folder: Path) -> "Deleted":
        check_format(about := read_json(folder / _ABOUT), FORMAT, folder / _ABOUT)
        names = [thing.name for thing in folder.iterdir() if thing.name != _ABOUT]
        about = stored_deletion(about, folder.parent.name, names)
        return cls(folder, about["title"], about["kind"], about["when"], about["from"])

    @property
    def name(self) -> str:
        """Of the run or the upload, or "" if it has left the bin."""
        return min((path.name for path in self.folder.glob("*") if path.name != _ABOUT), default="")

    def restore(self) -> None:
        """A second call does nothing."""
        places = {thing: self._place(thing) for thing in self.folder.glob("*") if thing.name in self.places}
        if taken := [place for place in places.values() if place.exists()]:
            if self.kind in ("run", "data"):
                raise InputError(f"{taken[0].name} cannot be put back, since another of that name is there")
            put(taken, self.folder.parent.name, f"What replaced {self.title}"[:120], self.kind)
        for thing, place in places.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(thing, place)
        shutil.rmtree(self.folder, ignore_errors=True)

    def destroy(self) -> None:
        """With all that was cached of it."""
        for thing in self.folder.glob("*") if self.kind == "data" else ():
            if uploads.is_upload(thing.name):
                uploads.forget(uploads.Upload(thing).data if thing.is_file() else self._place(thing))
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def _place(self, thing: Path) -> Path:
        """Where it came from."""
        return (home() / self.places[thing.name]).resolve() / thing.name


def put_run(run: Run, owner: str, title: str) -> Deleted | None:
    """None if it is gone already, as on a second click."""
    if run.state.active:
        raise InputError(f"{run.name} is still {run.state}: cancel it first")
    return put([run.folder], owner, title, "run")


def put_data(upload: uploads.Upload, owner: str) -> Deleted | None:
    if not upload.folder.exists():
        return None
    if any(run.state.active for run in trained_on(upload.data)):
        raise InputError(f"a run is still training on {upload.title}: cancel it first")
    cache.release(upload.data)
    return put([upload.folder, upload.about], owner, upload.title, "data")


def trained_on(data: Path) -> list[Run]:
    found = []
    for run in Run.saved():
        with suppress(InputError):
            found += [run] if run.recipe.data and Path(run.recipe.data).resolve() == data.resolve() else []
    return found


def listed(owner: str) -> list[Deleted]:
    """Newest first. Listing destroys whatever is over a week old, whoever deleted it."""
    found, own = [], classroom.within_reach(bin_folder(), owner)
    for path in bin_folder().glob(f"*/*/{_ABOUT}"):
        with suppress(InputError, KeyError, TypeError, OSError):
            deleted = Deleted.read(path.parent)
            if time.time() - deleted.when > KEPT_DAYS * 86_400:
                deleted.destroy()
            elif path.parents[1] in own:
                found.append(deleted)
    return sorted(found, key=lambda deleted: -deleted.when)


def put(things: Sequence[Path], owner: str, title: str, kind: str) -> Deleted | None:
    """None if the first is gone already, as on a second click."""
    if not things[0].exists():
        return None
    places = {thing.name: _within_home(thing.parent) for thing in things}
    deleted = Deleted(bin_folder() / owner / secrets.token_hex(6), title, kind, time.time(), places)
    deleted.folder.mkdir(parents=True)
    about = {"format": FORMAT, "title": title, "kind": kind, "when": deleted.when, "from": places}
    write_json(deleted.folder / _ABOUT, about)
    for thing in {thing.name: thing for thing in things if thing.exists()}.values():
        shutil.move(thing, deleted.folder / thing.name)
    return deleted


def _within_home(folder: Path) -> str:
    """The uploads may lie elsewhere, behind a link."""
    if folder.is_relative_to(uploads_folder()):
        return f"uploads/{folder.relative_to(uploads_folder()).as_posix()}"
    return folder.relative_to(home()).as_posix()
