"""Accuracy with 95% intervals, or R² for a continuous Y: overall, by group and by environment."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.data.statistics import mean_interval, wilson

_MOST_IN_CONFUSION = 20  # classes
_MOST_SIGNS, _DRAWS = 100, 20_000  # With more subjects that differ, the normal curve will do.


def score(hits: Tensor, samples: Samples, weighted: bool = True) -> dict[str, Any]:
    """The share of (N,) `hits`, its interval, and the number of subjects.

    A subject that appears in several contexts is one trial, not several (Kish's effective size over subjects).
    """
    weight = samples.weight.double() if weighted else torch.ones(len(samples), dtype=torch.float64)
    per_subject = torch.bincount(samples.subject.unique(return_inverse=True)[1], weight)
    share = float((hits * weight).sum() / weight.sum())
    trials = float(per_subject.sum() ** 2 / per_subject.square().sum())
    return {"accuracy": share, "interval": wilson(share, trials), "count": len(per_subject)}


def measure_of(outputs: Tensor, samples: Samples) -> dict[str, Any]:
    """Accuracy of (N, classes) logits, or the error of (N, T) values.

    Targets are standardised on the training set, so R² = 1 - MSE compares with that set's variance. A single
    environment's own variance can be tiny, and would make every model look hopeless.
    """
    if samples.y.dtype == torch.long:
        return score(outputs.argmax(1) == samples.y, samples)
    error = float((outputs - samples.y).square().mean())
    return {"r2": 1 - error, "mse": error, "count": len(samples)}


def paired_test(first: Tensor, second: Tensor, samples: Samples, by_class: bool = False) -> tuple[float, float]:
    """The second's accuracy less the first's, from their (N,) hits, and its two-sided p-value.

    If the two are equally good, each subject's difference is as likely to have either sign. With equal weights that is
    McNemar's exact test. `by_class` compares balanced accuracies.
    """
    weight = samples.weight.double()
    weight = weight / samples.y.bincount(weight)[samples.y] if by_class else weight
    gains = samples.subject.unique(return_inverse=True)[1].bincount(
        (second.double() - first.double()) * weight / weight.sum()
    )
    gains = gains[gains.abs() > 1e-12]
    difference = float(gains.sum())
    if len(gains) > _MOST_SIGNS:
        return difference, math.erfc(abs(difference) / float(gains.norm()) / math.sqrt(2))
    signs = 2.0 * torch.randint(2, (_DRAWS, len(gains)), generator=torch.Generator().manual_seed(0)).double() - 1
    return difference, (int(((signs @ gains).abs() >= abs(difference) - 1e-12).sum()) + 1) / (_DRAWS + 1)


def headline(summary: dict[str, Any]) -> float:
    """Accuracy or R²: higher is better."""
    return summary["accuracy" if "accuracy" in summary else "r2"]


def worst_headline(summary: dict[str, Any]) -> float:
    """The worst group's, or the worst environment's where no context is recorded."""
    return min(map(headline, summary.get("groups") or summary["environments"]))


def summarise(outputs: Tensor, samples: Samples, spec: DataSpec) -> dict[str, Any]:
    """Everything that is reported of one split. A group is a pair of label and context."""
    summary = measure_of(outputs, samples)
    if spec.classes:
        summary |= _by_class(outputs, samples, spec) | _by_group(outputs.argmax(1) == samples.y, samples, spec)
        if len(spec.classes) <= _MOST_IN_CONFUSION:
            summary["confusion"] = _confusion(outputs.argmax(1), samples, len(spec.classes))
    if samples.environment.min() >= 0:
        summary["environments"] = [
            {"name": name}
            | measure_of(outputs[rows], samples[rows])
            | (_by_class(outputs[rows], samples[rows], spec) if 0 < len(spec.classes) <= _MOST_IN_CONFUSION else {})
            for index, name in enumerate(spec.environments)
            if (rows := samples.environment == index).any()
        ]
    return summary


def auroc(values: Tensor, positive: Tensor, weight: Tensor) -> float:
    """The weighted chance that a positive row has a higher value than a negative one. A tie counts half."""
    rank, weight = values.unique(return_inverse=True)[1], weight.double()
    positives, negatives = rank.bincount(weight * positive), rank.bincount(weight * ~positive)
    return float(
        positives @ (negatives.cumsum(0) - negatives / 2) / (positives.sum() * negatives.sum()).clamp_min(1e-30)
    )


def _by_class(outputs: Tensor, samples: Samples, spec: DataSpec) -> dict[str, Any]:
    labels, hits = samples.y.unique().tolist(), outputs.argmax(1) == samples.y
    classes = [{"label": spec.classes[y]} | score(hits[samples.y == y], samples[samples.y == y]) for y in labels]
    shares = torch.bincount(samples.y, samples.weight.double()) / samples.weight.double().sum()
    summary: dict[str, Any] = {
        "balanced_accuracy": float(np.mean([row["accuracy"] for row in classes])),
        "balanced_interval": mean_interval([(row["accuracy"], *row["interval"]) for row in classes]),
        "majority_accuracy": float(shares.max()),
        "classes": classes,
    }
    if len(labels) > 1:  # each class against the rest
        chances = outputs.double().log_softmax(1)
        summary["auroc"] = float(np.mean([auroc(chances[:, y], samples.y == y, samples.weight) for y in labels]))
    return summary


def _by_group(hits: Tensor, samples: Samples, spec: DataSpec) -> dict[str, Any]:
    if samples.context is None or not spec.contexts:
        return {}
    groups = [
        {"label": spec.classes[label], "context": name} | score(hits[rows], samples[rows], weighted=False)
        for label in samples.y.unique().tolist()
        for context, name in enumerate(spec.contexts)
        if (rows := (samples.y == label) & (samples.context == context)).any()
    ]
    return {"groups": groups, "worst_group_accuracy": min(group["accuracy"] for group in groups)}


def _confusion(answers: Tensor, samples: Samples, classes: int) -> list[list[float]]:
    """The weighted count of each answer (columns) for each true class (rows)."""
    counts = torch.bincount(samples.y * classes + answers, samples.weight.double(), classes**2)
    return counts.view(classes, classes).round(decimals=3).tolist()


def balanced(summary: dict[str, Any]) -> dict[str, Any]:
    """The balanced accuracy, in the form of a score."""
    return {"accuracy": summary["balanced_accuracy"], "interval": summary["balanced_interval"]}


def worst_group(summary: dict[str, Any]) -> dict[str, Any]:
    return min(summary["groups"], key=lambda group: group["accuracy"])


def covers_every_group(summary: dict[str, Any], spec: DataSpec) -> bool:
    """Whether `reweighted` can move it to any prior."""
    return bool(spec.contexts) and len(summary.get("groups", ())) == len(spec.classes) * len(spec.contexts)


def reweighted(summary: dict[str, Any], spec: DataSpec, table: np.ndarray) -> dict[str, Any]:
    """The score of a test summary had P(context | label) been `table`. It needs no model, only the groups."""
    correct = total = 0.0
    for group in summary["groups"]:
        weight = group["count"] * table[spec.classes.index(group["label"]), spec.contexts.index(group["context"])]
        correct, total = correct + weight * group["accuracy"], total + weight
    share = float(correct / total)
    return {"accuracy": share, "interval": wilson(share, summary["count"]), "count": summary["count"]}
