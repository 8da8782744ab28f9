"""Statistics over the environments or groups in a batch. A small batch may miss some, and they are left out."""

import torch
from torch import Tensor


def group_means(values: Tensor, membership: Tensor) -> tuple[Tensor, Tensor]:
    """(N,) values and (N, G) one-hot membership to each group's mean, and 1 for each group that is present."""
    counts = membership.sum(0)
    return values @ membership / counts.clamp_min(1), (counts > 0).float()


def risk_variance(losses: Tensor, membership: Tensor) -> Tensor:
    """The variance of the groups' mean losses, which equals ΣΣ (R_i - R_j)² / 2m² (section 7.11)."""
    risks, present = group_means(losses, membership)
    mean = (risks * present).sum() / present.sum()
    return ((risks - mean).square() * present).sum() / present.sum()


def label_codes(y: Tensor) -> Tensor:
    """Classes as they are. A continuous Y becomes two classes, by the median of its first column."""
    return y if y.dtype == torch.long else (y[:, 0] > y[:, 0].median()).long()


def means_within(values: Tensor, group: Tensor) -> Tensor:
    """For each row of (N, D), the mean of the rows that share its (N,) group."""
    group = group.unique(return_inverse=True)[1]
    sums = values.new_zeros(int(group.max()) + 1, values.shape[1]).index_add(0, group, values)
    return (sums / group.bincount()[:, None])[group]


def label_table(contexts: list[Tensor], y: Tensor, environment: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Number the combinations of some (N,) contexts, and count P(label | combination, environment).

    Returns each row's combination, and the table as (environments, combinations, classes). A combination that is
    rare takes after the one without its last context, as if two more rows had come from that.
    """
    joint, table = torch.zeros_like(y), torch.full((int(environment.max()) + 1, 1, classes), 1 / classes)
    for context in contexts or [joint]:
        count = int(context.max()) + 1
        seen, joint = (joint * count + context).unique(return_inverse=True)
        counts = (2 * table[:, seen // count]).index_put((environment, joint, y), torch.ones(len(y)), accumulate=True)
        table = counts / counts.sum(2, keepdim=True)
    return joint, table
