"""Turn a table's column into a few named groups."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lacim_core.data import splits
from lacim_core.domains.brains.cohort.columns import DIAGNOSES, Value

THIRDS = ("low", "middle", "high")
_MOST_CODES = 6  # A column with no more distinct numbers than this holds codes, and not measurements.


def is_measured(values: Sequence[Value]) -> bool:
    known = {value for value in values if value is not None}
    return len(known) > _MOST_CODES and all(isinstance(value, float) for value in known)


def as_numbers(values: Sequence[Value]) -> np.ndarray:
    """NaN where missing. Text is numbered in alphabetical order, so female is 0 and male is 1."""
    words = sorted({value for value in values if isinstance(value, str)})
    return np.array([np.nan if v is None else words.index(v) if isinstance(v, str) else v for v in values], float)


def by_value(values: Sequence[Value]) -> tuple[tuple[str, ...], np.ndarray]:
    """The groups' names, and each row's group or -1. Letter case and a full stop do not divide a group."""
    texts = [None if value is None else value if isinstance(value, str) else f"{value:g}" for value in values]
    spelling = {text.casefold().rstrip("."): text for text, _ in reversed(Counter(filter(None, texts)).most_common())}
    texts = [text and spelling[text.casefold().rstrip(".")] for text in texts]
    names = sorted(spelling.values(), key=lambda name: (DIAGNOSES.index(name) if name in DIAGNOSES else 3, name))
    return tuple(names), splits.codes(texts, names)


def by_cuts(values: Sequence[Value], cuts: Sequence[float], name: str) -> tuple[tuple[str, ...], np.ndarray]:
    edges, numbers = sorted(set(cuts)), as_numbers(values)
    inner = (f"{name} {low:.4g} to {high:.4g}" for low, high in pairwise(edges))
    names = (f"{name} under {edges[0]:.4g}", *inner, f"{name} {edges[-1]:.4g} or more")
    return names, np.where(np.isnan(numbers), -1, np.digitize(numbers, edges))


def quantiles(values: Sequence[Value], parts: int) -> list[float]:
    return np.nanquantile(as_numbers(values), np.arange(1, parts) / parts).tolist()


def in_thirds(values: Sequence[Value]) -> tuple[tuple[str, ...], np.ndarray]:
    """Measurements as low, middle and high; anything else by its values."""
    if not is_measured(values):
        return by_value(values)
    numbers = as_numbers(values)
    return THIRDS, np.where(np.isnan(numbers), -1, np.digitize(numbers, quantiles(values, 3)))
