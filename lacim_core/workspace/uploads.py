"""Sets of files that came through a browser, or that it pointed to."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from lacim_core.errors import Ambiguous, InputError
from lacim_core.readers import archives
from lacim_core.readers.folders import is_litter
from lacim_core.readers.text import readable
from lacim_core.system import cache
from lacim_core.system.paths import bin_folder, rules_folder, uploads_folder
from lacim_core.system.storage import check_format, read_json, write_bytes, write_json
from lacim_core.teaching import classroom
from lacim_core.training.run import Run

FORMAT = 1
_DETAILS = "about.json"
MAX_BYTES = 20_000_000_000  # outside a classroom
MAX_FILES = 50_000
_NAME = re.compile(r"(\d{8}-\d{6})-([\w-]+)-[0-9a-f]{8}")


@dataclass(frozen=True)
class Upload:
    folder: Path  # or a file that holds the path of a folder elsewhere

    @property
    def data(self) -> Path:
        return self.folder if self.folder.is_dir() else Path(os.fsdecode(self.folder.read_bytes()))

    @property
    def name(self) -> str:
        """It says when it came and for which dataset, and nothing of what it holds."""
        return self.folder.name

    @property
    def about(self) -> Path:
        """The folder of what the user has said of it: its name, options, edited tables and corrected masks."""
        return self.folder.with_name(f"{self.name}.about")

    @property
    def masks(self) -> Path:
        """The folder of its corrected masks, by their files' codes."""
        return self.about / "masks"

    @property
    def own_title(self) -> str:
        """The name that the user gave it, or ""."""
        return str(self._details().get("title") or "")

    @property
    def title(self) -> str:
        if self.own_title:
            return self.own_title
        if self.folder.is_file():
            return readable(str(self.data))
        return f"Upload of {datetime.strptime(self.name[:15], '%Y%m%d-%H%M%S'):%d %b, %H:%M:%S}"

    @property
    def options(self) -> dict[str, str]:
        """How it is to be read."""
        return dict(self._details().get("options", {}))

    @property
    def rules(self) -> dict[str, Any]:
        """What the user has decided of its shortcuts."""
        return dict(self._details().get("rules", {}))

    def remember(self, **details: object) -> None:
        """Save its `title`, its `options` or its `rules`."""
        self.about.mkdir(exist_ok=True)
        write_json(self.about / _DETAILS, {"format": FORMAT} | self._details() | details)

    def keep(self, name: str, content: bytes) -> Path:
        return self.keep_all({name: content})[0]

    def keep_all(self, files: Mapping[str, bytes]) -> list[Path]:
        """Save files beside the data. If they do not fit in its owner's share, none is saved."""
        contents = {archives.inside(self.about, name): content for name, content in files.items()}
        check_fits(self.folder.parent.name, sum(len(own) for path, own in contents.items() if not path.exists()))
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(path, content)
        return list(contents)

    def _details(self) -> dict[str, Any]:
        if not (path := self.about / _DETAILS).exists():
            return {}
        check_format(details := read_json(path), FORMAT, path)
        return details


