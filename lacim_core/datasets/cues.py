"""The ways a context can show in a picture of a digit. Each can be drawn, and read back by a fixed rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from lacim_core.datasets.mnist import SIDE
from lacim_core.transfer import sent

PALETTES: dict[str, dict[str, tuple[float, float, float]]] = {
    "classic": {"green": (0, 0.8, 0), "red": (0.8, 0, 0)},
    "safe": {"blue": (0.15, 0.55, 0.95), "orange": (0.95, 0.6, 0)},
    "ten": {
        "red": (0.9, 0, 0),
        "green": (0, 0.9, 0),
        "blue": (0.1, 0.2, 0.95),
        "yellow": (0.9, 0.9, 0),
        "magenta": (0.9, 0, 0.9),
        "cyan": (0, 0.9, 0.9),
        "orange": (0.9, 0.4, 0),
        "white": (0.9, 0.9, 0.9),
        "pink": (0.9, 0.35, 0.5),
        "mint": (0.4, 0.9, 0.45),
    },
}
_COLOUR_NOISE = 0.02
_SAME_HUE = 0.9  # the cosine between two RGB vectors; grey scores 0.58 against a primary and 0.86 against our blue
_DARKEST_HUE = 0.3  # below this a pen is black, whatever its tint


class Cue(ABC):
    word: str
    names: tuple[str, ...]

    @abstractmethod
    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """(N, 1, H, W) ink and (N,) contexts to (N, 3, H, W). With a generator, each varies a little."""

    @abstractmethod
    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The ink and the context of each image."""

    @abstractmethod
    def move(self, x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        """Apply a geometric change to the digits and leave the contexts where they are."""

    def context_of_pen(self, colour: np.ndarray) -> int | None:
        """The context that a user chose by writing in this RGB colour, if any."""
        return None

    def already_drawn(self, image: Image.Image) -> Tensor | None:
        """The image itself, if it is in the dataset's form and so needs no preparation."""
        if image.size != (SIDE, SIDE):
            return None
        x = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 255
        ink = self.read(x)[0]
        return x[0] if ink.max() > 0.5 and ink.median() < 0.05 and self._misfit(x) < 0.005 else None

    @abstractmethod
    def _misfit(self, x: Tensor) -> Tensor:
        """The mean difference between images and the nearest ones that this cue can draw."""


class Colour(Cue):
    """Coloured ink on black."""

    word = "colour"

    def __init__(self, palette: str) -> None:
        self.names = tuple(PALETTES[palette])
        self.colours = torch.tensor(list(PALETTES[palette].values()))

    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        noise = 0 if generator is None else _COLOUR_NOISE * torch.randn(len(ink), 3, generator=generator)
        return (ink * (self.colours[context] + noise)[:, :, None, None]).clamp(0, 1)

    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        context = (x.sum((2, 3)) @ functional.normalize(self.colours, dim=1).T).argmax(1)
        return x.amax(1, keepdim=True) / self.colours[context].amax(1)[:, None, None, None], context

    def move(self, x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        return change(x)

    def context_of_pen(self, colour: np.ndarray) -> int | None:
        likeness = functional.cosine_similarity(self.colours, torch.from_numpy(colour)[None])
        return int(likeness.argmax()) if likeness.max() >= _SAME_HUE and colour.max() >= _DARKEST_HUE else None

    def _misfit(self, x: Tensor) -> Tensor:
        return (self.draw(*self.read(x)) - x).abs().mean()


class Backdrop(Cue):
    """White ink over a grey pattern. Each context has a few variants of its pattern."""

    def __init__(self, word: str, names: tuple[str, ...], patterns: Tensor) -> None:
        self.word, self.names, self.variants = word, names, patterns.shape[1]
        self.patterns = patterns.flatten(0, 1)[:, None]  # (contexts × variants, 1, H, W)

    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        variant = 0 if generator is None else torch.randint(self.variants, context.shape, generator=generator)
        return self._over(ink, context * self.variants + variant)

    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        ink, pattern = self._part(x)
        return ink, pattern // self.variants

    def move(self, x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        ink, pattern = self._part(x)
        return self._over(change(ink), pattern)

    def _misfit(self, x: Tensor) -> Tensor:
        return (self._over(*self._part(x)) - x).abs().mean()

    def _over(self, ink: Tensor, pattern: Tensor) -> Tensor:
        return (ink + (1 - ink) * sent(self.patterns, ink.device)[pattern]).expand(-1, 3, -1, -1).contiguous()

    def _part(self, x: Tensor) -> tuple[Tensor, Tensor]:
        grey, patterns = x.mean(1, keepdim=True), sent(self.patterns, x.device)
        # Ink only ever brightens, so the true pattern is the one that no pixel falls below.
        pattern = (patterns[:, 0] - grey).clamp_min(0).sum((2, 3)).argmin(1)
        return ((grey - patterns[pattern]) / (1 - patterns[pattern])).clamp(0, 1), pattern


def stripes() -> Backdrop:
    """Stripes 2 px wide, in any of their four positions."""
    rows = torch.stack([0.35 * ((torch.arange(SIDE) + shift) % 4 < 2) for shift in range(4)])
    level = rows[:, :, None].expand(-1, -1, SIDE)
    return Backdrop("texture", ("level stripes", "upright stripes"), torch.stack([level, level.mT]))


def corner_marks() -> Backdrop:
    """A square of 4 px in the top left or the top right, up to a pixel off the corner."""
    left = torch.zeros(4, SIDE, SIDE)
    for variant, (top, side) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)]):
        left[variant, top : top + 4, side : side + 4] = 0.7
    return Backdrop("corner mark", ("left mark", "right mark"), torch.stack([left, left.flip(2)]))
