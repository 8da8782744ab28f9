"""Solve a ridge encoder so that simulated scanners barely move it, and take the real scanners' share off its scores."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.data.samples import Samples
from lacim_core.networks import scanning
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.networks.scanners import MOST_SCANNERS, Scanners
from lacim_core.shortcuts.groups import joined, means_within
from lacim_core.shortcuts.heads import steadied
from lacim_core.shortcuts.scanners import finding, imitating

_MOST_SOLVED = 4000  # scans. Further ones only teach the heads and the offsets.
_PENALTY = 1.0  # times a scan's own squared length
_SIMULATED_EACH, _MOST_SIMULATED = 6, 600
_FEWEST = 4  # scans of a scanner
_LEAST_TRACE = 0.35  # how far a reading must follow the scanner within a class
_DOUBT = 0.1  # of an offset, in scans. It leaves the difference to the label where no exception tells the two apart.


@torch.no_grad()
def solve(
    encoder: RidgeEncoder,
    train: Samples,
    rules: Sequence[Tensor],
    discount: bool,
    simulate: bool,
    generator: torch.Generator,
) -> Tensor:
    """`rules` each give every row a context. Those that leave a trace in the scans make the scanners between them.

    Returns each row's scanner.
    """
    scanners, classes = encoder.scanners, encoder.offsets.shape[1]
    keys, traces = train.mapped(encoder.key, scanners.traces)
    standard = scanners.standardise_by(traces)
    k = _combined([own for own in rules if _leaves_a_trace(standard, own, train)], standard)
    if k.any():
        _learn(scanners, train, standard, k)
    scores = _held_out_scores(encoder, train, simulate, generator)
    discounted = discount and bool(k.any())
    shares = _effects(scores, train.y, k)[0] if discounted else torch.zeros(int(k.max()) + 1, classes)
    readings = (standard @ scanners.weight + scanners.bias).softmax(1)
    encoder.offsets[: len(shares)] = shares
    scores = scores - readings @ encoder.offsets
    # Whatever the shares, the heads get scores about 0 that spread by 1 within a class.
    centre, spread = scores.mean(0), (scores - means_within(scores, train.y)).square().mean().sqrt().clamp_min(1e-3)
    encoder.offsets = (encoder.offsets + centre) / spread
    encoder.get_parameter("stages.1.weight").div_(spread)
    encoder.discounts.fill_(discounted)
    encoder.remember(keys, (scores - centre) / spread, readings)
    return k


def _leaves_a_trace(standard: Tensor, k: Tensor, train: Samples) -> bool:
    """Within a class, since the traces hold some anatomy too. With no exceptions, across the classes."""
    if not (contexts := k.unique(return_inverse=True)[1]).any():
        return False
    read, true = finding.readings(standard, contexts, train.subject), functional.one_hot(contexts).float()
    within, across = true - means_within(true, train.y), true - true.mean(0)
    overall = (read * across).sum() / across.square().sum()
    return bool(((read * within).sum() + overall) / (within.square().sum() + 1) >= _LEAST_TRACE)


def _combined(rules: list[Tensor], standard: Tensor) -> Tensor:
    """Each combination of contexts, the commonest first. A rare one's rows join the nearest by their traces."""
    if not rules:
        return torch.zeros(len(standard), dtype=torch.long)
    k = finding.by_size(joined(*rules))
    count = min(max(int((k.bincount() >= _FEWEST).sum()), 1), MOST_SCANNERS)
    centres = torch.stack([standard[k == own].mean(0) for own in range(count)])
    return torch.where(k < count, k, torch.cdist(standard, centres).argmin(1))


def _learn(scanners: Scanners, train: Samples, standard: Tensor, k: Tensor) -> None:
    count, (effects, errors) = int(k.max()) + 1, _effects(standard, train.y, k)
    scanners.weight[:, :count], scanners.bias[:count] = finding.discriminant(standard, k)
    if (errors > 1).any():  # No exceptions tell the scanners from the classes. A swap then moves the traces of both.
        effects, errors = _effects(standard, k * 0, k)
    scanners.settings[:count, :count] = imitating.settings(scanners, train, k, standard, effects, errors)


def _effects(values: Tensor, y: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """(scanners, D): what each adds to (N, D) `values` among rows of one class, and the standard errors of that."""
    contexts = functional.one_hot(k).float()
    contexts, values = contexts - means_within(contexts, y), values - means_within(values, y)
    inverse = (contexts.T @ contexts + _DOUBT * torch.eye(contexts.shape[1])).inverse()
    effects = inverse @ contexts.T @ values
    variances = (inverse.diag() - inverse.mean(0)).clamp_min(0)  # of each against the mean of all
    return effects, 2**0.5 * variances.sqrt()[:, None] * (values - contexts @ effects).std(0)


def _held_out_scores(encoder: RidgeEncoder, train: Samples, simulate: bool, generator: torch.Generator) -> Tensor:
    """Set the encoder's weights. Returns each row's scores, without an intercept, from the fit to the other subjects.

    What a simulated scanner changes in a head is a null: one more row, whose scores should be 0.
    """
    inside = encoder.maps.scale.flatten() > 0

    def maps(x: Tensor) -> Tensor:
        return encoder.maps(x).flatten(1)[:, inside] / inside.sum().sqrt()

    solved = torch.randperm(len(train), generator=generator)[:_MOST_SOLVED]
    rows = train[solved]
    (values,) = rows.mapped(maps)
    steady = values
    if simulate:
        heads = (torch.arange(min(_MOST_SIMULATED, _SIMULATED_EACH * len(rows))) % len(rows)).split(6)
        changes = torch.cat(
            [
                maps(scanning.scanned(rows[own].loaded().x, scanning.drawn(len(own), generator), generator))
                - values[own]
                for own in heads
            ]
        )
        steady = steadied(values, changes)
    kernel, targets = (steady @ values.T).double(), functional.one_hot(rows.y, encoder.offsets.shape[1]).double()
    size, sizes = kernel.diag().mean().clamp_min(1e-12), targets.sum(0)
    penalties = _PENALTY * sizes[rows.y] * sizes.count_nonzero() / len(rows)  # so that the classes count equally
    inverse = (kernel / size + 100 + penalties.diag()).inverse()  # The constant is a nearly free intercept.
    pulls = inverse @ targets
    weight = steady.T @ (pulls / size).float()
    full = torch.zeros(len(inside), weight.shape[1]).index_put((inside,), weight / inside.sum().sqrt())
    (own := encoder.get_parameter("stages.1.weight")).copy_(full.unflatten(0, (2, -1)).mT.reshape(own.shape))
    scores = train.mapped(maps)[0] @ weight if len(solved) < len(train) else torch.zeros(len(train), weight.shape[1])
    for group in rows.subject.argsort().split(rows.subject.unique(return_counts=True)[1].tolist()):
        held_out = targets[group] - torch.linalg.solve(inverse[group][:, group], pulls[group])
        scores[solved[group]] = (held_out - 100 * pulls.sum(0)).float()
    return scores
