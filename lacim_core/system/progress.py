"""Slow preparation says how far it is to whoever listens, without each layer passing a callback down."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """A listener may raise, to stop the work."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def listener() -> Listener:
    """Whoever listens now, so that a new listener can pass reports on."""
    return _listener.get() or (lambda what, done, total: None)


def report(what: str, done: int, total: int) -> None:
    listener()(what, done, total)


def counted(what: str, items: Iterable[T], total: int) -> Iterator[T]:
    """The items, with at most about a hundred reports."""
    for done, item in enumerate(items):
        if done % (total // 100 + 1) == 0:
            report(what, done, total)
        yield item
    report(what, total, total)
