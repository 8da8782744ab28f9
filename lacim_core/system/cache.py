"""Results that are slow to make, kept on disk. Deleting the cache loses only time."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from lacim_core import moved
from lacim_core.errors import InputError
from lacim_core.system import limits
from lacim_core.system.paths import home, uploads_folder


def cache_folder() -> Path:
    return home() / "cache"


class Cache:
    """Bytes by key in one SQLite file, which threads and processes may share."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        with self._reported():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()  # Its time says when it was last used.
            self._connection = sqlite3.connect(path, timeout=60, check_same_thread=False)
            self._connection.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB)")
        _prune(keep=path)

    def __del__(self) -> None:
        with suppress(AttributeError):
            self._connection.close()

    def get(self, key: bytes) -> bytes | None:
        with self._reported():
            row = self._connection.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return row and row[0]

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        with self._reported(), self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items())

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"the cache {self.path} cannot be used ({error}): free some space, or delete it"
            ) from error


def cache_for(data: Path, kind: str) -> Cache:
    """The cache of one of the user's sets. An upload's lies inside it, so that deleting the upload leaves no copy."""
    data = data.resolve()
    if data.is_relative_to(uploads_folder()) and data.is_dir():
        return Cache(data / f".{kind}.sqlite")
    return Cache(cache_folder() / f"{kind}-{hashlib.sha256(os.fsencode(data)).hexdigest()[:16]}.sqlite")


def _prune(keep: Path) -> None:
    """Drop the files that were used longest ago until the rest fit the limit."""
    with suppress(OSError):
        files = sorted(cache_folder().glob("*.sqlite"), key=lambda path: -path.stat().st_mtime)
        total = 0
        for path in files:
            total += path.stat().st_size
            if total > limits.current().cache_bytes and path != keep:
                path.unlink()


__getattr__ = moved.old_names(__name__)
