"""Slow preparation says how far it is to whoever listens, without each layer passing a callback down."""

import time
from collections import deque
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


class Pace:
    """Tells from the reports of one piece of work how long the rest will take."""

    _WINDOW = 30  # seconds. Only recent work counts, since the first items may have come from a cache.

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._work = clock, ("", 0)
        self._seen: deque[tuple[float, int]] = deque()

    def left(self, what: str, done: int, total: int) -> float | None:
        """Seconds, or None while it is too early to say."""
        now, seen = self._clock(), self._seen
        if self._work != (what, total) or done < seen[-1][1]:
            self._work = what, total
            seen.clear()
        seen.append((now, done))
        while len(seen) > 2 and now - seen[1][0] > self._WINDOW:
            seen.popleft()
        spent, made = now - seen[0][0], done - seen[0][1]
        return spent / made * (total - done) if made and spent >= 1 and done < total else None


def describe(what: str, done: int, total: int, left: float | None = None) -> str:
    words = f"{what}: {done:,} of {total:,}"
    if left is None:
        return words
    return f"{words}, about {f'{max(left, 1):.0f} s' if left < 120 else f'{left / 60:.0f} min'} left"
