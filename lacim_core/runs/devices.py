"""Choose where to train."""

import re

import torch

from lacim_core.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA, then MPS, then the CPU."""
    cuda, mps = torch.cuda.is_available(), torch.backends.mps.is_available()
    if name == "auto":
        return torch.device("cuda" if cuda else "mps" if mps else "cpu")
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"device: {name!r} is not one of auto, cpu, cuda, cuda:N, mps")
    device = torch.device(name)
    cards = torch.cuda.device_count() if cuda else 0
    if (device.type == "cuda" and (device.index or 0) >= cards) or (device.type == "mps" and not mps):
        raise InputError(f"device: {name} is not available on this machine; use auto or cpu")
    return device
