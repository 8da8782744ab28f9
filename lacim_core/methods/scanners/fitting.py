"""What a method does with a ridge encoder before its first step."""

from dataclasses import replace
from typing import Any

import torch

from lacim_core.data.samples import Samples
from lacim_core.methods.confounding import rules
from lacim_core.methods.confounding.anchor import Anchor
from lacim_core.methods.confounding.confounder import ids
from lacim_core.methods.scanners import rule, solving
from lacim_core.networks.ridge import RidgeEncoder


def fit(
    encoder: RidgeEncoder, train: Samples, anchor: Anchor | None, options: Any, generator: torch.Generator
) -> tuple[Samples, dict[str, Any]]:
    """`train` is as the anchor left it. Returns the set as it should now be sampled, and the findings.

    Scanners are looked for even where a context is recorded, since one site may have two. A method that discounts
    none still learns them, so that its answer can be tried on another scanner.
    """
    told = list(anchor.parts[train.context].T) if anchor and anchor.count > 1 else []
    searched = anchor and anchor.confounder and not anchor.recorded
    found = anchor.confounder.proposals if anchor and anchor.confounder and searched else rule.proposed(train)
    found = [own for own in found if own.id == rule.ID and own.id not in ids(getattr(options, "dismiss", ""))]
    discounted = [*told, *(own.rule.k for own in found if own.used)] if anchor else []
    known = [own.rule.k for own in found] + ([] if anchor or train.context is None else [train.context])
    simulate = options.simulated_scanners == "on"
    k = solving.solve(encoder, train, discounted or known, bool(discounted), simulate, generator)
    if anchor and encoder.discounts:  # The scores no longer hold the scanner, so only the classes need balancing.
        anchor.offsets.zero_()
        train = replace(train, weight=1 / train.y.bincount()[train.y])
    if not k.any():
        return train, {}
    counts = rules.counts(k, train.y, int(k.max()) + 1)
    shares = (counts := counts[counts.sum(1) > 0]) / counts.sum(1, keepdim=True)
    alone = float(shares.amax(0).sum() / len(shares))
    return train, {"scanners": {"scans": k.bincount().tolist(), "alone": alone, "discounted": bool(encoder.discounts)}}
