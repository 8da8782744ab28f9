"""Put tensors on a device: without waiting for the work that is queued there, and in its faster layout."""

import torch
from torch import Tensor


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Only a copy to CUDA is safe to leave in flight: one to the CPU could be read before it has arrived."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def layout(device: torch.device, axes: int = 2) -> torch.memory_format:
    """For convolutions. On MPS, channels-last has given wrong gradients through batch normalisation."""
    if device.type not in ("cpu", "cuda"):
        return torch.contiguous_format
    return torch.channels_last if axes == 2 else torch.channels_last_3d
