"""What to expect of a model on new data, from its answers to inputs that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.data.statistics import mean_score, scores_by
from lacim_core.shortcuts.rules import FEWEST, SURE, Proposal

Forecast = dict[str, Any]  # plain JSON; docs/reference.md describes its keys
_MOST_GROUPS = 400  # that are listed
_BROKEN = 1 / 3  # of the way from training to chance, that a test must go to break a shortcut


@dataclass(frozen=True)
class Groups:
    """How a rule parts each class: by context if those are known, and otherwise into the usual and the exceptions."""

    rule: Proposal
    classes: Sequence[str]

    @property
    def word(self) -> str:
        return {"surroundings": "background", "scanner": "scanner"}.get(self.rule.basis, "context")

    @property
    def columns(self) -> int:
        return self.rule.rule.contexts if self.rule.is_known else 2

    def of(self, y: Tensor, k: Tensor, margin: Tensor | None = None) -> Tensor:
        """(N,) each row's column, or -1 for one whose context is in doubt."""
        if self.rule.is_known:
            return k
        exception = k != self.rule.rule.usual[y]
        return exception.long() if margin is None else exception.long().masked_fill(exception & (margin < SURE), -1)

    def name(self, label: int, column: int) -> str:
        rule, names = self.rule.rule, self.rule.names
        if self.rule.is_known:
            return names[column]
        usual = int(rule.usual[label])
        if names and (not column or rule.contexts == 2):
            return names[1 - usual if column else usual]
        return f"{'unusual' if column else 'usual'} {self.word}"


def forecast(hits: Tensor, rows: Samples, column: Tensor, groups: Groups) -> Forecast:
    """`hits` say whether each row was answered rightly by a fit that left it out. `column` is from `Groups.of`.

    If the shortcut breaks, every group is equally common. One that has no rows could score anything.
    """
    sure = column >= 0
    cell = rows.y * groups.columns + column
    scores = scores_by(cell[sure], hits[sure], rows.subject[sure], torch.ones(int(sure.sum()))) if sure.any() else {}
    columns = column[sure].unique().tolist() if groups.rule.is_known else range(groups.columns)
    listed = [
        {"label": groups.classes[label], "context": groups.name(label, place)}
        | scores.get(label * groups.columns + place, {"accuracy": None, "interval": [0.0, 1.0], "count": 0})
        for label in rows.y.unique().tolist()
        for place in columns
    ]
    seen = [own for own in listed if own["count"]]
    share = len(seen) / max(len(listed), 1)
    low, high = mean_score(seen)["interval"] if seen else (0, 1)
    rarest = sorted(listed, key=lambda own: own["count"])[:_MOST_GROUPS]
    return {
        "balanced_accuracy": fmean(own["accuracy"] for own in seen) if share == 1 else None,
        "interval": [share * low, share * high + 1 - share],
        "too_few": [[own["label"], own["context"]] for own in rarest if own["count"] < FEWEST],
        "usual": balanced_accuracy(hits, rows),
        "groups": listed if len(listed) <= _MOST_GROUPS else rarest,
        "rule": groups.rule.id,
        "word": groups.word,
        "goes_with_label": groups.rule.goes_with_label,
        "guessed": not groups.rule.is_known,
    }


def balanced_accuracy(hits: Tensor, rows: Samples) -> dict[str, Any]:
    """The score of (N,) `hits`, with each class counting equally."""
    return mean_score(scores_by(rows.y, hits, rows.subject, rows.weight).values())


def shares_shortcut(trained: float, tested: float, count: int, contexts: int) -> bool:
    """Whether a test of `count` rows rewards leaning on a rule: about as many follow it there as in training."""
    return trained - tested < _BROKEN * (trained - 1 / contexts) + 0.5 * count**-0.5


def mean_of(forecasts: Sequence[Forecast]) -> Forecast:
    """Of the turns of a cross-validation. They share most of their rows, so the interval gets no narrower."""

    def ends(intervals: Sequence[Sequence[float]]) -> list[float]:
        return [fmean(end) for end in zip(*intervals, strict=True)]

    figures, usual = [own["balanced_accuracy"] for own in forecasts], [own["usual"] for own in forecasts]
    return max(forecasts, key=lambda own: len(own["too_few"])) | {
        "balanced_accuracy": None if None in figures else fmean(figures),
        "interval": ends([own["interval"] for own in forecasts]),
        "usual": {
            "accuracy": fmean(own["accuracy"] for own in usual),
            "interval": ends([u["interval"] for u in usual]),
        },
    }
