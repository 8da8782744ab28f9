"""How much the scanner could have to do with one answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.data.source import ContextSource, Swappable
from lacim_core.domains.brains.registration import template
from lacim_core.models.model import Model
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.networks.scanners import MOST_SCANNERS

_NAMED_FROM = 48  # scans


@dataclass(frozen=True)
class ScannerCheck:
    alone: float | None  # the balanced accuracy, on the training scans, of a guess from the scanner alone
    moves: float | None  # the most that the answer's probability changes when another scanner takes the scan

    @classmethod
    def of(cls, model: Model, x: Tensor) -> "ScannerCheck":
        if (others := on_every_scanner(model, x)) is None:
            return cls(None, None)
        own, *rest = model.logits(torch.cat([x[None], others])).softmax(1)
        moves = max(float((other - own)[own.argmax()].abs()) for other in rest)
        source, alone = model.source, model.result.get("scanners", {}).get("alone")
        if alone is None and isinstance(source, ContextSource):
            alone = float(source.priors.agreement.mean())
        return cls(alone, moves)

    def rows(self, classes: int) -> list[tuple[str, str, str]]:
        """Each check's name, value and reading."""
        alone = f"How well the scanner alone tells the training scans' classes. Chance is {1 / classes:.0%}."
        moves = "How far this answer's probability moves if the same head is put on another of the training scanners."
        return [
            ("Scanner alone", "not known" if self.alone is None else f"{self.alone:.0%}", alone),
            ("Another scanner", "not known" if self.moves is None else f"{100 * self.moves:.0f} points", moves),
        ]


@dataclass(frozen=True)
class ScannerSwap:
    """One scan on a scanner that is not its own."""

    own: str
    other: str
    x: Tensor
    differs: str  # how the other scanner's picture differs, in words


def swaps(model: Model, x: Tensor, known: Samples) -> list[ScannerSwap]:
    """One for each other scanner that the model knows. Scans that are `known` give found scanners their names."""
    if (seen := on_every_scanner(model, x)) is None:
        return []
    own, names = int((seen - x).flatten(1).norm(dim=1).argmin()), _names(model, known)
    others = (index for index in range(len(seen)) if index != own)
    return [ScannerSwap(names[own], names[index], seen[index], difference(x, seen[index])) for index in others]


def _names(model: Model, known: Samples) -> Sequence[str]:
    """A scanner that was found in the scans has a number, and the recorded context that most of its scans have."""
    encoder = model.method.encoder
    if not (isinstance(encoder, RidgeEncoder) and encoder.scanners.count > 1):
        return model.spec.contexts
    names = [f"scanner {number}" for number in range(1, encoder.scanners.count + 1)]
    if known.context is None:
        return names
    rows = known.spread(_NAMED_FROM).loaded()
    assert rows.context is not None
    found = encoder.scanners(rows.x.to(model.device)).argmax(1).cpu()
    for index in found.unique().tolist():
        recorded = rows.context[found == index]
        commonest = int(recorded.mode().values)
        if commonest >= 0 and (recorded == commonest).float().mean() > 0.5:
            names[index] += f" (mostly {model.spec.contexts[commonest]})"
    return names


def difference(before: Tensor, after: Tensor) -> str:
    """What a scanner did to a (1, D, D, D) head, as measured inside the brain."""
    from scipy.ndimage import gaussian_filter

    cubes, side = [cube[0].numpy() for cube in (before, after)], before.shape[-1]
    inside = template.brain(side)
    broad = [gaussian_filter(cube, side / 16)[inside].clip(1e-3) for cube in cubes]
    fine = [(cube - gaussian_filter(cube, side / 48))[inside].std() / cube[inside].mean() for cube in cubes]
    gain = broad[1] / broad[0]
    brighter, shading = gain.mean() - 1, np.ptp(np.quantile(gain, [0.05, 0.95])) / gain.mean()
    detail = fine[1] / fine[0] - 1
    changes = {
        f"is {abs(brighter):.0%} {'brighter' if brighter > 0 else 'darker'}": brighter,
        f"shades one part of the head {shading:.0%} against another": shading,
        f"has {abs(detail):.0%} {'more' if detail > 0 else 'less'} fine detail and noise": detail,
    }
    seen = [words for words, size in changes.items() if abs(size) >= 0.01]
    return ", and ".join(seen) or "differs by under 1% in brightness, shading and fine detail"


def on_every_scanner(model: Model, x: Tensor) -> Tensor | None:
    """One scan as each scanner would have seen it, or None if the model knows of only one."""
    encoder, source = model.method.encoder, model.source
    if isinstance(encoder, RidgeEncoder) and (count := encoder.scanners.count) > 1:
        copies = x.expand(count, *x.shape).to(model.device)
        return encoder.scanners.swapped(copies, torch.eye(count, MOST_SCANNERS, device=model.device)).cpu()
    if isinstance(source, Swappable) and source.swap_targets and (count := len(model.spec.contexts)):
        return source.recontext(x.expand(count, *x.shape), torch.arange(count))
    return None
