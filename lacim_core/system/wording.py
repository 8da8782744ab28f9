"""Lists in plain text, and text that stays text in Markdown."""

import re
from collections.abc import Iterable, Mapping

_MOST_SHOWN = 15


def markdown(text: object) -> str:
    return re.sub(r"([\\`*|<>\[\]$_~&#])", r"\\\1", " ".join(str(text).split()))


def counts(title: str, values: Mapping[str, object]) -> str:
    return f"{title}: {', '.join(f'{name} = {value}' for name, value in values.items())}" if values else ""


def listed(title: str, lines: Iterable[str], count: int = 0) -> str:
    """`count` is how many there are, if `lines` are only the first of them."""
    if not (lines := list(lines)):
        return ""
    count = count or len(lines)
    more = [f"and {count - _MOST_SHOWN:,} more: see --json"] if count > _MOST_SHOWN else []
    return "\n  ".join([f"{title}: {count:,}", *lines[:_MOST_SHOWN], *more])
