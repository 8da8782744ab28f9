"""A stand-in for a GPU. Its tensors claim another device, hold real values, and refuse to mix with the CPU's.

torch's own fake CUDA tensors hold no values, so they cannot get past a validation score. This finds a tensor that
was left behind, and says nothing of a real card's kernels or speed.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

CARD = torch.device("meta")
aten = torch.ops.aten
_TAKE_CPU_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class OnCard(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        return torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=CARD
        )

    def __init__(self, held):
        self.held = held

    def __repr__(self):
        return f"OnCard({self.held})"

    def tolist(self):
        return self.held.tolist()

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise AssertionError("a tensor outlived the card")


class _Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        on_card, asked = any(isinstance(tensor, OnCard) for tensor in tensors), kwargs.get("device")
        if any(tensor.is_meta and not isinstance(tensor, OnCard) for tensor in tensors):
            raise RuntimeError(f"{function} is given a tensor with no values")
        if not on_card and asked != CARD:
            return function(*args, **kwargs)
        checked = [args[0], *args[2:3]] if function.overloadpacket in _TAKE_CPU_INDICES else tensors
        left = [each for each in checked if isinstance(each, torch.Tensor) and not isinstance(each, OnCard)]
        if on_card and function is not aten.copy_.default and any(each.dim() and each.numel() for each in left):
            raise RuntimeError(f"{function} mixes the card's tensors with the CPU's")
        if asked is not None:
            kwargs["device"] = torch.device("cpu")
        self.count += 1
        held, named = tree_map_only(OnCard, lambda tensor: tensor.held, (args, kwargs))
        result = function(*held, **named)
        if function._schema.arguments and (alias := function._schema.arguments[0].alias_info) and alias.is_write:
            if torch.Tag.inplace_view in function.tags:
                with torch.utils._mode_utils.no_dispatch():
                    torch.Tensor.as_strided_(args[0], result.shape, result.stride(), result.storage_offset())
            return None if result is None else args[0]
        return result if asked not in (None, CARD) else tree_map_only(torch.Tensor, OnCard, result)


class _Constants(TorchFunctionMode):
    """Those that torch makes without dispatching."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") in (CARD, CARD.type):
            return function(*args, **kwargs | {"device": "cpu"}).to(CARD)
        if function is torch.Tensor.__getitem__ and isinstance(args[0], OnCard):
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            return function(args[0], tuple(torch.tensor(part) if isinstance(part, list) else part for part in parts))
        return function(*args, **kwargs)


@contextmanager
def pretend_card():
    """Gives an object whose `count` is the number of operations that ran on the card."""
    with _Constants(), _Operations() as operations:
        yield operations
