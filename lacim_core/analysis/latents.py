"""What S and Z hold: probes, the unit most tied to the label, and maps in two dimensions."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.data.store import batch_rows
from lacim_core.models.model import Model

_FOLDS = 4
_FRAME_ROWS = 96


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


def frame(model: Model, samples: Samples) -> dict[str, Any]:
    """Some rows' classes, contexts if recorded, and places on the first two principal components of S and of Z."""
    count = min(_FRAME_ROWS, max(batch_rows(samples.shape) // 4, 8))
    rows = samples[torch.randperm(len(samples), generator=torch.Generator().manual_seed(0))[:count]].loaded()
    found: dict[str, Any] = {"classes": [model.spec.classes[y] for y in rows.y.tolist()]}
    if rows.context is not None and model.spec.contexts:
        found["contexts"] = [model.spec.contexts[context] for context in rows.context.tolist()]
    for space, values in latent_spaces(model, rows.x).items():
        centred = values - values.mean(0)
        places = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, [-1, -2]]
        places *= places[0].sign()  # A component's sign is arbitrary, and would flip between frames.
        found[space] = (places / places.abs().max().clamp_min(1e-12)).double().round(decimals=3).tolist()
    return found


def project(values: Tensor, how: str) -> np.ndarray:
    """(N, D) to (N, 2), by "PCA" or "t-SNE"."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if how == "PCA":
        return PCA(2, random_state=0).fit_transform(values.numpy())
    return TSNE(2, perplexity=min(30, (len(values) - 1) / 3), max_iter=500, random_state=0).fit_transform(
        values.numpy()
    )


def panel_titles(model: Model) -> dict[str, str]:
    return {"s": "S" if model.has_latents else "The last layer (this model has no Z)", "z": "Z"}


def placed(value: Tensor, among: Tensor, points: np.ndarray) -> np.ndarray:
    """Where a (D,) latent lies on a projection of others: exactly if that is linear, and else at its nearest."""
    known = np.c_[among.double().numpy(), np.ones(len(among))]
    fit = np.linalg.lstsq(known, points, rcond=None)[0]
    if len(among) > known.shape[1] and np.abs(known @ fit - points).max() < 0.01 * np.ptp(points):
        return np.append(value.numpy(), 1) @ fit
    return points[int((among - value).norm(dim=1).argmin())]


def describe_split(model: Model) -> str:
    """Whether S holds the label and Z alone the context, by how far each probe is from chance to perfect."""
    scores, spec, word = model.result["latents"], model.spec, model.source.context_word
    if not model.has_latents:
        return f"This model makes no split: label and {word} share its one layer."
    if not {"label_from_s", "context_from_s", "context_from_z"} <= scores.keys():
        return f"Whether the split worked cannot be measured: that takes a recorded {word}, with every class in each."

    def held(name: str, kinds: int) -> float:
        return (scores[name] - 1 / kinds) / (1 - 1 / kinds)

    label, leak, context = (f"{scores[name]:.0%}" for name in ("label_from_s", "context_from_s", "context_from_z"))
    faults = [f"S holds little of the label ({label})"] if held("label_from_s", len(spec.classes)) < 0.6 else []
    faults += [f"Z holds little of the {word} ({context})"] if held("context_from_z", len(spec.contexts)) < 0.6 else []
    if faults:
        found = f"The split did not work: {' and '.join(faults)}."
    elif held("context_from_s", len(spec.contexts)) > 0.4:
        found = (
            f"The split half worked: S holds the label ({label}) and Z the {word} ({context}), but the {word} can be "
            f"read from S too ({leak})."
        )
    else:
        found = (
            f"The split worked: S holds the label ({label}) and little of the {word} ({leak}), which is in Z "
            f"({context})."
        )
    if "label_from_z" in scores and held("label_from_z", len(spec.classes)) > 0.4:
        found += f" Z holds much of the label too ({scores['label_from_z']:.0%})."
    return f"{found} Guessing the {word} would score {1 / len(spec.contexts):.0%}."
