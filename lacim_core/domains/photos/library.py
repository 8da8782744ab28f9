"""The user's pictures, each decoded once and then kept on disk at the size that models are given."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import median_low

import numpy as np
import torch
from torch import Tensor

from lacim_core.domains.photos.compose import as_bytes, as_tensor, squeezed
from lacim_core.errors import InputError
from lacim_core.readers.images import longer_side, read_picture
from lacim_core.readers.layouts import LAYOUTS, list_pictures
from lacim_core.readers.listing import Item, Listing
from lacim_core.system import progress
from lacim_core.system.cache import Cache, cache_for

_SKETCH = 16  # pixels a side
_DIGEST = 20  # bytes
_AT_ONCE = 64


@dataclass(frozen=True)
class Library:
    listing: Listing
    side: int
    items: list[Item]  # the readable ones
    digests: list[bytes]  # equal for pictures with equal pixels
    sketches: np.ndarray  # (N, 3, 16, 16) bytes
    skipped: dict[str, str]  # why, by file or line
    _cache: Cache
    _keys: list[bytes]

    @classmethod
    def open(cls, path: Path, side: int, layout: str = "auto") -> "Library":
        listing, cache = list_pictures(path, layout), cache_for(path, f"pictures-{side}")
        items, digests, sketches, keys, skipped = [], [], [], [], dict(listing.skipped)
        summaries = progress.counted("Reading pictures", _summaries(listing.items, side, cache), len(listing.items))
        for (key, summary), item in zip(summaries, listing.items, strict=True):
            if isinstance(summary, str):
                skipped[item.name] = summary.removeprefix(f"{item.path} ")
                continue
            items.append(item)
            keys.append(key)
            digests.append(summary[:_DIGEST])
            sketches.append(summary[_DIGEST:])
        if not items:
            first = next((f" ({name}: {why})" for name, why in skipped.items()), "")
            raise InputError(f"{path} holds no readable picture with a label{first}")
        stacked = np.frombuffer(b"".join(sketches), np.uint8).reshape(-1, 3, _SKETCH, _SKETCH)
        return cls(listing, side, items, digests, stacked, skipped, cache, keys)

    def pixels(self, index: int) -> np.ndarray:
        """(3, side, side) bytes."""
        content = self._cache.get(b"pixels" + self._keys[index]) or _decoded(self.items[index].path, self.side)[1]
        return np.frombuffer(content, np.uint8).reshape(3, self.side, self.side)


def pictures_at(items: Sequence[Item], side: int) -> Tensor:
    """(N, 3, side, side) in 0-1, read from the files."""
    return torch.stack([as_tensor(read_picture(item.path, side).image, side) for item in items])


def usual_side(path: Path, layout: str) -> int | None:
    """The median of the pictures' longer sides, from the headers of a sample. None if the set cannot be read."""
    try:
        return _usual_side(path, layout if layout in LAYOUTS else "auto", path.stat().st_mtime_ns)
    except (InputError, OSError):
        return None


@lru_cache(64)
def _usual_side(path: Path, layout: str, modified: int) -> int | None:
    items = list_pictures(path, layout).items
    sides = [side for item in items[:: len(items) // _AT_ONCE + 1] if (side := longer_side(item.path))]
    return median_low(sides) if sides else None


def _summaries(items: list[Item], side: int, cache: Cache) -> Iterator[tuple[bytes, bytes | str]]:
    """Each picture's key, with its digest and sketch or else the reason why it was refused."""

    def look(item: Item) -> tuple[bytes, bytes | str, bytes | None]:
        try:
            about = item.path.stat()
            key = hashlib.sha256(os.fsencode(f"{item.path}|{about.st_size}|{about.st_mtime_ns}")).digest()[:_DIGEST]
            return (key, known, None) if (known := cache.get(key)) else (key, *_decoded(item.path, side))
        except OSError as error:
            return b"", f"cannot be read: {error.strerror}", None
        except InputError as error:
            return b"", str(error), None

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for start in range(0, len(items), _AT_ONCE):
            found = list(pool.map(look, items[start : start + _AT_ONCE]))
            new: dict[bytes, bytes] = {}
            for key, summary, pixels in found:
                if pixels is not None and isinstance(summary, bytes):
                    new |= {key: summary, b"pixels" + key: pixels}
            if new:
                cache.put(new)
            yield from ((key, summary) for key, summary, _ in found)


def _decoded(path: Path, side: int) -> tuple[bytes, bytes]:
    image = squeezed(read_picture(path, side).image, side)
    pixels = as_bytes(image).tobytes()
    return hashlib.sha256(pixels).digest()[:_DIGEST] + as_bytes(squeezed(image, _SKETCH)).tobytes(), pixels
