"""A vector from a JSON file, or from Python."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.errors import InputError

MAX_BYTES = 1_000_000


def as_vector(source: Any, size: int, name: str) -> np.ndarray:
    """`size` finite numbers, from an array, a tensor, a list, or a file that holds a JSON list."""
    wanted = f"a list of {size} numbers, such as {[0.5] * size}"
    try:
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            with Path(source).open("rb") as file:
                source = json.loads(file.read(MAX_BYTES))
        vector = np.asarray(source.tolist() if hasattr(source, "tolist") else source, dtype=np.float64)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from error
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is not {wanted}") from error
    if vector.shape != (size,) or not (np.abs(vector) < 1e30).all():
        raise InputError(f"{name} is not {wanted}")
    return vector.astype(np.float32)
