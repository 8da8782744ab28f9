"""How much this process may take of the machine. Whoever serves other people hands stricter limits down."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    cache_bytes: int = 20_000_000_000
    unpacked_bytes: int = 20_000_000_000  # of one zip file
    downloads: bool = True  # whether a run may fetch its dataset
    check_room: Callable[[], None] = lambda: None  # raises if the disk has no room for more work


_current = Limits()


def current() -> Limits:
    return _current


def apply(limits: Limits) -> None:
    """For every thread, since a server runs each page in its own."""
    global _current
    _current = limits
