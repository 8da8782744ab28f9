"""Counts and means over classes, contexts and their pairs, which are called groups."""

import torch
from torch import Tensor


def label_codes(y: Tensor) -> Tensor:
    """Classes as they are. A continuous Y becomes two classes, by the median of its first column."""
    return y if y.dtype == torch.long else (y[:, 0] > y[:, 0].median()).long()


def means_by(values: Tensor, group: Tensor) -> Tensor:
    """(groups, D): the mean of the rows of (N, D) that have each number in (N,) `group`, or 0 if none has."""
    sums = values.new_zeros(int(group.max()) + 1, values.shape[1]).index_add(0, group, values)
    return sums / group.bincount()[:, None].clamp_min(1)


def means_within(values: Tensor, group: Tensor) -> Tensor:
    """For each row of (N, D), the mean of the rows that share its (N,) group."""
    group = group.unique(return_inverse=True)[1]
    return means_by(values, group)[group]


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


def counts(k: Tensor, y: Tensor, contexts: int, classes: int = 0) -> Tensor:
    """(classes, contexts)."""
    return (y * contexts + k).bincount(minlength=max(classes, int(y.max()) + 1) * contexts).view(-1, contexts)


def joined(*columns: Tensor) -> Tensor:
    """(N,) a number for each combination of the (N,) columns' values."""
    return torch.stack([column.long() for column in columns], 1).unique(dim=0, return_inverse=True)[1]


def turns(group: Tensor) -> Tensor:
    """(N,) how many earlier rows each row's group has."""
    order = group.argsort(stable=True)
    ranks = torch.arange(len(group)) - torch.searchsorted(group[order], group[order])
    return torch.empty_like(ranks).index_put((order,), ranks)
