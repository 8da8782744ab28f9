"""Numbers from a JSON file, or from Python."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from lacim_core.errors import InputError

MAX_BYTES = 1_000_000


def as_array(source: Any) -> np.ndarray:
    """Also of a tensor that has gradients, lies on another device, or is in bfloat16, which numpy lacks."""
    if hasattr(source, "detach"):
        source = source.detach().cpu()
        source = source.float() if "bfloat16" in str(source.dtype) else source
    return np.asarray(source)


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
