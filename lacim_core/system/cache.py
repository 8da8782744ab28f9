"""Results that are slow to make, kept on disk. Deleting the cache loses only time."""

import hashlib
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError
from lacim_core.system import limits
from lacim_core.system.paths import home, uploads_folder

_BEGIN_AGAIN = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_READONLY_DBMOVED")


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
        self._using(self._connect)
        _prune(keep=path)

    def __del__(self) -> None:
        with suppress(AttributeError):
            self._connection.close()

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

    def _connect(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()  # Its time says when it was last used.
        self._connection = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
        self._connection.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, crc INTEGER)")

    def _using(self, action: Callable[[], Any]) -> Any:
        try:
            with self._lock:
                try:
                    return action()
                except sqlite3.DatabaseError as error:
                    if not (name := getattr(error, "sqlite_errorname", "")).startswith(_BEGIN_AGAIN):
                        raise
                    self._connection.close()
                    if "MOVED" not in name:
                        self.path.unlink(missing_ok=True)
                    self._connect()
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


def follow(old: Path, new: Path) -> None:
    """Keep the cache of a set that has moved."""
    for path in cache_folder().glob(f"*-{place_code(old)}.sqlite"):
        if not (target := path.with_name(path.name.replace(place_code(old), place_code(new)))).exists():
            path.rename(target)


def forget(data: Path) -> None:
    """Delete what the cache folder holds of one of the user's sets."""
    for path in cache_folder().glob(f"*-{place_code(data)}.sqlite*"):
        path.unlink(missing_ok=True)


def _prune(keep: Path) -> None:
    """Drop the files that were used longest ago until the rest fit the limit."""
    with suppress(OSError):
        files = sorted(cache_folder().glob("*.sqlite"), key=lambda path: -path.stat().st_mtime)
        total = 0
        for path in files:
            total += path.stat().st_size
            if total > limits.current().cache_bytes and path != keep:
                path.unlink()