def is_upload(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def holding(data: Path | None) -> Upload | None:
    """Anyone's upload of this data. It is for the command line, which has no owner."""
    found = (Upload(path) for path in sorted(uploads_folder().glob("*/*"), reverse=True) if is_upload(path.name))
    return next((own for own in found if own.data.resolve() == data.resolve()), None) if data else None


def forget(data: Path) -> None:
    """Delete what the cache folder holds of a set, and of the zip files in it."""
    cache.forget(data)
    (rules_folder() / f"{cache.place_code(data)}.json").unlink(missing_ok=True)
    for path in (data, *(data.rglob("*.[zZ][iI][pP]") if data.is_dir() else ())):
        archives.forget(path)


def limit() -> int:
    return classroom.MAX_UPLOAD_BYTES if classroom.is_on() else MAX_BYTES


def check_fits(owner: str, size: int) -> None:
    classroom.check_room()
    if size > max(_room(owner), 0):
        raise InputError(f"that would pass the limit of {limit() // 10**6:,} MB: delete something, and empty the bin")


def _room(owner: str) -> int:
    """The bytes that are left of an owner's share."""
    return limit() - sum(classroom.bytes_in(root / owner) for root in (uploads_folder(), bin_folder()))


def matching(owner: str, pattern: str) -> list[Path]:
    return [path for folder in classroom.within_reach(uploads_folder(), owner) for path in folder.glob(pattern)]


def own_file(owner: str, name: str) -> Path:
    """Where a file of the user's is, or else where it is to be written."""
    found = matching(owner, name)
    return max(found, key=lambda path: path.stat().st_mtime) if found else uploads_folder() / owner / name


def listed(owner: str, dataset: str) -> list[Upload]:
    """Newest first."""
    found = sorted(matching(owner, "*"), key=lambda path: path.name, reverse=True)
    found = [path for path in found if path.is_dir() or not classroom.is_on()]
    return [Upload(path) for path in found if (match := _NAME.fullmatch(path.name)) and match[2] == dataset]


def owner_of(data: str | os.PathLike[str] | None) -> str | None:
    """Whose upload a path lies in, if it lies in one."""
    path, root = Path(data or "/").resolve(), uploads_folder().resolve()
    return "".join(path.relative_to(root).parts[:1]) if path.is_relative_to(root) else None


def point_to(owner: str, dataset: str, typed: str) -> Upload:
    """Remember a folder or file on this machine, so that an address can name it without holding its path."""
    path = typed_path(typed)
    if known := [upload for upload in listed(owner, dataset) if upload.data == path]:
        return known[0]
    (place := _new_place(owner, dataset)).parent.mkdir(parents=True, exist_ok=True)
    write_bytes(place, os.fsencode(path))
    return Upload(place)


def follow(owner: str, dataset: str, old: Path, typed: str, runs: Iterable[Run]) -> None:
    """Data has moved. What was saved of it, and those of `runs` that trained on it, go to the new place."""
    cache.follow(old, new := typed_path(typed))
    for upload in listed(owner, dataset):
        if upload.folder.is_file() and upload.data == old:
            write_bytes(upload.folder, os.fsencode(new))
    for run in runs:
        with suppress(InputError):
            if run.recipe.data == str(old) and not run.state.active:
                run.point_at(new)


def typed_path(typed: str) -> Path:
    if classroom.is_on():
        raise InputError("folders on the server are turned off in the classroom")
    path = Path(os.path.expanduser(typed.strip().strip("\"'")))  # noqa: PTH111 - Path's raises on an unknown user
    if not path.is_absolute() or not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{typed[:300]} is not the full path of anything on this machine")
    if (real := path.resolve()).is_relative_to(bin_folder().resolve()) or uploads_folder().is_relative_to(real):
        raise InputError(f"{path} holds the app's own uploads or its bin: choose the data's own folder")
    return path


def _new_place(owner: str, dataset: str) -> Path:
    return uploads_folder() / owner / f"{datetime.now():%Y%m%d-%H%M%S}-{dataset}-{secrets.token_hex(4)}"


def store(owner: str, dataset: str, files: Sequence[tuple[str, IO[bytes]]]) -> Upload:
    """Save files under their relative names, and unpack zip files. All of them are kept, or none."""
    if len(files) > MAX_FILES:
        raise InputError(f"an upload takes at most {MAX_FILES:,} files, and this has {len(files):,}")
    archives.drop_abandoned(uploads_folder() / owner)
    classroom.check_room()
    room, folder = _room(owner), _new_place(owner, dataset)
    try:
        with archives.staging(folder.parent) as partial:
            for name, file in files:
                target = archives.inside(partial, name)
                if not any(map(is_litter, target.relative_to(partial).parts)):
                    room -= _write(file, name, target, room, "" if dataset == "images" else None)
            partial.rename(folder)
    except Ambiguous as error:  # No option can be set before the data is there.
        raise InputError(error.question) from error
    except OSError as error:
        raise InputError(f"the upload cannot be saved: {error.strerror}") from error
    return Upload(folder)


def _write(file: IO[bytes], name: str, target: Path, room: int, encoding: str | None) -> int:
    """Returns the bytes that it took."""
    size = file.seek(0, 2)
    file.seek(0)
    if (target.with_suffix("") if target.suffix.lower() == ".zip" else target).exists():
        raise InputError(f"two files are named {name}: upload their folder, or a zip file of it")
    if target.suffix.lower() == ".zip":
        archives.unpack(file, name, target.with_suffix(""), max(room, 0), encoding)
        return classroom.bytes_in(target.with_suffix(""))
    if size > room:
        raise InputError(f"{name} would pass the limit of {limit() // 10**6:,} MB: delete one, and empty the bin")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as written:
        shutil.copyfileobj(file, written)
    return size
