"""What S and Z hold: probes, the unit most tied to the label, and maps in two dimensions."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.models.model import Model

_FOLDS = 4


def latent_spaces(model: Model, x: Tensor) -> dict[str, Tensor]:
    """S and Z by name. A plain classifier has only its features, which stand as "s"."""
    return dict(zip("sz", model.encode(x), strict=True)) if model.has_latents else {"s": model.features(x)}


def probe(values: Tensor, target: Tensor, subject: Tensor) -> float:
    """The accuracy of a logistic regression from `values` to `target`, fitted and scored on different subjects."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    scores = cross_val_score(pipeline, values.numpy(), target.numpy(), groups=subject.numpy(), cv=GroupKFold(_FOLDS))
    return float(np.nanmean(scores))


def probe_scores(model: Model, samples: Samples, balance: bool = False) -> dict[str, float]:
    """`label_from_s`, `context_from_z` and so on. Context and label must be independent in `samples`.

    `balance` makes them so, by taking as many rows of each pair. A probe that has too few rows is left out.
    """
    if balance:
        samples = _balanced(samples)
    targets = {"label": samples.y} | ({} if samples.context is None else {"context": samples.context})
    return {
        f"{name}_from_{space}": probe(values, target, samples.subject)
        for space, values in latent_spaces(model, samples.x).items()
        for name, target in targets.items()
        if len(kinds := target.unique()) > 1
        and all(len(samples.subject[target == kind].unique()) >= 2 * _FOLDS for kind in kinds)
    }


def _balanced(samples: Samples) -> Samples:
    """Without its contexts, if some pair of label and context is too rare."""
    if samples.context is None:
        return samples
    pairs = [
        ((samples.y == label) & (samples.context == context)).nonzero()[:, 0]
        for label in samples.y.unique()
        for context in samples.context.unique()
    ]
    fewest = min(map(len, pairs))
    return samples[torch.cat([rows[:fewest] for rows in pairs])] if fewest >= _FOLDS else replace(samples, context=None)


def label_unit(values: Tensor, y: Tensor) -> int:
    """The column with the largest share of its variance between classes: for two, the most correlated (7.12)."""
    centred = values - values.mean(0)
    between = torch.stack([centred[y == label].sum(0).square() / (y == label).sum() for label in y.unique()]).sum(0)
    return int((between / centred.square().sum(0).clamp_min(1e-12)).argmax())


def project(values: Tensor, how: str) -> np.ndarray:
    """(N, D) to (N, 2), by "PCA" or "t-SNE"."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if how == "PCA":
        return PCA(2, random_state=0).fit_transform(values.numpy())
    return TSNE(2, perplexity=min(30, (len(values) - 1) / 3), max_iter=500, random_state=0).fit_transform(
        values.numpy()
    )
