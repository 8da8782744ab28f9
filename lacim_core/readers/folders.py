"""List the files of a user's folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from lacim_core.errors import InputError

MAX_FILES = 500_000
_LITTER = ("__macosx", "thumbs.db", "desktop.ini")
# Notes that lie beside pictures. Any other file is tried as a picture, whatever its name ends in.
_NOT_PICTURES = ".txt .md .csv .tsv .xlsx .json .jsonl .xml .parquet .yaml .yml .py .mat .html".split()


def is_litter(name: str) -> bool:
    """What an operating system leaves in folders: `._*`, `.DS_Store` and their kin."""
    return name.startswith(".") or name.lower() in _LITTER


def files_under(folder: Path) -> Iterator[Path]:
    """Every regular file, in an order that is the same on every system. Linked folders are entered once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}") from error

    count, entered = 0, set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if not is_litter(name))
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} files")
        yield from (path for name in sorted(names) if not is_litter(name) and (path := Path(parent, name)).is_file())


def may_be_picture(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_PICTURES


def picture_files(folder: Path) -> list[Path]:
    return list(filter(may_be_picture, files_under(folder)))
