"""List the files of a user's folder."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from lacim_core.errors import InputError

MAX_FILES = 500_000
_LITTER = ("__macosx", "thumbs.db", "desktop.ini")
# Notes that lie beside pictures. Any other file is tried as a picture, whatever its name ends in.
_NOT_PICTURES = ".txt .md .csv .tsv .xlsx .json .jsonl .xml .parquet .yaml .yml .py .mat .html".split()


def is_litter(name: str) -> bool:
    """What an operating system leaves in folders: `._*`, `.DS_Store` and their kin."""
    return name.startswith(".") or name.lower() in _LITTER


def stands_for(name: str) -> str:
    """The name of the file that an iCloud placeholder stands for, or ""."""
    match = re.fullmatch(r"\.([^._].*)\.icloud", name)
    return match[1] if match else ""


def absence(absent: Mapping[str, str]) -> str:
    name, why = next(iter(absent.items()))
    return f"Files that are not on this machine, and are left out: {len(absent):,}. For one, {name}: {why}."


def files_under(folder: Path, absent: dict[Path, str] | None = None) -> Iterator[Path]:
    """Every regular file, in an order that is the same on every system. Linked folders are entered once.

    Files that have only a stand-in here are added to `absent`, each with the reason.
    """
    absent = {} if absent is None else absent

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
        for name in sorted(names):
            path = Path(parent, name)
            if not is_litter(name) and path.is_file():
                yield path
            elif not is_litter(name) and path.is_symlink():
                absent[path] = "it is a link to a file that is not there, or not yet downloaded"
            elif stands_for(name) and stands_for(name) not in names:
                absent[path.with_name(stands_for(name))] = "it is in iCloud, so download its folder first"


def may_be_picture(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_PICTURES


def picture_files(folder: Path, absent: dict[Path, str] | None = None) -> list[Path]:
    return list(filter(may_be_picture, files_under(folder, absent)))
