"""The parts of a row of a backbone's features, which lie side by side and are equally wide."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lacim_core.shortcuts.rules import Description

_DESCRIPTIONS = {"whole": [0, 1], "surroundings": [0, 2], "surroundings alone": [3]}  # by their parts


@dataclass(frozen=True)
class Parts:
    """The whole picture, its subject, what lies around that, and the surroundings from a pass of their own.

    The third has attended to the subject and echoes it, so only the fourth is evidence. A backbone that cannot find
    the subject gives only the first, and a picture that is too small to cut up gives no fourth.
    """

    x: Tensor  # (N, count * width)
    count: int

    @property
    def width(self) -> int:
        return self.x.shape[1] // self.count

    @property
    def for_label(self) -> Tensor:
        """What a head reads."""
        return self.x[:, : 2 * self.width]

    @property
    def alone(self) -> Tensor | None:
        """The surroundings, described without the subject."""
        return self.x[:, 3 * self.width :] if self.count > 3 else None

    def description(self, name: str) -> Description:
        blocks = _DESCRIPTIONS[name]
        columns = torch.arange(self.x.shape[1]).view(self.count, -1)[[own for own in blocks if own < self.count]]
        return Description(name, torch.as_tensor, columns.flatten(), self.x[:, columns.flatten()])
