"""Take a context out of features."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.methods.groups import means_within
from lacim_core.networks.features import MOST_ERASED


def effects(values: Tensor, y: Tensor, contexts: Sequence[Tensor]) -> Tensor:
    """(sides, D): how each side of each context moves (N, D) `values`, among rows of one class.

    A few exceptions cannot teach a classifier, which learns them by heart. But they are enough to fix a difference of
    means.
    """
    sides = torch.cat([functional.one_hot(k).float() for k in contexts], 1)
    within = sides - means_within(sides, y)
    return torch.linalg.solve(within.T @ within + 0.5 * torch.eye(sides.shape[1]), within.T @ values)


def directions(values: Tensor, y: Tensor, contexts: Sequence[Tensor]) -> Tensor:
    """(D, R) orthonormal axes of the `effects`."""
    _, sizes, axes = torch.linalg.svd(effects(values, y, contexts), full_matrices=False)
    return axes[sizes > 1e-3 * sizes[0] + 1e-4][:MOST_ERASED].T
