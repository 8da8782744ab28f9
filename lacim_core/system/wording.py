"""Lists in plain text, for a terminal."""

from collections.abc import Iterable, Mapping

_MOST_SHOWN = 15


def counts(title: str, values: Mapping[str, object]) -> str:
    return f"{title}: {', '.join(f'{name} = {value}' for name, value in values.items())}" if values else ""


def listed(title: str, lines: Iterable[str]) -> str:
    if not (lines := list(lines)):
        return ""
    more = [f"and {len(lines) - _MOST_SHOWN:,} more, which --json lists"] if len(lines) > _MOST_SHOWN else []
    return "\n  ".join([f"{title}: {len(lines):,}", *lines[:_MOST_SHOWN], *more])
