"""Refuse a batch that cannot fit, before it takes the machine down."""

import math

import torch
from torch import Tensor

from lacim_core.data.samples import DataSpec
from lacim_core.errors import InputError
from lacim_core.methods.latent import LatentMethod
from lacim_core.models.plan import Plan
from lacim_core.networks import is_backbone
from lacim_core.system.machine import free_memory

_SMALL_BATCH = 2_000_000  # values
_WORKING = 1.5  # Gradients and scratch space, beside what a forward pass keeps.


def bytes_for_each_input(plan: Plan, spec: DataSpec) -> float:
    """What one pass keeps for its gradient. It is traced on the meta device, where nothing is allocated."""

    def kept(rows: int) -> int:
        seen: dict[int, Tensor] = {}
        with torch.autograd.graph.saved_tensors_hooks(lambda x: seen.setdefault(id(x), x), lambda x: x):
            x = torch.empty(rows, *spec.shape)
            method.decoder(*method.encode(x)) if isinstance(method, LatentMethod) else method(x)
        return sum(tensor.nbytes for tensor in seen.values())

    with torch.device("meta"), torch.enable_grad():
        method = plan.method_type(spec, plan.method_options)
        return _WORKING * (kept(4) - kept(2)) / 2


def check(plan: Plan, spec: DataSpec, device: torch.device) -> None:
    size = plan.method_options.batch_size
    if size * math.prod(spec.shape) < _SMALL_BATCH or is_backbone(plan.method_options.network):
        return
    try:
        each = bytes_for_each_input(plan, spec)
    except (NotImplementedError, RuntimeError):  # A plug-in may need real values.
        return
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else free_memory()
    if each * size > free:
        fits = f"lower batch_size to {int(free / each / 2)} or less" if free > 4 * each else "choose a smaller network"
        raise InputError(
            f"option batch_size: a batch of {size:,} needs about {each * size / 1e9:,.0f} GB of memory, and "
            f"{free / 1e9:,.0f} GB is free: {fits}"
        )
