"""Choose where to compute. A card is tried before it is trusted."""

import os
import re
from functools import cache

import torch
from torch.nn import functional

from lacim_core.errors import InputError

VARIABLE = "LACIM_DEVICE"
CPU = torch.device("cpu")


def asked(name: str = "auto") -> str:
    """`auto` leaves the choice to `LACIM_DEVICE`, if that is set."""
    return name if name != "auto" else os.environ.get(VARIABLE, "").strip().lower() or "auto"


def present() -> list[str]:
    """The accelerators that torch lists, the best first. They may not work."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cuda = [f"cuda:{index}" for index in range(count)] if count > 1 else ["cuda"] * count
    return cuda + ["mps"] * torch.backends.mps.is_available()


@cache
def trouble(name: str) -> str:
    """Why a device cannot be used, or "". torch lists cards that its build has no kernels for."""
    try:
        with torch.enable_grad():
            weight = torch.ones(1, 1, 2, 2, device=name, requires_grad=True)
            total = functional.conv2d(torch.ones(1, 1, 3, 3, device=name), weight).sum()
            slope = float(torch.autograd.grad(total, weight)[0].sum())
    except (RuntimeError, AssertionError) as error:  # A build without the device asserts.
        return str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return "" if slope == 16 else "it gave a wrong answer to a small sum"


def cards(name: str) -> list[str]:
    """Every CUDA card that works, if `name` leaves the choice open and there are several. Otherwise just `name`."""
    several = [card for card in present() if card.startswith("cuda:")] if asked(name) in ("auto", "cuda") else []
    return [card for card in several if not trouble(card)] or [name]


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes `LACIM_DEVICE`, or else the first that works of CUDA, MPS and the CPU.

    A card always has its number, as a tensor's device does, so that `cuda` and `cuda:0` are equal.
    """
    where, name = "device" if name != "auto" else VARIABLE, asked(name)
    if name == "auto":
        return _prepared(next((card for card in present() if not trouble(card)), "cpu"))
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"{where}: {name!r} is not one of auto, cpu, cuda, cuda:N, mps")
    if name != "cpu":
        if _numbered(name) not in map(_numbered, present()):
            raise InputError(f"{where}: {name} is not available on this machine; use auto or cpu")
        if cause := trouble(name):
            raise InputError(f"{where}: {name} does not work ({cause}); use cpu, and see `lacim doctor`")
    return _prepared(name)


def _prepared(name: str) -> torch.device:
    if name.startswith("cuda"):
        # With TF32, convolutions keep 10 bits, and an answer can then depend on its batch and on the card.
        torch.backends.cudnn.allow_tf32 = False
    return torch.device(_numbered(name))


def _numbered(name: str) -> str:
    return f"{name}:0" if name in ("cuda", "mps") else name


def fallback_note(name: str = "auto") -> str:
    """What to tell a user whose card was passed over, or ""."""
    if asked(name) != "auto" or not (found := present()) or choose_device().type != "cpu":
        return ""
    return f"the CPU is used, since {found[0]} does not work ({trouble(found[0])}): see `lacim doctor`"


def title(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return {"cpu": "the CPU", "mps": "the Apple GPU"}.get(device.type, device.type)


def is_out_of_memory(error: BaseException) -> bool:
    """torch has a class for CUDA's. Those of Linux, Windows and MPS differ only in their words."""
    said = re.search("allocate memory|not enough memory|out of memory|bad allocation", str(error))
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(said)
