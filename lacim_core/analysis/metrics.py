"""Accuracy with 95% intervals, or R² for a continuous Y: overall, by group and by environment."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.data.statistics import mean_score, scores_by, wilson

FEWEST_IN_A_GROUP = 5  # subjects; a smaller group scores 0 or 1 by luck
_MOST_IN_CONFUSION = 20  # classes
_MOST_GROUPS = 2500  # A summary lists so many of the worst, and as many of the worst that are not that small.
_MOST_OUTCOMES, _DRAWS = 2_000_000, 20_000  # of the paired test: all are counted, or else so many are drawn


def score(hits: Tensor, samples: Samples, weighted: bool = True) -> dict[str, Any]:
    """The share of (N,) `hits`, its interval, and the number of subjects.

    A subject that appears in several contexts is one trial, not several (Kish's effective size over subjects).
    """
    weight = samples.weight if weighted else torch.ones(len(samples))
    return scores_by(torch.zeros(len(samples), dtype=torch.long), hits, samples.subject, weight)[0]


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
    McNemar's exact test. Where there are very many different weights, the signs are drawn, and p is within about 0.01.
    `by_class` compares balanced accuracies.
    """
    weight = samples.weight.double()
    weight = weight / samples.y.bincount(weight)[samples.y] if by_class else weight
    gains = samples.subject.unique(return_inverse=True)[1].bincount(
        (second.double() - first.double()) * weight / weight.sum()
    )
    gains = gains[gains.abs() > 1e-12]
    difference = float(gains.sum())
    sizes, counts = np.unique(gains.abs().numpy().round(15), return_counts=True)
    return difference, _chance_of(abs(difference) - 1e-10, sizes, counts)


def _chance_of(least: float, sizes: np.ndarray, counts: np.ndarray) -> float:
    """That fair signs, on so many gains of each size, add up to `least` or more on either side."""
    from scipy.stats import binom

    if math.prod(counts.astype(float) + 1) <= _MOST_OUTCOMES:
        sums, chances = np.zeros(1), np.ones(1)
        for size, count in zip(sizes, counts, strict=True):
            wins = np.arange(count + 1)
            sums = np.add.outer(sums, size * (2 * wins - count)).ravel()
            chances = np.outer(chances, binom.pmf(wins, count, 0.5)).ravel()
        return min(float(chances[np.abs(sums) >= least].sum()), 1.0)
    rng, sums = np.random.default_rng(0), np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        sums += size * (2 * rng.binomial(count, 0.5, _DRAWS) - count)
    return (int((np.abs(sums) >= least).sum()) + 1) / (_DRAWS + 1)


def headline(summary: dict[str, Any]) -> float:
    """Accuracy or R²: higher is better."""
    return summary["accuracy" if "accuracy" in summary else "r2"]


def with_interval(score: dict[str, Any]) -> str:
    """An accuracy with its interval, or an R², as text."""
    if "r2" in score:
        return f"R² {score['r2']:.2f}"
    low, high = score["interval"]
    text = f"{score['accuracy']:.1%} ({low:.1%} to {high:.1%})"
    if absent := ", ".join(score.get("absent", ())[:3]):
        return f"{text}, without {absent}" if score["classes"] > 1 else f"cannot tell without {absent}"
    return text


def worst_group(summary: dict[str, Any], fewest: int = 1) -> dict[str, Any]:
    """The score and `count` of the worst pair of class and context, or of the worst class if no context is recorded.

    For a continuous Y it is the worst environment's. Groups of under `fewest` subjects are passed over unless all are,
    and `passed_over` counts those that scored lower.
    """
    groups = summary.get("groups") or summary.get("classes") or summary.get("environments") or [summary]
    worst = min(groups, key=lambda group: (group["count"] < fewest, headline(group)))
    return worst | {"passed_over": sum(headline(group) < headline(worst) for group in groups)}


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
    values, order = values.contiguous(), values[positive].argsort()
    ranked, weight = values[positive][order], weight.double()
    # Only the positives are sorted, so that a class costs little more than one pass over the rows.
    below = torch.cat([weight.new_zeros(1), weight[positive][order].cumsum(0)])
    beaten = sum(below[torch.searchsorted(ranked, values, right=right)] for right in (False, True)) / 2
    negatives = weight * ~positive
    return float(negatives @ (below[-1] - beaten) / (below[-1] * negatives.sum()).clamp_min(1e-30))


def _by_class(outputs: Tensor, samples: Samples, spec: DataSpec) -> dict[str, Any]:
    scores = scores_by(samples.y, outputs.argmax(1) == samples.y, samples.subject, samples.weight)
    classes: list[dict[str, Any]] = [{"label": spec.classes[y]} | own for y, own in scores.items()]
    shares = torch.bincount(samples.y, samples.weight.double()) / samples.weight.double().sum()
    summary = {f"balanced_{part}": value for part, value in mean_score(classes).items()}
    summary |= {"majority_accuracy": float(shares.max()), "classes": classes}
    if len(scores) > 1:  # each class against the rest
        top = outputs.amax(1).double()
        rest = torch.cat([-part.double().log_softmax(1).amax(1) for part in outputs.split(1024)])
        areas = [auroc(outputs[:, y] - top - rest, samples.y == y, samples.weight) for y in scores]
        summary["auroc"] = float(np.mean(areas))
    return summary


def _by_group(hits: Tensor, samples: Samples, spec: DataSpec) -> dict[str, Any]:
    """Of thousands of groups only the worst are listed, so that a model's file stays small."""
    if samples.context is None or not (count := len(spec.contexts)):
        return {}
    scores = scores_by(samples.y * count + samples.context, hits, samples.subject, torch.ones(len(samples)))
    ranked = sorted(scores, key=lambda cell: scores[cell]["accuracy"])
    large = [cell for cell in ranked if scores[cell]["count"] >= FEWEST_IN_A_GROUP]
    groups = [
        {"label": spec.classes[cell // count], "context": spec.contexts[cell % count]} | scores[cell]
        for cell in sorted({*ranked[:_MOST_GROUPS], *large[:_MOST_GROUPS]})
    ]
    worst = scores[ranked[0]]
    return {
        "groups": groups,
        "group_count": len(scores),
        "worst_group_accuracy": worst["accuracy"],
        "worst_group_count": worst["count"],
    }


def _confusion(answers: Tensor, samples: Samples, classes: int) -> list[list[float]]:
    """The weighted count of each answer (columns) for each true class (rows)."""
    counts = torch.bincount(samples.y * classes + answers, samples.weight.double(), classes**2)
    return counts.view(classes, classes).round(decimals=3).tolist()


def with_absent(summary: dict[str, Any], classes: Sequence[str]) -> dict[str, Any]:
    """A test's summary with its `absent_classes`. It has no balanced accuracy if there are any."""
    present = {row["label"] for row in summary.get("classes", ())}
    if absent := [name for name in classes if name not in present]:
        return summary | {"balanced_accuracy": None, "balanced_interval": None, "absent_classes": absent}
    return summary


def balanced(summary: dict[str, Any]) -> dict[str, Any]:
    """The balanced accuracy, in the form of a score. Where classes are `absent`, it is that of the others."""
    if summary["balanced_accuracy"] is not None:
        return {"accuracy": summary["balanced_accuracy"], "interval": summary["balanced_interval"]}
    classes, absent = summary["classes"], summary.get("absent_classes", ["one class"])
    return mean_score(classes) | {"absent": absent, "classes": len(classes)}


def reweighted(summary: dict[str, Any], spec: DataSpec, table: np.ndarray) -> dict[str, Any]:
    """The score of a test summary had P(context | label) been `table`. It needs no model, only the groups."""
    correct = total = 0.0
    for group in summary["groups"]:
        weight = group["count"] * table[spec.classes.index(group["label"]), spec.contexts.index(group["context"])]
        correct, total = correct + weight * group["accuracy"], total + weight
    share = float(correct / total)
    return {"accuracy": share, "interval": wilson(share, summary["count"]), "count": summary["count"]}
