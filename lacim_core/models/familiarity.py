"""Whether an input is like those that a model trained on."""

import warnings
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.methods.base import Method

WARNING = "it is unlike the training data, so the answer is a guess"
_PROTOTYPES = 32
_SHARE_FAMILIAR = 0.99  # of validation inputs
_MARGIN = 1.1
_BLUR = 0.5  # voxels: about what one more resampling does


def describe(method: Method, x: Tensor) -> Tensor:
    """A backbone's features say what a picture shows. A small network learns only what tells the labels apart, so
    plain statistics of the input join its features."""
    if method.spec.features:
        return x
    if (own := method.encoder.describe(x)) is not None:
        return own
    grey = x.mean(1)
    hue = functional.normalize(x.flatten(2).sum(2), p=1, dim=1)
    texture = torch.stack([grey.diff(dim=axis).abs().flatten(1).mean(1) for axis in range(1, grey.dim())], 1)
    bins = (grey.flatten(1).cpu() * 8).long().clamp(0, 7)
    histogram = torch.zeros(len(x), 8).scatter_add(1, bins, torch.ones(bins.shape)) / bins.shape[1]
    return torch.cat([method.encoder(x), hue, texture, histogram.to(x.device)], 1)


def sharper_and_softer(x: Tensor) -> tuple[Tensor, Tensor]:
    """Of cubic scans. Those of one cohort share a sharpness, which a sound scan from elsewhere need not."""
    places = torch.arange(x.shape[-1])
    blur = (places[:, None] - places).square().div(-2 * _BLUR**2).softmax(1)
    sharper, softer = (torch.einsum("ncdhw,id,jh,kw->ncijk", x, own, own, own) for own in (blur.inverse(), blur))
    return sharper.clamp(0, 1), softer


@dataclass(frozen=True)
class Familiarity:
    """The centres of clusters of training descriptions, and how far from the nearest one a familiar input lies."""

    centres: Tensor
    scale: Tensor
    limit: Tensor

    @classmethod
    def fit(cls, train: Tensor, validation: Tensor, standardise: bool) -> "Familiarity":
        from sklearn.cluster import KMeans

        scale = train.std(0) + 0.05 * train.std(0).median() + 1e-6 if standardise else torch.ones(train.shape[1])
        points = train / scale
        # With at least four rows to a centre, a saved model holds averages and nobody's own description.
        count = max(min(_PROTOTYPES, len(points) // 8), 1)
        with warnings.catch_warnings(action="ignore"):  # of fewer different rows than centres
            nearest = torch.from_numpy(KMeans(count, n_init=1, random_state=0).fit_predict(points.numpy()))
        large = [index for index in range(count) if (nearest == index).sum() >= 4]
        centres = torch.stack([points[nearest == index].mean(0) for index in large] or [points.mean(0)])
        return cls(centres, scale, torch.ones(1)).passing(validation)

    def passing(self, descriptions: Tensor) -> "Familiarity":
        """With a limit that lets nearly all of these pass."""
        distances = torch.cdist(descriptions / self.scale, self.centres).amin(1)
        return replace(self, limit=_MARGIN * distances.quantile(_SHARE_FAMILIAR)[None])

    def strangeness(self, descriptions: Tensor) -> Tensor:
        """(N,) Above 1 is unfamiliar."""
        return torch.cdist(descriptions / self.scale, self.centres).amin(1) / self.limit
