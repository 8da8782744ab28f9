"""Inputs that are drawn or read only when they are needed, so that a dataset need not fit in memory."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

_MEMORY = 400_000_000  # bytes of recently used inputs that one store keeps
_VALUES_PER_BATCH = 8_000_000


class Store:
    """Turns keys into inputs. `read` gives one as bytes shaped (C, *sides), then its mask as a further channel if
    it is `masked`. One key always gives the same input."""

    def __init__(self, shape: tuple[int, ...], read: Callable[[int], np.ndarray], masked: bool = False) -> None:
        self.shape, self.masked = shape, masked
        self._read = lru_cache(_MEMORY // ((shape[0] + masked) * math.prod(shape[1:])))(read)

    def load(self, keys: Tensor) -> tuple[Tensor, Tensor | None]:
        """(N,) keys to (N, *shape) in 0-1, and (N, *sides) masks."""
        rows = np.empty((len(keys), self.shape[0] + self.masked, *self.shape[1:]), np.uint8)
        for index, key in enumerate(keys.tolist()):
            rows[index] = self._read(key)
        stored = torch.from_numpy(rows)
        return stored[:, : self.shape[0]] / 255, stored[:, -1] > 127 if self.masked else None


def batch_rows(shape: tuple[int, ...]) -> int:
    """How many inputs of this shape to hold in memory at once."""
    return max(1, min(1024, _VALUES_PER_BATCH // math.prod(shape)))
