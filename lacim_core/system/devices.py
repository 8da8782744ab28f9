"""Choose where to train."""

import re

import torch

from lacim_core.errors import InputError


def cards(name: str) -> list[str]:
    """Every CUDA card, if `name` leaves the choice open and there are several. Otherwise just `name`."""
    count = torch.cuda.device_count() if name in ("auto", "cuda") and torch.cuda.is_available() else 0
    return [f"cuda:{index}" for index in range(count)] if count > 1 else [name]


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA, then MPS, then the CPU."""
    cuda, mps = torch.cuda.is_available(), torch.backends.mps.is_available()
    if name == "auto":
        return torch.device("cuda" if cuda else "mps" if mps else "cpu")
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"device: {name!r} is not one of auto, cpu, cuda, cuda:N, mps")
    device = torch.device(name)
    count = torch.cuda.device_count() if cuda else 0
    if (device.type == "cuda" and (device.index or 0) >= count) or (device.type == "mps" and not mps):
        raise InputError(f"device: {name} is not available on this machine; use auto or cpu")
    return device
