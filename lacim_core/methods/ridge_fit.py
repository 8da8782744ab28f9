"""What a method does with a ridge encoder before its first step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.methods.balancing import Balancer
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.shortcuts.groups import counts
from lacim_core.shortcuts.scanners import solving


def fit(
    encoder: RidgeEncoder,
    train: Samples,
    balancer: Balancer | None,
    known: Sequence[Tensor],
    options: Any,
    generator: torch.Generator,
) -> tuple[Samples, dict[str, Any]]:
    """`train` is as the balancer left it. Returns the set as it should now be sampled, and the findings.

    A method that ignores no scanner still learns the `known` ones, so that its answer can be tried on another.
    """
    ignored = list(balancer.parts[train.context].T) if balancer and balancer.count > 1 else []
    simulate = options.simulated_scanners == "on"
    k = solving.solve(encoder, train, ignored or known, bool(ignored), simulate, generator)
    if balancer and encoder.discounts:  # The scores no longer hold the scanner, so only the classes need balancing.
        balancer.offsets.zero_()
        train = replace(train, weight=1 / train.y.bincount()[train.y])
    if not k.any():
        return train, {}
    table = counts(k, train.y, int(k.max()) + 1)
    table = table[table.sum(1) > 0]
    shares = table / table.sum(1, keepdim=True)
    alone = float(shares.amax(0).sum() / len(shares))
    return train, {"scanners": {"scans": k.bincount().tolist(), "alone": alone, "discounted": bool(encoder.discounts)}}
