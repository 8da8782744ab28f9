"""What a command gives back, and how it is laid out."""

import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lacim_core.system import progress


@dataclass(frozen=True)
class Output:
    value: Any  # printed with --json
    text: str  # printed without
    notes: Sequence[str] = ()  # for standard error
    status: int = 0


def table(rows: Iterable[Sequence[str]]) -> str:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


class Ticker:
    """Prints slow preparation's progress to standard error, every few seconds."""

    def __init__(self) -> None:
        self.last, self.pace = time.monotonic(), progress.Pace()

    def __call__(self, what: str, done: int, total: int) -> None:
        left = self.pace.left(what, done, total)
        if time.monotonic() - self.last > 3:
            self.last = time.monotonic()
            print(progress.describe(what, done, total, left), file=sys.stderr)
