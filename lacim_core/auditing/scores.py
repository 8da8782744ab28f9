"""How often a classifier is right: in all, in each class, and in each group that the data records."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch

from lacim_core.data import splits
from lacim_core.data.samples import NOT_RECORDED
from lacim_core.data.statistics import scores_by
from lacim_core.domains.photos.library import Library
from lacim_core.readers.listing import PREDICTION_HEADINGS, SCORE_HEADINGS
from lacim_core.readers.tables import key

_MOST_VALUES = 30  # of a column; one with more is cut into thirds if it holds numbers, and else left out


class Scored:
    """Some rows of a library, with the classifier's answer for each. Pictures of one subject fail together."""

    def __init__(self, library: Library, subjects: np.ndarray, rows: list[int], answers: Mapping[int, str]) -> None:
        self.library, self.rows, self.subject = library, rows, subjects[rows]
        self.files = [library.files[row] for row in rows]
        self.labels = [file.label for file in self.files]
        self.said = [answers[row] for row in rows]
        self.wrong = np.array([label != answer for label, answer in zip(self.labels, self.said, strict=True)])

    def score(self, among: np.ndarray | slice = slice(None)) -> dict[str, Any]:
        return self._scores(np.zeros(len(self.rows), np.int64), among)[0]

    def caption(self, index: int) -> str:
        return f"{self.said[index]} {'✗' if self.wrong[index] else '✓'}"

    def classes(self) -> list[dict[str, Any]]:
        """The worst first."""
        scores = zip(dict.fromkeys(self.labels), self._scores(splits.codes(self.labels)), strict=True)
        return sorted(({"label": label} | own for label, own in scores), key=_worst_first)

    def groups(self) -> list[dict[str, Any]]:
        """Each class at each value of each column, the worst first."""
        groups = []
        for by, cells in self.columns.items():
            pairs = list(zip(cells, self.labels, strict=True))
            scores = zip(dict.fromkeys(pairs), self._scores(splits.codes(pairs)), strict=True)
            groups += [{"by": by, "value": value, "label": label} | own for (value, label), own in scores]
        return sorted(groups, key=_worst_first)

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """Each recorded column that divides the pictures into a few groups."""
        files = self.files
        answers = set(map(key, (*PREDICTION_HEADINGS, *SCORE_HEADINGS)))  # Errors follow those by definition.
        others = [name for name in self.library.other_headings if key(name) not in answers]
        found = {role: [getattr(file, role) for file in files] for role in ("environment", "context", "split")}
        found |= {name: [file.others.get(name, "") for file in files] for name in others}
        found = {name: _in_thirds(cells) if len(set(cells)) > _MOST_VALUES else cells for name, cells in found.items()}
        return {name: [cell or NOT_RECORDED for cell in cells] for name, cells in found.items() if len(set(cells)) > 1}

    def _scores(self, group: np.ndarray, among: np.ndarray | slice = slice(None)) -> list[dict[str, Any]]:
        """For each of the codes in `group`, which has one for each picture."""
        columns = (torch.from_numpy(own[among]) for own in (group, ~self.wrong, self.subject, np.ones(len(group))))
        sizes = np.bincount(group[among]).tolist()
        return [own | {"count": sizes[code], "subjects": own["count"]} for code, own in scores_by(*columns).items()]


def _worst_first(score: Mapping[str, Any]) -> tuple[float, int]:
    return score["accuracy"], -score["count"]


def _in_thirds(cells: list[str]) -> list[str]:
    try:
        values = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return []
    low, high = np.nanquantile(values, [1 / 3, 2 / 3])
    names = f"under {low:.4g}", f"{low:.4g} to {high:.4g}", f"over {high:.4g}"
    return ["" if np.isnan(value) else names[int(value >= low) + int(value > high)] for value in values]
