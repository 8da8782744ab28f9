"""Find the settings of a simulated scanner that turn one real scanner's scans into another's."""

from itertools import permutations

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.networks import scanning
from lacim_core.networks.scanners import SETTINGS, Scanners

_HEADS, _ROUNDS, _STRIDE = 3, 6, 0.65
_MOST_REFINED = 4  # scanners. Other pairs get the first round alone, which needs no scan.
_WIDER = 30.0  # times the variance of the simulated scanners
_SURE = 2.5  # standard errors


def settings(
    scanners: Scanners, train: Samples, k: Tensor, standard: Tensor, effects: Tensor, errors: Tensor
) -> Tensor:
    """(scanners, scanners, SETTINGS), by Gauss-Newton.

    `standard` are the rows' traces. `effects` are each scanner's mean of them within a class, and `errors` their
    standard errors. A difference that chance explains is left out, since it would be the heads' and not the scanners'.
    """
    generator, count = torch.Generator().manual_seed(0), len(effects)

    def change(x: Tensor, own: Tensor) -> Tensor:
        before = scanners.traces(x)
        after = [
            scanners.traces(scanning.scanned(*pair, generator)) for pair in zip(x.split(8), own.split(8), strict=True)
        ]
        return (torch.cat(after) - before) / scanners.spread

    steps, head = torch.tensor([0.01] * (SETTINGS - 1) + [0.3]), train[:1].loaded().x
    slopes = change(head.expand(SETTINGS, -1, -1, -1, -1), steps.diag()) / steps[:, None]
    within = (standard - effects[k]).T.cov()
    weighted = slopes @ (within.lerp(within.diag().diag(), 0.3) + 1e-4 * torch.eye(len(within))).inverse()
    tight = 1 / (_WIDER * scanning.drawn(2000, generator).square().mean(0))
    found = torch.zeros(count, count, SETTINGS)
    for first, second in permutations(range(count), 2):
        wanted = effects[second] - effects[first]
        wanted = left = wanted * (wanted.abs() > _SURE * errors[first].hypot(errors[second]))
        own, free = torch.zeros(SETTINGS), _free(wanted)
        curvature = (weighted @ slopes.T + tight.diag())[free][:, free]
        if refined := max(first, second) < _MOST_REFINED:
            x = train[(k == first).nonzero()[:_HEADS, 0]].loaded().x
        for number in range(_ROUNDS if refined else 1):
            left = wanted - change(x, own.expand(len(x), -1)).mean(0) if number else left
            own[free] += _STRIDE * torch.linalg.solve(curvature, (weighted @ left - tight * own)[free])
        found[first, second] = own
    return found


def _free(wanted: Tensor) -> Tensor:
    """A head is distorted only if the scanners plainly differ in that. It could otherwise mimic other faults."""
    traces = dict(zip(scanning.TRACES, wanted.split(list(scanning.TRACES.values())), strict=True))
    distorts = bool(traces["distortion"].abs().max() > 0.8 * wanted.abs().max())
    return torch.cat(
        [torch.full((size,), kind != "distortion" or distorts) for kind, size in scanning.SETTINGS.items()]
    )
