"""Statistics over the environments or groups in a batch. A small batch may miss some, and they are left out."""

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
