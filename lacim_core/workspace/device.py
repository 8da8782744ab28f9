"""The device that the app's user chose. It is kept under `LACIM_HOME`, so the pages and the worker agree."""

from contextlib import suppress

import torch

from lacim_core.errors import InputError
from lacim_core.system import devices
from lacim_core.system.paths import home
from lacim_core.system.storage import write_bytes

_FILE = "device.txt"


def chosen() -> str:
    """`auto`, unless the user chose a device and it is still there."""
    with suppress(OSError, InputError):
        devices.choose_device(name := (home() / _FILE).read_text("ascii", "replace"))
        return name
    return "auto"


def choose(name: str) -> None:
    devices.choose_device(name)
    home().mkdir(parents=True, exist_ok=True)
    write_bytes(home() / _FILE, name.encode())


def for_training() -> torch.device:
    return devices.choose_device(chosen())


def for_pages() -> torch.device:
    """Each visitor has a thread, and MPS is not safe to share between threads."""
    return devices.CPU if (device := for_training()).type == "mps" else device
