"""Put tensors on a device: without waiting for the work that is queued there, and in its faster layout."""

import torch
from torch import Tensor


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Only a copy to CUDA is safe to leave in flight: one to the CPU could be read before it has arrived."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def layout(device: torch.device) -> torch.memory_format:
    """For 2D convolutions. On MPS, channels-last has given wrong gradients through batch normalisation."""
    return torch.channels_last if device.type in ("cpu", "cuda") else torch.contiguous_format
