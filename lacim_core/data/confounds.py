"""Before training: the columns that go with the label. Only the user knows if one is a shortcut or a real sign."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lacim_core.data.splits import codes

_LEAST_STRENGTH, _MOST_CHANCE = 0.3, 0.01
_MOST_VALUES, _MOST_LISTED = 30, 10
MEANING = "If that is not part of what you classify, a model could take it as a shortcut."


def confounds(
    labels: Sequence[str], subjects: Sequence[Hashable], columns: Mapping[str, Sequence[Any]]
) -> list[dict[str, Any]]:
    """The columns that go with the label by a Cramér's V of 0.3 or more, beyond chance, in the order given.

    A subject counts once for each of its labels. Numbers are cut into thirds.
    """
    from scipy.stats import chi2

    rows = list({pair: row for row, pair in enumerate(zip(subjects, labels, strict=True)) if pair[1]}.values())
    classes, found = sorted({labels[row] for row in rows}), []
    y = codes([labels[row] for row in rows], classes)
    for name, values in columns.items() if len(classes) > 1 else ():
        groups = _grouped([values[row] for row in rows])
        if len(names := sorted(set(groups))) < 2:
            continue
        table = np.zeros((len(names), len(classes)))
        np.add.at(table, (codes(groups, names), y), 1)
        expected = np.outer(table.sum(1), table.sum(0)) / len(rows)
        statistic, freedom = ((table - expected) ** 2 / expected).sum(), (len(names) - 1) * (len(classes) - 1)
        strength = math.sqrt(max(statistic - freedom, 0) / len(rows) / (min(table.shape) - 1))
        if strength >= _LEAST_STRENGTH and chi2.sf(statistic, freedom) < _MOST_CHANCE / math.sqrt(len(columns)):
            surprise = (table - expected) / np.sqrt(expected)
            label = int((surprise.max(0) - surprise.min(0)).argmax())
            ends = [
                f"{table[at, label]:,.0f} of {table[at].sum():,.0f} where it is {names[at]}"
                for at in (surprise[:, label].argmax(), surprise[:, label].argmin())
            ]
            words = f"The label goes with {name}: {classes[label]} is {ends[0]}, and {ends[1]}. {MEANING}"
            found.append({"column": name, "strength": round(strength, 2), "words": words})
    return found[:_MOST_LISTED]


def _grouped(values: list[Any]) -> list[str]:
    """A few named groups. Values that are too many to be groups, such as ids, become one."""
    texts = [
        "blank" if value in (None, "") else f"{value:g}" if isinstance(value, float) else str(value) for value in values
    ]
    distinct, counts = np.unique(texts, return_counts=True)
    if len(distinct) > 6:
        try:
            numbers = np.array([math.nan if text == "blank" else float(text) for text in texts])
            low, high = np.nanquantile(numbers, [1 / 3, 2 / 3])
            thirds = (f"up to {low:,.6g}", f"{low:,.6g} to {high:,.6g}", f"over {high:,.6g}")
            return ["blank" if math.isnan(x) else thirds[int(x > low) + int(x > high)] for x in numbers]
        except ValueError:
            pass
    common = {distinct[at] for at in np.argsort(-counts, kind="stable")[:_MOST_VALUES] if counts[at] > 2}
    return [text if text in common else "something else" for text in texts]
