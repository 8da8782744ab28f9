"""Unpack a zip file, within its own folder and within limits."""

import lzma
import os
import re
import secrets
import shutil
import stat
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock

from lacim_core.errors import Ambiguous, InputError
from lacim_core.readers.folders import is_litter, may_be_picture, stands_for
from lacim_core.readers.text import readable, which_encoding
from lacim_core.system import limits, progress
from lacim_core.system.cache import cache_folder, place_code
from lacim_core.system.paths import of_any_length, uploads_folder

MAX_BYTES = limits.Limits.unpacked_bytes
MAX_FILES = 200_000
KEPT_DAYS = 30
_UTF8_FLAG = 0x800


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def inside(folder: Path, name: str) -> Path:
    """Where a name from an archive or a browser belongs in `folder`. Raises if it would lead out of it."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if not parts or name[0] in "/\\" or ".." in parts or re.match(r"[A-Za-z]:", name) or "\0" in name:
        raise InputError(f"the name {name[:120]!r} would lead outside the folder")
    return folder.joinpath(*parts)


def unpack(
    source: Path | IO[bytes], name: str, folder: Path, most_bytes: int = MAX_BYTES, encoding: str | None = None
) -> None:
    """Every name and size is checked before anything is written. Links and litter are left out.

    Names that are not UTF-8 are read in `encoding`, which is asked for if it is "" and they matter. With None, their
    other bytes are written as %e9.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            entries = [entry for entry in archive.infolist() if _is_plain_file(entry)]
            # zipfile never yields more of an entry than its stated size, so the sum binds.
            size = sum(entry.file_size for entry in entries)
            if len(entries) > MAX_FILES or size > most_bytes:
                raise InputError(f"it unpacks past the limit of {MAX_FILES:,} files and {most_bytes / 10**6:,.0f} MB")
            targets = [inside(folder, own) for own in _names(entries, name, encoding)]
            folder.mkdir(parents=True, exist_ok=True)
            if size > shutil.disk_usage(folder).free:
                raise InputError(f"it needs {size / 10**6:,.0f} MB, and the disk has less")
            for entry, target in progress.counted("Unpacking", zip(entries, targets, strict=True), len(entries)):
                *folders, own = target.relative_to(folder).parts
                if not any(map(is_litter, (*folders, stands_for(own) or own))):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(entry) as packed, target.open("wb") as file:
                        shutil.copyfileobj(packed, file)
    except Ambiguous:
        raise
    except InputError as error:
        raise InputError(f"{name} is refused: {error}") from error
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError) as error:
        raise InputError(f"{name} is damaged or is not a zip file") from error
    except RuntimeError as error:
        raise InputError(f"{name} has a password or a rare compression: unpack it yourself") from error
    except OSError as error:
        raise InputError(f"{name} cannot be unpacked in {folder.parent}: {error.strerror or error}") from error


def unpacked(path: Path, encoding: str | None = None) -> Path:
    """A folder that holds the zip file's contents: in the cache, or for an upload beside it, to be deleted with it."""
    about = path.stat()
    uploaded = path.resolve().is_relative_to(uploads_folder())
    # A name in a download from LONI is near 200 characters by itself.
    root = of_any_length(path.resolve().parent / ".unpacked" if uploaded else cache_folder() / "unpacked")
    state = zlib.crc32(f"{about.st_size}-{about.st_mtime_ns}-{encoding or ''}".encode())
    folder = root / f"{place_code(path)}-{state:08x}"
    drop_abandoned(root)
    if not folder.exists():
        _drop_unused(of_any_length(cache_folder() / "unpacked"))
        limits.current().check_room()
        with staging(root) as partial:
            unpack(path, str(path), partial, limits.current().unpacked_bytes, encoding)
            if not folder.exists():
                partial.rename(folder)
    with suppress(OSError):
        os.utime(folder)  # Its time says when it was last used.
    return folder


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """A hidden folder to fill and then rename. Its lock tells it from one whose process was killed."""
    partial = root / f".{secrets.token_hex(4)}.partial"
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(partial.with_suffix(".lock")).acquire()
    except OSError as error:
        raise InputError(f"{root} cannot be written: {error.strerror or error}") from error
    try:
        with lock:
            partial.mkdir()
            yield partial
    finally:
        _drop(partial)


def drop_abandoned(root: Path) -> None:
    """Delete what killed processes left of `staging`."""
    for partial in list(root.glob(".*.partial")):
        if partial.is_dir():
            _drop(partial)


def _drop(partial: Path) -> None:
    with suppress(OSError):  # filelock's Timeout is one.
        with FileLock(partial.with_suffix(".lock"), timeout=0):
            shutil.rmtree(partial, ignore_errors=True)
        partial.with_suffix(".lock").unlink()


def forget(path: Path) -> None:
    """Delete the cache's unpacked copies of a zip file."""
    drop_abandoned(cache_folder() / "unpacked")
    for folder in of_any_length(cache_folder() / "unpacked").glob(f"{place_code(path)}-*"):
        shutil.rmtree(folder, ignore_errors=True)


def _names(entries: list[zipfile.ZipInfo], archive: str, encoding: str | None) -> list[str]:
    """Many programs write names in their system's encoding and do not say which. zipfile takes those for cp437."""
    raw = {
        entry: entry.filename.encode("cp437")
        for entry in entries
        if not entry.flag_bits & _UTF8_FLAG and _is_raw(entry)
    }
    names = {entry: own.decode(encoding or "utf-8", "surrogateescape") for entry, own in raw.items()}
    strange = {entry: name for entry, name in names.items() if readable(name) != name}
    # A folder may name a class, and a table may name any file.
    folders = [folder for name in strange.values() for folder in name.split("/")[:-1] if readable(folder) != folder]
    if encoding is not None and (folders or (strange and not all(may_be_picture(Path(e.filename)) for e in entries))):
        samples = [name.encode(encoding or "utf-8", "surrogateescape") for name in folders or strange.values()]
        raise which_encoding(
            f"{archive} has names that are not {encoding or 'UTF-8'} text. Unpack it yourself, and give the folder",
            list(dict.fromkeys(samples))[:200],
        )
    names |= {
        entry: re.sub("[\udc80-\udcff]", lambda own: f"%{ord(own[0]) % 256:x}", name) for entry, name in strange.items()
    }
    return [names.get(entry, entry.filename) for entry in entries]


def _is_raw(entry: zipfile.ZipInfo) -> bool:
    """False where zipfile has taken a name from the entry's Unicode field."""
    return not entry.filename.isascii() and entry.filename == entry.orig_filename.replace(os.sep, "/")


def _drop_unused(root: Path) -> None:
    """By age and not by size, since one dataset may be reading many of them."""
    for folder in list(root.glob("*")):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_DAYS * 86_400:
                # Renamed first: half a folder would pass for a whole one.
                shutil.rmtree(folder.rename(root / f".{secrets.token_hex(4)}.partial"))


def _is_plain_file(entry: zipfile.ZipInfo) -> bool:
    return not entry.filename.endswith(("/", "\\")) and not stat.S_ISLNK(entry.external_attr >> 16)
