"""Accuracy, overall and by group, with 95% intervals."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.datasets.base import DataSpec, Samples

_Z = 1.959964


def wilson(share: float, count: float) -> list[float]:
    """The 95% Wilson interval of a share of `count` independent trials."""
    centre = share + _Z**2 / (2 * count)
    half = _Z * math.sqrt(max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2))
    return [min(max(edge / (1 + _Z**2 / count), 0.0), 1.0) for edge in (centre - half, centre + half)]


def score(hits: Tensor, samples: Samples, weighted: bool = True) -> dict[str, Any]:
    """The share of (N,) `hits`, its interval, and the number of subjects.

    A subject that appears in several contexts is one trial, not several (Kish's effective size over subjects).
    """
    weight = samples.weight.double() if weighted else torch.ones(len(samples), dtype=torch.float64)
    per_subject = torch.bincount(samples.subject.unique(return_inverse=True)[1], weight)
    share = float((hits * weight).sum() / weight.sum())
    trials = float(per_subject.sum() ** 2 / per_subject.square().sum())
    return {"accuracy": share, "interval": wilson(share, trials), "count": len(per_subject)}


def summarise(predicted: Tensor, samples: Samples, spec: DataSpec) -> dict[str, Any]:
    """Everything that is reported of one split. A group is a pair of label and context."""
    hits = predicted == samples.y

    def among(rows: Tensor, weighted: bool = True) -> dict[str, Any]:
        return score(hits[rows], samples[rows], weighted)

    labels = samples.y.unique().tolist()
    summary = score(hits, samples) | {
        "balanced_accuracy": float(np.mean([among(samples.y == label)["accuracy"] for label in labels])),
        "majority_accuracy": float(torch.bincount(samples.y, samples.weight.double()).max() / samples.weight.sum()),
    }
    if samples.context is not None:
        summary["groups"] = [
            {"label": spec.classes[label], "context": name} | among(rows, weighted=False)
            for label in labels
            for context, name in enumerate(spec.contexts)
            if (rows := (samples.y == label) & (samples.context == context)).any()
        ]
        summary["worst_group_accuracy"] = worst_group(summary)["accuracy"]
    if samples.environment.min() >= 0:
        summary["environments"] = [
            {"name": spec.environments[index]} | among(samples.environment == index)
            for index in samples.environment.unique().tolist()
        ]
    return summary


def worst_group(summary: dict[str, Any]) -> dict[str, Any]:
    return min(summary["groups"], key=lambda group: group["accuracy"])


def reweighted(summary: dict[str, Any], spec: DataSpec, table: np.ndarray) -> dict[str, Any]:
    """The score of a test summary had P(context | label) been `table`. It needs no model, only the groups."""
    correct = total = 0.0
    for group in summary["groups"]:
        weight = group["count"] * table[spec.classes.index(group["label"]), spec.contexts.index(group["context"])]
        correct, total = correct + weight * group["accuracy"], total + weight
    share = float(correct / total)
    return {"accuracy": share, "interval": wilson(share, summary["count"]), "count": summary["count"]}
