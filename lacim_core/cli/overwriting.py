"""No command writes over a file that it reads."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from lacim_core.errors import InputError

_watched: dict[str, os.stat_result] = {}


class _Opened(BaseException):
    """Not an `Exception`, which a reader would take for one bad file, and go on."""


@contextmanager
def refused(outputs: Iterable[str]) -> Iterator[None]:
    """Stop the command as soon as it opens one of the files that it is to write, under any name or link."""
    _watched.update({name: os.stat(name) for name in outputs if os.path.isfile(name)})  # noqa: PTH113, PTH116
    if _watched:
        _listen()
    try:
        yield
    except _Opened as opened:
        raise InputError(f"{opened} is also an input, and would be overwritten: choose another name") from None
    finally:
        _watched.clear()


@cache
def _listen() -> None:
    """Python reports every file that it opens, so no reader has to."""
    sys.addaudithook(_check)


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watched:
        return
    with suppress(OSError, ValueError):
        opened = os.stat(arguments[0])  # noqa: PTH116
        for name, output in _watched.items():
            if os.path.samestat(opened, output) and opened.st_mtime_ns == output.st_mtime_ns:
                raise _Opened(name)
