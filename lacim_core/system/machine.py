"""What the product's own processes ask of the interpreter and the operating system."""

import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory() -> int:
    """In bytes, within a container's limit if there is one."""
    import psutil

    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def reuse_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and faulting its pages in again can cost more than the maths.

    It holds for the whole process, so only the product's own processes call it, and never the library.
    """
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_MMAP_THRESHOLD, 32 * 2**20)
            mallopt(_TRIM_THRESHOLD, 512 * 2**20)


def collect_seldom() -> None:
    """Imports make a million objects that all live on. Looking among them for garbage, then and at the exit, takes a
    quarter of a short command's time."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def give_way(niceness: int) -> None:
    """Let other programs go first. Linux may share the cores by session, and then only a session's niceness counts."""
    if hasattr(os, "nice"):
        os.nice(niceness)
        with suppress(OSError):
            if os.getsid(0) == os.getpid():
                Path("/proc/self/autogroup").write_text(str(niceness))
