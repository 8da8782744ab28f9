"""Fetch a public dataset's archives. An interrupted download goes on where it stopped."""

import gzip
import hashlib
import http.client
import shutil
import tarfile
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from lacim_core.errors import InputError
from lacim_core.readers.archives import inside, staging
from lacim_core.system import progress

_PIECE, _PATIENCE = 1 << 20, 30  # bytes; seconds


@dataclass(frozen=True)
class Archive:
    """A .tar.gz file. Its own CRC is always checked."""

    url: str
    megabytes: int
    md5: str = ""  # where its makers or torchvision publish one


def fetch(archives: Sequence[Archive], folder: Path, check: Callable[[Path], object]) -> None:
    """Unpack them all into `folder`, which appears whole or not at all. `check` refuses one that is not."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        with suppress(InputError):  # Another process may just have fetched it.
            check(folder)
            return
        files = [folder.with_name(f"{folder.name}-{number}.part") for number in range(len(archives))]
        for archive, file in zip(archives, files, strict=True):
            _download(archive, file)
        try:
            with staging(folder.parent) as partial:
                for archive, file in zip(archives, files, strict=True):
                    _unpack(archive, file, partial)
                check(partial)
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
        except InputError:
            _remove(files)  # They are whole and wrong, so the next try must begin again.
            raise
        _remove(files)


def _remove(files: Sequence[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)


def _download(archive: Archive, file: Path) -> None:
    held = file.stat().st_size if file.exists() else 0
    request = urllib.request.Request(archive.url, headers={"Range": f"bytes={held}-"} if held else {})
    try:
        with urllib.request.urlopen(request, timeout=_PATIENCE) as response:
            with file.open("ab" if response.status == 206 else "wb") as out:
                while piece := response.read(_PIECE):
                    if out.tell() + out.write(piece) > 2 * 10**6 * archive.megabytes:
                        raise InputError(
                            f"{archive.url} is far larger than the {archive.megabytes} MB that it should be"
                        )
                    progress.report("Downloading (MB)", min(out.tell() // 10**6, archive.megabytes), archive.megabytes)
            if response.length:
                raise http.client.IncompleteRead(b"")
    except (OSError, http.client.HTTPException) as error:
        if not (isinstance(error, urllib.error.HTTPError) and error.code == 416):  # All of it is here already.
            raise InputError(
                f"{archive.url} could not be downloaded ({getattr(error, 'reason', 'it broke off')}). What arrived is "
                "kept: try again to go on, or give the dataset's folder as data"
            ) from error


def _unpack(archive: Archive, file: Path, folder: Path) -> None:
    with file.open("rb") as packed:
        if (
            archive.md5
            and hashlib.file_digest(packed, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() != archive.md5
        ):
            raise InputError(f"{archive.url} arrived with the wrong checksum: try again")
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
            for member in members:  # Plain files only, as from a zip file. Python 3.11.2 has no filter of its own.
                if member.isfile() and (content := members.extractfile(member)):
                    target = inside(folder, member.name)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as out:
                        shutil.copyfileobj(content, out)
            while stream.read(_PIECE):  # The CRC comes last.
                pass
    except (gzip.BadGzipFile, tarfile.TarError, zlib.error, EOFError) as error:
        raise InputError(f"{archive.url} arrived damaged ({error}): try again") from error
