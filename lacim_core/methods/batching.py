"""Run a network so that an image's answer does not depend on the batch that it came in."""

from collections.abc import Callable

import torch
from torch import Tensor

from lacim_core.system.devices import CPU

_VALUES_PER_CHUNK = 160_000
_MAX_CHUNK = 32
_CARD_CHUNKS = 8  # A card is idle on what fills a CPU's cache.


def chunk_size(shape: tuple[int, ...], device: torch.device = CPU) -> int:
    values = _VALUES_PER_CHUNK * (3 if len(shape) == 4 else 1)  # Torch convolves a lone volume three times as slowly.
    rows = max(1, min(_MAX_CHUNK, values // torch.Size(shape).numel()))
    return rows if device.type == "cpu" else rows * _CARD_CHUNKS


def in_chunks(function: Callable[[Tensor], tuple[Tensor, ...]], rows: Tensor, size: int) -> tuple[Tensor, ...]:
    """Apply `function` to exactly `size` rows at a time, padding the last chunk, and join the results on the CPU.

    Kernels sum in an order that depends on the batch's size, and fifty steps of search would magnify the difference.
    """
    results = []
    for chunk in rows.split(size):
        padded = torch.cat([chunk, chunk.new_zeros(size - len(chunk), *chunk.shape[1:])])
        with torch.no_grad():
            results.append([output[: len(chunk)].cpu() for output in function(padded)])
    return tuple(torch.cat(outputs) for outputs in zip(*results, strict=True))
