"""The IDX format in which MNIST is published."""

import gzip
import math
import struct
from pathlib import Path

import numpy as np

from lacim_core.errors import InputError
from lacim_core.readers.damage import refused_as

MAX_VALUES = 250_000_000


def read_idx(path: Path) -> np.ndarray:
    """An array of bytes from a plain or gzipped IDX file."""
    with refused_as(f"{path} is truncated or cannot be read"), path.open("rb") as raw:
        zipped = raw.read(2) == b"\x1f\x8b"
        raw.seek(0)
        file = gzip.GzipFile(fileobj=raw) if zipped else raw
        magic = file.read(4)
        if len(magic) < 4 or magic[:3] != b"\0\0\x08" or not 1 <= magic[3] <= 3:
            raise InputError(f"{path} is not an IDX file of bytes")
        shape = struct.unpack(f">{magic[3]}I", file.read(4 * magic[3]))
        count = math.prod(shape)
        if not 0 < count <= MAX_VALUES:
            raise InputError(f"{path} claims {count:,} values: it must hold 1 to {MAX_VALUES:,}")
        content = file.read(count)
    if len(content) < count:
        raise InputError(f"{path} is truncated")
    return np.frombuffer(content, np.uint8).reshape(shape).copy()
