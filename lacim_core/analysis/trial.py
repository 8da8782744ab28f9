"""What a rule costs, by quick linear models that are tried out within the training set."""

from functools import cached_property

import torch
from torch import Tensor

from lacim_core.methods.confounding.ridge import own_spread, principal_axes
from lacim_core.methods.confounding.rules import effects

_FOLDS, _COMPONENTS, _PENALTY = 4, 192, 1.0
_RARE = 3  # rows; a rarer pair of class and side counts for less


class Trial:
    """Linear models on the principal components of (N, D) `values`, each scored on subjects that it did not see."""

    def __init__(self, values: Tensor, y: Tensor, subject: Tensor) -> None:
        standard = (values - values.mean(0)) / own_spread(values)
        self.values, self.y = standard @ principal_axes(standard)[0][:, :_COMPONENTS], y
        self.fold = subject.unique(return_inverse=True)[1] % _FOLDS

    @cached_property
    def plain(self) -> Tensor:
        return self.hits()

    def hits(self, k: Tensor | None = None) -> Tensor:
        """(N,) whether each row is classified rightly, by a plain model or by one that discounts `k`."""
        hits = torch.zeros(len(self.y), dtype=torch.bool)
        for held in (self.fold == index for index in self.fold.unique()):
            if held.all():
                continue
            values, y = self.values, self.y[~held]
            cell = y if k is None else y * (int(k.max()) + 1) + k[~held]
            if k is not None:
                _, sizes, axes = torch.linalg.svd(effects(values[~held], y, k[~held]), full_matrices=False)
                erased = axes[sizes > 1e-3 * sizes[0] + 1e-4].T
                values = values - values @ erased @ erased.T
            weight = 1 / (cell.bincount()[cell] + _RARE)
            weight = (weight := weight / y.bincount(weight)[y])[:, None] / weight.sum()
            values = values - (weight * values[~held]).sum(0)
            weighted = (weight * values[~held]).T
            gram = weighted @ values[~held] + _PENALTY * torch.eye(values.shape[1])
            slopes = torch.linalg.solve(gram, torch.zeros(int(y.max()) + 1, len(gram)).index_add(0, y, weighted.T).T)
            hits[held] = (values[held] @ slopes).argmax(1) == self.y[held]
        return hits
