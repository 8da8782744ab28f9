"""Single pictures that the user has uploaded, and the masks that they have corrected."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.readers.images import Picture, decode_picture
from lacim_core.system.paths import uploads_folder
from lacim_core.system.storage import check_format, read_json, write_bytes, write_json
from lacim_core.workspace import uploads

FORMAT = 1
MAX_PICTURES = 500  # in each gallery
_ABOUT, _CONTENT = "about.json", "picture"


@dataclass(frozen=True)
class Kept:
    folder: Path
    name: str  # which no other in its album has
    when: float
    data: str = ""  # names the user's data whose gallery it joined. With none, it is in every gallery of its dataset.

    @property
    def key(self) -> str:
        return self.folder.name

    def picture(self, enough: int | None = None) -> Picture:
        return decode_picture((self.folder / _CONTENT).read_bytes(), self.name, enough)


def mask_file(owner: str, dataset: str, code: str) -> Path:
    """For a correction of a built-in picture's mask."""
    return uploads.own_file(owner, f"{_place(dataset)}/masks/{code}.png")


def _place(dataset: str) -> str:
    return f".pictures/{hashlib.sha256(dataset.encode()).hexdigest()[:8]}"


def listed(owner: str, dataset: str, data: str = "") -> list[Kept]:
    """Oldest first."""
    found = []
    for path in uploads.matching(owner, f"{_place(dataset)}/u*/{_ABOUT}"):
        with suppress(InputError, KeyError):
            found.append(_kept(path, path.stat().st_mtime_ns))
    return sorted((kept for kept in found if kept.data in ("", data)), key=lambda kept: kept.when)


def keep(owner: str, dataset: str, files: list[tuple[str, bytes]], data: str = "") -> list[Kept]:
    """The same file again is kept once. Another of the same name gets a number."""
    held = {kept.key: kept for kept in listed(owner, dataset, data)}
    keyed = [
        (f"u{hashlib.sha256((data + name).encode(errors='replace') + content).hexdigest()[:10]}", name, content)
        for name, content in files
    ]
    if len({*held, *(key for key, _, _ in keyed)}) > MAX_PICTURES:
        raise InputError(f"the gallery keeps {MAX_PICTURES} of your pictures: remove some, or use `lacim predict`")
    uploads.check_fits(owner, sum(len(content) for key, _, content in keyed if key not in held))
    for key, name, content in keyed:
        if key not in held:
            taken, folder = {kept.name for kept in held.values()}, uploads_folder() / owner / _place(dataset) / key
            name = next(
                own for n in range(1, len(taken) + 2) if (own := name if n == 1 else f"{name} ({n})") not in taken
            )
            folder.mkdir(parents=True, exist_ok=True)
            write_bytes(folder / _CONTENT, content)
            held[key] = Kept(folder, name, max([time.time(), *(kept.when + 1e-3 for kept in held.values())]), data)
            write_json(folder / _ABOUT, {"format": FORMAT, "name": name, "when": held[key].when, "data": data})
    return [held[key] for key, _, _ in keyed]


@lru_cache(8192)
def _kept(path: Path, modified: int) -> Kept:
    check_format(about := read_json(path), FORMAT, path)
    return Kept(path.parent, about["name"], about["when"], about.get("data", ""))
