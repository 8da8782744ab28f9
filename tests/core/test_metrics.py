"""Scores by class and group."""

import json

import pytest
import torch
from sklearn.metrics import roc_auc_score

from lacim_core.analysis import metrics
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.data.statistics import wilson


def summary_of(outputs, y, context=None, subject=None):
    rows = torch.arange(len(y))
    samples = Samples(rows, y, rows * 0, rows if subject is None else subject, torch.ones(len(y)), context)
    names = [tuple(map(str, range(n))) for n in (outputs.shape[1], 0 if context is None else context.max() + 1)]
    return metrics.summarise(outputs, samples, DataSpec((1,), *names, ("All",), (), ()))


def test_without_contexts_the_worst_group_is_the_worst_class():
    y = torch.tensor([0] * 90 + [1] * 10)
    summary = summary_of(torch.eye(2)[torch.tensor([0] * 96 + [1] * 4)], y)
    assert (summary["accuracy"], metrics.worst_group(summary, metrics.FEWEST_IN_A_GROUP)["accuracy"]) == (0.94, 0.4)
    assert metrics.worst_group(summary)["count"] == 10


def test_a_group_of_one_is_counted_and_does_not_steer_training():
    y, context = torch.tensor([0] * 10 + [1] * 11), torch.tensor([0] * 10 + [1] * 10 + [0])
    summary = summary_of(torch.eye(2)[torch.tensor([1] * 2 + [0] * 8 + [1] * 10 + [0])], y, context)
    assert (summary["worst_group_accuracy"], summary["worst_group_count"]) == (0, 1)
    steering = metrics.worst_group(summary, metrics.FEWEST_IN_A_GROUP)
    assert (steering["accuracy"], steering["count"], steering["passed_over"]) == (0.8, 10, 1)


def test_each_group_counts_a_subject_once_and_the_auroc_is_scikit_learns():
    generator, rows = torch.Generator().manual_seed(0), torch.arange(120)
    outputs, y = torch.randint(3, (120, 3), generator=generator).float(), rows % 3
    summary = summary_of(outputs, y, rows // 60, subject=rows // 12)
    share = float((outputs.argmax(1) == y)[60:][y[60:] == 2].double().mean())
    assert summary["groups"][-1] == {"label": "2", "context": "1"} | {
        "accuracy": pytest.approx(share),
        "interval": pytest.approx(wilson(share, 5)),
        "count": 5,
    }
    chances = outputs.double().log_softmax(1)
    areas = [roc_auc_score(y == label, chances[:, label]) for label in range(3)]
    assert summary["auroc"] == pytest.approx(sum(areas) / 3)


def test_tens_of_thousands_of_groups_give_a_small_summary_with_the_worst_in_it():
    rows = torch.arange(20_000)
    outputs = torch.eye(100)[rows % 100]
    outputs[-1] = outputs[0]
    summary = summary_of(outputs, rows % 100, rows // 100)
    assert summary["group_count"] == 20_000 and len(json.dumps(summary, indent=1)) < 10**6
    assert (metrics.worst_group(summary)["label"], metrics.worst_group(summary)["context"]) == ("99", "199")
