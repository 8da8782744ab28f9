"""How much the scanner could have to do with one answer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lacim_core.data.source import ContextSource, Swappable
from lacim_core.models.model import Model
from lacim_core.networks.ridge import RidgeEncoder
from lacim_core.networks.scanners import MOST_SCANNERS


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


def on_every_scanner(model: Model, x: Tensor) -> Tensor | None:
    """One scan as each scanner would have seen it, or None if the model knows of only one."""
    encoder, source = model.method.encoder, model.source
    if isinstance(encoder, RidgeEncoder) and (count := encoder.scanners.count) > 1:
        copies = x.expand(count, *x.shape).to(model.device)
        return encoder.scanners.swapped(copies, torch.eye(count, MOST_SCANNERS, device=model.device)).cpu()
    if isinstance(source, Swappable) and source.swap_targets and (count := len(model.spec.contexts)):
        return source.recontext(x.expand(count, *x.shape), torch.arange(count))
    return None
