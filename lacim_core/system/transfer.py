"""Copy a tensor to a device without waiting for the work that is queued there."""

import torch
from torch import Tensor

from lacim_core import moved


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Only a copy to CUDA is safe to leave in flight: one to the CPU could be read before it has arrived."""
    return tensor.to(device, non_blocking=device.type == "cuda")


__getattr__ = moved.old_names(__name__)
