"""Tell a wrong label from a rare input. Both are answered wrongly, but a wrong label looks like a typical member of
another class, and a rare input only leans towards it."""

import torch
from torch import Tensor

_TYPICAL = 0.1  # Nine in ten wrong labels look more like their true class than this share of its members do.
_BY_CHANCE = 2  # right labels of a group that may look typical of another class. A rare group cannot spare them.


def likeness(left_out: Tensor, y: Tensor) -> Tensor:
    """(N,) from (N, classes) logits: the share of the answer's own class that looks less like it than the row does.

    It is 0 where the answer is the label. For wrong labels it is spread evenly from 0 to 1.
    """
    top = left_out.topk(2)
    lead, answer = top.values[:, 0] - top.values[:, 1], top.indices[:, 0]
    found = torch.zeros(len(y))
    for label in answer[answer != y].unique():
        members, doubted = lead[(answer == label) & (y == label)].sort().values, (answer == label) & (y != label)
        found[doubted] = torch.searchsorted(members, lead[doubted]) / max(len(members), 1)
    return found


def trust(left_out: Tensor, y: Tensor, group: Tensor) -> Tensor:
    """(N,) the chance that each label is right.

    Half of a group's wrong labels look more like their true class than its median member does, and hardly any right
    ones do. That gives their number (as in Storey's estimate of a false discovery rate).
    """
    alike = likeness(left_out, y)
    suspects, plain = (group.bincount(rows.float()) for rows in (alike > _TYPICAL, alike > 0.5))
    wrong = (2 * (1 - _TYPICAL) * (plain - _BY_CHANCE).clamp_min(0) / suspects.clamp_min(1)).clamp_max(0.95)
    return torch.where(alike > _TYPICAL, 1 - wrong[group], 1.0)
