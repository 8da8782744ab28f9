"""Move a registered volume from one context to another, by the contexts' statistics alone."""

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.data.samples import Samples
from lacim_core.data.store import batch_rows
from lacim_core.shortcuts.groups import label_codes

_AXES = (2, 3, 4)
_POOLED_ROWS = 5  # A rare context's spectrum takes after that of all, as if so many more rows had it.


class Harmoniser:
    """Each context has a mean at each voxel, as in ComBat (Johnson et al. 2007), and a spread about that mean at each
    spatial frequency (Gnassounou et al. 2023). It is no part of the saved model.

    The label is regressed out with the context, so a swap leaves the anatomy that goes with it alone.
    """

    def __init__(self, train: Samples, count: int) -> None:
        assert train.context is not None
        contexts, labels = functional.one_hot(train.context, count), functional.one_hot(label_codes(train.y))
        design = torch.cat([contexts, labels], 1).float()
        # Where no row tells a context from a label, this penalty leaves the difference to the label.
        penalty = torch.cat([torch.full((count,), 0.1), torch.full((labels.shape[1],), 1e-3)]).diag()
        shares = torch.linalg.solve((design.T @ design + penalty).double(), design.T.double()).float()
        parts = torch.arange(len(train)).split(batch_rows(train.shape))
        effects = torch.zeros(len(shares), *train.shape)
        for rows in parts:
            effects += torch.tensordot(shares[:, rows], train[rows].loaded().x, 1)
        power = torch.zeros(count, *torch.fft.rfftn(effects[:1], dim=_AXES).shape[1:])
        for rows in parts:
            rest = train[rows].loaded().x - torch.tensordot(design[rows], effects, 1)
            power.index_add_(0, train.context[rows], torch.fft.rfftn(rest, dim=_AXES).abs().square())
        power += _POOLED_ROWS * power.sum(0) / len(train) + 1e-8
        self.spreads = (power / (contexts.sum(0) + _POOLED_ROWS).view(-1, 1, 1, 1, 1)).sqrt()
        self.means = effects[:count] + torch.tensordot(design[:, count:].mean(0), effects[count:], 1)

    def swap(self, x: Tensor, own: Tensor, other: Tensor) -> Tensor:
        """(N, C, D, H, W) in their (N,) `own` contexts, as they would be in the `other` ones."""
        if self.means.device != x.device:
            self.means, self.spreads = self.means.to(x.device), self.spreads.to(x.device)
        waves = torch.fft.rfftn(x - self.means[own], dim=_AXES) * (self.spreads[other] / self.spreads[own])
        return (self.means[other] + torch.fft.irfftn(waves, x.shape[2:], _AXES)).clamp(0, 1)
