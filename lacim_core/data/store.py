"""Inputs that are drawn or read only when they are needed, so that a dataset need not fit in memory."""

import math
from collections import OrderedDict
from collections.abc import Callable
from threading import Lock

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
        self._read, stored = read, (shape[0] + masked, *shape[1:])
        # One block, whose pages cost nothing until they are used. An array for each input would fragment the heap.
        self._kept = np.empty((max(_MEMORY // math.prod(stored), 1), *stored), np.uint8)
        self._slots: OrderedDict[int, int] = OrderedDict()
        self._lock = Lock()

    def load(self, keys: Tensor) -> tuple[Tensor, Tensor | None]:
        """(N,) keys to (N, *shape) in 0-1, and (N, *sides) masks."""
        rows = np.empty((len(keys), self.shape[0] + self.masked, *self.shape[1:]), np.uint8)
        for index, key in enumerate(keys.tolist()):
            self._fill(rows[index], key)
        stored = torch.from_numpy(rows)
        return stored[:, : self.shape[0]].float().div_(255), stored[:, -1] > 127 if self.masked else None

    def _fill(self, row: np.ndarray, key: int) -> None:
        with self._lock:
            if key in self._slots:
                self._slots.move_to_end(key)
                row[:] = self._kept[self._slots[key]]
                return
        row[:] = self._read(key)
        with self._lock:
            if key not in self._slots:
                full = len(self._slots) == len(self._kept)
                self._slots[key] = slot = self._slots.popitem(last=False)[1] if full else len(self._slots)
                self._kept[slot] = row


def batch_rows(shape: tuple[int, ...]) -> int:
    """How many inputs of this shape to hold in memory at once."""
    return max(1, min(1024, _VALUES_PER_BATCH // math.prod(shape)))
