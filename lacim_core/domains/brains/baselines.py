"""What a brain model must beat: a regression on the attributes, and one on the voxels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.analysis.metrics import summarise
from lacim_core.data.dataset import Dataset
from lacim_core.domains.brains.registration import template

_MOST_VALUES = 50_000_000


def attributes_vary(dataset: Dataset) -> bool:
    """With none that differs between people, in training and in the test, a regression on them is only a guess."""
    train, test = dataset.train.ds, dataset.test.ds
    return (
        train is not None and test is not None and bool(((train != train[0]).any(0) & (test != test[0]).any(0)).any())
    )


def attributes_only(dataset: Dataset) -> dict[str, Any]:
    """The test summary of a logistic regression on d_s, which never sees a scan."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    train, test = dataset.train, dataset.test
    assert train.ds is not None and test.ds is not None
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, class_weight="balanced"))
    answers: Tensor = torch.from_numpy(pipeline.fit(train.ds.numpy(), train.y.numpy()).predict(test.ds.numpy()))
    return summarise(torch.eye(len(dataset.spec.classes))[answers], test, dataset.spec)


def linear_on_voxels(dataset: Dataset) -> dict[str, Any]:
    """The test summary of a ridge regression on the brain's voxels. Leaving one out at a time chooses its penalty."""
    from sklearn.linear_model import RidgeClassifierCV

    inside = torch.from_numpy(template.brain(dataset.spec.shape[-1]))
    train = dataset.train.spread(_MOST_VALUES // int(inside.sum()))
    x = train.mapped(lambda scans: scans[:, 0, inside])[0].numpy()
    model = RidgeClassifierCV(x.var(0).sum() * np.logspace(-3, 2, 11) + 1e-9, class_weight="balanced").fit(
        x, train.y.numpy()
    )
    answers = dataset.test.mapped(lambda scans: torch.from_numpy(model.predict(scans[:, 0, inside].numpy())))[0]
    return summarise(torch.eye(len(dataset.spec.classes))[answers], dataset.test, dataset.spec)
