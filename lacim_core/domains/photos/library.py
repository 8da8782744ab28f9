"""The user's pictures, each decoded once and then kept on disk at the size that models are given."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from statistics import median_low

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.inventory import DIGEST_BYTES, Inventory
from lacim_core.data.pixels import as_bytes, as_tensor, centre, squeezed
from lacim_core.data.reading import CODE_LETTERS
from lacim_core.data.splits import codes
from lacim_core.data.store import Store
from lacim_core.errors import InputError
from lacim_core.readers.images import decode_picture, file_content, longer_side, read_picture
from lacim_core.readers.layouts import list_pictures
from lacim_core.readers.listing import File, Listing
from lacim_core.readers.text import readable
from lacim_core.system import progress
from lacim_core.system.cache import Cache, CacheError, cache_for

_SKETCH = 16  # pixels a side
_AT_ONCE = 64
_DECODING = 3  # Raise it when some file is decoded to other pixels than before.
_SUMMARY = np.dtype(
    [
        ("pixels", "V20"),  # a digest that is equal for pictures with equal pixels
        ("content", f"V{DIGEST_BYTES}"),  # a digest of the file
        ("format", "S8"),
        ("size", "<u4", 2),
        ("bytes", "<u4"),
        ("frames", "<u4"),
        ("whose", "V8", 2),  # digests of the patient and the study in a DICOM header, or zeros
        ("sketch", "u1", (3, _SKETCH, _SKETCH)),
    ]
)


@dataclass(frozen=True, kw_only=True)
class Library(Inventory):
    side: int
    summaries: np.ndarray  # a `_SUMMARY` of each file
    cache: Cache
    excluded: int = 0

    @classmethod
    def open(cls, path: Path, listing: Listing, side: int) -> "Library":
        cache = cache_for(path, f"pictures-{side}")
        cache.reserve(len(listing.files) * (3 * side**2 + _SUMMARY.itemsize))
        files, kept, skipped = [], [], dict(listing.skipped)
        summaries = progress.counted("Reading pictures", _summaries(listing.files, side, cache), len(listing.files))
        for summary, file in zip(summaries, listing.files, strict=True):
            if isinstance(summary, str):
                skipped[file.name] = readable(summary.removeprefix(f"{file.path} "))
            else:
                digest = _content_digest(summary)
                files.append(replace(file, digest=digest, code=digest.hex()[:CODE_LETTERS]))
                kept.append(summary)
        if not files:
            first = next((f" ({name}: {why})" for name, why in skipped.items()), "")
            raise InputError(f"{path} holds no readable picture with a label{first}")
        opened = vars(replace(listing, files=files, skipped=skipped))
        return cls(**opened, side=side, summaries=np.frombuffer(b"".join(kept), _SUMMARY), cache=cache)

    @cached_property
    def store(self) -> Store:
        """It reads from a copy, since a cycle would hold its memory until the next collection."""
        return Store((3, self.side, self.side), replace(self).pixels)

    @cached_property
    def paths(self) -> list[Path]:
        return self.column("path")

    @cached_property
    def copies(self) -> np.ndarray:
        """One code for pictures with equal pixels."""
        return codes(self.summaries["pixels"].tolist())

    @property
    def sketches(self) -> np.ndarray:
        """(N, 3, 16, 16) bytes."""
        return self.summaries["sketch"]

    @property
    def doubts(self) -> list[str]:
        """What a user must know of how the set was read."""
        said = list(self.notes)
        if len(paged := np.flatnonzero(self.summaries["frames"] > 1)):
            name, frames = self.files[paged[0]].name, self.summaries["frames"][paged[0]]
            said.append(
                f"Files with several pages or frames, of which only the first is read: {len(paged):,}. {name} has "
                f"{frames:,}. If the others matter, save each as a picture, or channels as one picture's colours."
            )
        return said

    def without(self, excluded: Collection[str]) -> "Library":
        """`excluded` are files' codes."""
        rows = [row for row, file in enumerate(self.files) if file.code not in excluded]
        if len(rows) == len(self.files):
            return self
        if not rows:
            raise InputError("option exclude: it leaves no picture")
        files = [self.files[row] for row in rows]
        return replace(self, files=files, summaries=self.summaries[rows], excluded=len(self.files) - len(rows))

    def pixels(self, index: int) -> np.ndarray:
        """(3, side, side) bytes, of the file as it was when the library was opened."""
        file = self.files[index]
        if (content := self.cache.get(b"pixels" + file.digest)) is None:
            summary, content = _decoded(file.path, self.side)
            if _content_digest(summary) != file.digest:
                raise InputError(f"{file.path} has changed while it was in use: read the files again")
            self.cache.put({b"pixels" + file.digest: content})
        return np.frombuffer(content, np.uint8).reshape(3, self.side, self.side)


def pictures_at(files: Sequence[File], side: int, crop: float | None = None) -> Tensor:
    """(N, 3, side, side) in 0-1, read from the files. With `crop`, of the centre square that takes that share of the
    shorter side."""
    images = (read_picture(file.path, round(side / (crop or 1))).image for file in files)
    return torch.stack([as_tensor(centre(image, crop) if crop else image, side) for image in images])


def usual_side(path: Path, **reading: str) -> int | None:
    """The median of the pictures' longer sides, from the headers of a sample. None if the set cannot be read."""
    try:
        return _usual_side(path, path.stat().st_mtime_ns, **reading)
    except (InputError, OSError):
        return None


@lru_cache(64)
def _usual_side(path: Path, modified: int, **reading: str) -> int | None:
    files = list_pictures(path, **reading).files
    sides = [side for file in files[:: len(files) // _AT_ONCE + 1] if (side := longer_side(file.path))]
    return median_low(sides) if sides else None


def _summaries(files: list[File], side: int, cache: Cache) -> Iterator[bytes | str]:
    """Each picture's summary, or else the reason why it was refused."""

    def look(file: File) -> tuple[bytes | str, dict[bytes, bytes]]:
        """With what the cache lacks."""
        try:
            about = file.path.stat()
            stamp = f"{_DECODING}|{file.path}|{about.st_size}|{about.st_mtime_ns}|{about.st_ctime_ns}"
            if known := cache.get(key := hashlib.sha256(os.fsencode(stamp)).digest()[:20]):
                return known, {}
            summary, pixels = _decoded(file.path, side)
            return summary, {key: summary, b"pixels" + _content_digest(summary): pixels}
        except OSError as error:
            return f"cannot be read: {error.strerror}", {}
        except CacheError:
            raise
        except InputError as error:
            return str(error), {}

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for start in range(0, len(files), _AT_ONCE):
            found = list(pool.map(look, files[start : start + _AT_ONCE]))
            if new := {key: value for _, entries in found for key, value in entries.items()}:
                cache.put(new)
            yield from (summary for summary, _ in found)


def _content_digest(summary: bytes) -> bytes:
    return np.frombuffer(summary, _SUMMARY)["content"].tobytes()


def _decoded(path: Path, side: int) -> tuple[bytes, bytes]:
    """The summary and the pixels."""
    picture = decode_picture(content := file_content(path), os.fspath(path), side)
    image = squeezed(picture.image, side)
    pixels, sketch = as_bytes(image).tobytes(), as_bytes(squeezed(image, _SKETCH))
    digests = hashlib.sha256(pixels).digest()[:20], hashlib.sha256(content).digest()[:DIGEST_BYTES]
    whose = [digest.ljust(8, b"\0") for digest in picture.whose]
    summary = (*digests, picture.format, picture.size, len(content), picture.frames, whose, sketch)
    return np.array([summary], _SUMMARY).tobytes(), pixels
