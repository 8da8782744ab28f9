"""Results that are slow to make, kept on disk. Deleting the cache loses only time."""

import hashlib
import os
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from lacim_core.errors import InputError
from lacim_core.system import limits
from lacim_core.system.paths import home, uploads_folder

_BEGIN_AGAIN = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_READONLY_DBMOVED")
_in_use: "WeakSet[Cache]" = WeakSet()
_listing = threading.Lock()


class CacheError(InputError):
    """The fault is the cache's, and not that of the file being read."""


def cache_folder() -> Path:
    return home() / "cache"


class Cache:
    """Bytes by key in one SQLite file, which threads and processes may share.

    A damaged entry counts as missing, and a damaged file is begun again.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        self._open: sqlite3.Connection | None = None
        self._using(lambda: path.parent.mkdir(parents=True, exist_ok=True) or self._connection)  # type: ignore[func-returns-value]
        with _listing:
            _in_use.add(self)
        _prune()

    def __del__(self) -> None:
        self._close()

    def reserve(self, size: int) -> None:
        """Refuse at the start if the disk cannot hold this file at `size` bytes."""
        free, held = self._using(lambda: (shutil.disk_usage(self.path.parent).free, _size(self.path)))
        if size - held > free:
            raise CacheError(
                f"this data needs {(size - held) / 10**6:,.0f} MB more in {self.path.parent}, and the disk has "
                f"{free / 10**6:,.0f} MB: free some space, lower image_size, or move LACIM_HOME to a larger disk"
            )

    def close(self) -> None:
        """Let go of the file until it is next used."""
        with self._lock:
            self._close()

    def get(self, key: bytes) -> bytes | None:
        query = "SELECT CAST(value AS BLOB), crc FROM entries WHERE key = ?"
        row = self._using(lambda: self._connection.execute(query, (key,)).fetchone())
        return row[0] if row and row[0] and row[1] == zlib.crc32(row[0]) else None

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        def write() -> None:
            with self._connection:
                rows = ((key, value, zlib.crc32(value)) for key, value in entries.items())
                self._connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

        self._using(write)

    @property
    def _connection(self) -> sqlite3.Connection:
        if self._open is None:
            self.path.touch()  # Its time says when it was last used.
            self._open = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            self._open.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, crc INTEGER)")
        return self._open

    def _close(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None

    def _using(self, action: Callable[[], Any]) -> Any:
        try:
            with self._lock:
                try:
                    return action()
                except sqlite3.DatabaseError as error:
                    if not (name := getattr(error, "sqlite_errorname", "")).startswith(_BEGIN_AGAIN):
                        raise
                    self._close()
                    if "MOVED" not in name:
                        self.path.unlink(missing_ok=True)
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    return action()
        except (OSError, sqlite3.Error) as error:
            raise CacheError(
                f"the cache {self.path} cannot be used ({error}): free some space, or delete it"
            ) from error


def place_code(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def cache_for(data: Path, kind: str) -> Cache:
    """The cache of one of the user's sets. An upload's lies inside it, so that deleting the upload leaves no copy."""
    data = data.resolve()
    if data.is_relative_to(uploads_folder()) and data.is_dir():
        return Cache(data / f".{kind}.sqlite")
    return Cache(cache_folder() / f"{kind}-{place_code(data)}.sqlite")


def release(data: Path) -> None:
    """Close the caches of a set before they or its folder are moved or deleted, which Windows would refuse."""
    for cache in _caches():
        if _owner(cache.path) == place_code(data) or cache.path.is_relative_to(data.resolve()):
            cache.close()


def follow(old: Path, new: Path) -> None:
    """Keep the cache of a set that has moved."""
    release(old)
    for path in cache_folder().glob(f"*-{place_code(old)}.sqlite"):
        if not (target := path.with_name(path.name.replace(place_code(old), place_code(new)))).exists():
            path.rename(target)


def forget(data: Path) -> None:
    """Delete what the cache folder holds of one of the user's sets."""
    release(data)
    for path in cache_folder().glob(f"*-{place_code(data)}.sqlite*"):
        path.unlink(missing_ok=True)


def _caches() -> list[Cache]:
    with _listing:
        return list(_in_use)


def _owner(path: Path) -> str:
    """What a file's name ends in, which for `cache_for` is the code of its set."""
    return path.stem.rpartition("-")[2]


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _prune() -> None:
    """Drop the files that were used longest ago until the rest fit the limit.

    Every file of a set that is in use stays, even past the limit: its pictures and its features are needed together.
    """
    in_use = {_owner(cache.path) for cache in _caches()}
    with suppress(OSError):
        files = sorted(cache_folder().glob("*.sqlite"), key=lambda p: (_owner(p) not in in_use, -p.stat().st_mtime))
        total = 0
        for path in files:
            total += path.stat().st_size
            if total > limits.current().cache_bytes and _owner(path) not in in_use:
                with suppress(OSError):  # On Windows another process may hold it.
                    path.unlink()
