"""The ways a context can show in a picture of a digit. Each can be drawn, and read back by a fixed rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from lacim_core.data.priors import PAIRED
from lacim_core.domains.digits.mnist import SIDE
from lacim_core.system.transfer import to_device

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
    exact = True  # whether `read` gives back the very ink that was drawn

    @abstractmethod
    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """(N, 1, H, W) ink and (N,) contexts to (N, 3, H, W). With a generator, each varies a little."""

    @abstractmethod
    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The ink and the context of each image."""

    def move(self, x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        """Apply a geometric change to the digits. A cue that has a place of its own must stay where it is."""
        return change(x)

    def context_of_pen(self, colour: np.ndarray) -> int | None:
        """The context that a user chose by writing in this RGB colour, if any."""
        return None

    def already_drawn(self, image: Image.Image) -> Tensor | None:
        """The image itself, if it is in the dataset's form and so needs no preparation."""
        if image.size != (SIDE, SIDE):
            return None
        x = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 255
        ink, paper = self.read(x)[0], 0.05 if self.exact else 0.15  # Undoing a blur magnifies rounding.
        return x[0] if ink.max() > 0.5 and ink.median() < paper and self._misfit(x) < 0.005 else None

    def _misfit(self, x: Tensor) -> Tensor:
        """The mean difference between images and the nearest ones that this cue can draw."""
        return (self.move(x, lambda _: self.read(x)[0]) - x).abs().mean()


class Layer(Cue):
    """A cue that treats every channel alike, so that it can be drawn over another cue's picture as well as over ink."""

    @abstractmethod
    def peel(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """What each image was before this cue was drawn on it, in all its channels, and the context."""

    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        under, context = self.peel(x)
        return under.mean(1, keepdim=True), context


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

    def context_of_pen(self, colour: np.ndarray) -> int | None:
        likeness = functional.cosine_similarity(self.colours, torch.from_numpy(colour)[None])
        return int(likeness.argmax()) if likeness.max() >= _SAME_HUE and colour.max() >= _DARKEST_HUE else None

    def _misfit(self, x: Tensor) -> Tensor:
        return (self.draw(*self.read(x)) - x).abs().mean()


class Backdrop(Layer):
    """White ink over a grey pattern. Each context has a few variants of its pattern."""

    def __init__(self, word: str, names: tuple[str, ...], patterns: Tensor) -> None:
        self.word, self.names, self.variants = word, names, patterns.shape[1]
        self.patterns = patterns.flatten(0, 1)[:, None]  # (contexts × variants, 1, H, W)

    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        variant = 0 if generator is None else torch.randint(self.variants, context.shape, generator=generator)
        return self._over(ink, context * self.variants + variant)

    def peel(self, x: Tensor) -> tuple[Tensor, Tensor]:
        ink, pattern = self._part(x)
        return ink, pattern // self.variants

    def move(self, x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        ink, pattern = self._part(x)
        return self._over(change(ink), pattern)

    def _over(self, ink: Tensor, pattern: Tensor) -> Tensor:
        return (ink + (1 - ink) * to_device(self.patterns, ink.device)[pattern]).expand(-1, 3, -1, -1).contiguous()

    def _part(self, x: Tensor) -> tuple[Tensor, Tensor]:
        grey, patterns = x.mean(1, keepdim=True), to_device(self.patterns, x.device)
        # Ink only ever brightens, so the true pattern is the one that no pixel falls below.
        pattern = (patterns[:, 0] - grey).clamp_min(0).sum((2, 3)).argmin(1)
        return ((x - patterns[pattern]) / (1 - patterns[pattern])).clamp(0, 1), pattern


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


class Tag(Layer):
    """A ring of 4 px, anywhere beside the digit."""

    word, names = "tag", ("no tag", "tag")

    def __init__(self) -> None:
        self.ring = functional.pad(torch.zeros(1, 1, 2, 2), (1, 1, 1, 1), value=0.8)

    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        covered = functional.max_pool2d(ink.amax(1), 4, 1).flatten(1)
        chance = 0 if generator is None else 0.01 * torch.rand(covered.shape, generator=generator)
        return self._over(ink, self._mark((covered + chance).argmin(1), context))

    def peel(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mark = self._find(x)
        return x * (1 - self._square(mark)), mark.flatten(1).amax(1).long()

    def move(self, x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        mark = self._find(x)
        return self._over(change(x * (1 - self._square(mark))), mark)

    def _find(self, x: Tensor) -> Tensor:
        grey, ring = x.mean(1, keepdim=True), to_device(self.ring, x.device)
        error = (
            16 * functional.avg_pool2d(grey.square(), 4, 1) - 2 * functional.conv2d(grey, ring) + ring.square().sum()
        )
        least, position = error.flatten(1).min(1)
        return self._mark(position, least < 0.3)

    def _mark(self, position: Tensor, present: Tensor) -> Tensor:
        """(N, 1, 25, 25): 1 at the top left of each tag."""
        positions = torch.arange((SIDE - 3) ** 2, device=position.device)
        return ((positions == position[:, None]) * present[:, None]).float().view(-1, 1, SIDE - 3, SIDE - 3)

    def _square(self, mark: Tensor) -> Tensor:
        return functional.conv2d(mark, mark.new_ones(1, 1, 4, 4), padding=3)

    def _over(self, ink: Tensor, mark: Tensor) -> Tensor:
        ring = functional.conv2d(mark, to_device(self.ring, mark.device), padding=3)
        return (ink * (1 - self._square(mark)) + ring).expand(-1, 3, -1, -1).contiguous()


class Filter(Layer):
    """The second context passes the image through one linear map along each axis. That loses some detail for good."""

    exact = False

    def __init__(self, word: str, names: tuple[str, ...], matrix: Tensor, shows: Callable[[Tensor], Tensor]) -> None:
        self.word, self.names, self.matrix, self.shows = word, names, matrix, shows
        self.inverse = torch.linalg.solve(matrix.T @ matrix + 1e-3 * torch.eye(SIDE), matrix.T)

    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        return _mapped(ink, self.matrix, context).expand(-1, 3, -1, -1).contiguous()

    def peel(self, x: Tensor) -> tuple[Tensor, Tensor]:
        context = self.shows(x.amax(1)).long()
        return _mapped(x, self.inverse, context), context

    def _misfit(self, x: Tensor) -> Tensor:
        return (x - x.mean(1, keepdim=True)).abs().mean()


def _mapped(x: Tensor, matrix: Tensor, context: Tensor) -> Tensor:
    return torch.where(context.view(-1, 1, 1, 1) > 0, (matrix @ x @ matrix.T).clamp(0, 1), x)


def blur() -> Filter:
    """A Gaussian of 1.2 px."""

    def is_blurred(grey: Tensor) -> Tensor:
        bends, slopes = (sum(grey.diff(n, axis).square().sum((1, 2)) for axis in (1, 2)) for n in (2, 1))
        return torch.as_tensor(bends < 0.64 * slopes)

    weights = (-0.5 * ((torch.arange(SIDE)[:, None] - torch.arange(SIDE)) / 1.2).square()).exp()
    return Filter("sharpness", ("sharp", "blurred"), weights / weights.sum(1).max(), is_blurred)


def size() -> Filter:
    """20 px a side in place of 28."""

    def is_small(grey: Tensor) -> Tensor:
        inked = grey > 0.3 * grey.amax((1, 2), keepdim=True)
        return torch.maximum(inked.any(1).sum(1), inked.any(2).sum(1)) < 17

    shrink = functional.interpolate(torch.eye(SIDE)[None, None], (20, SIDE), mode="bilinear", antialias=True)
    return Filter("size", ("large", "small"), functional.pad(shrink[0, 0], (0, 0, 4, 4)), is_small)


class Pair(Cue):
    """One cue drawn over another, each with two contexts. The first two joint contexts are the classes' usual ones."""

    def __init__(self, under: Cue, over: Layer) -> None:
        self.under, self.over = under, over
        self.word, self.exact = f"{under.word} and {over.word}", under.exact and over.exact
        self.names = tuple(f"{under.names[first]}, {over.names[second]}" for first, second in PAIRED)

    def draw(self, ink: Tensor, context: Tensor, generator: torch.Generator | None = None) -> Tensor:
        first, second = torch.tensor(PAIRED)[context].T
        return self.over.draw(self.under.draw(ink, first, generator), second, generator)

    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        under, second = self.over.peel(x)
        ink, first = self.under.read(under)
        return ink, first + 2 * (first != second)

    def move(self, x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
        return self.over.move(x, lambda under: self.under.move(under, change))

    def _misfit(self, x: Tensor) -> Tensor:
        return self.under._misfit(self.over.peel(x)[0] if self.over.exact else x)


# In the order that they are drawn, over any colour.
LAYERS: dict[str, Callable[[], Layer]] = {
    "size": size,
    "blur": blur,
    "tag": Tag,
    "corner": corner_marks,
    "texture": stripes,
}


def named(shortcuts: Collection[str], palette: str) -> Cue:
    """The cue of one shortcut, or of two together."""
    layers = [make() for name, make in LAYERS.items() if name in shortcuts]
    first = Colour(palette) if "colour" in shortcuts else layers.pop(0)
    return Pair(first, layers[0]) if layers else first
