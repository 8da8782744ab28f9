"""Landscapes drawn by code, at any size: sky, two ranges of hills, trees, and textured ground."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from lacim_core.domains.photos.pen import Colour, Pen, mix

_WHITE = (255, 255, 255)
_LARGEST = 768  # beyond this a landscape is enlarged, which also makes it look out of focus


@dataclass(frozen=True)
class _Climate:
    """Each pair is a range, from which one landscape takes one colour."""

    sky: tuple[Colour, Colour]
    far: tuple[Colour, Colour]
    near: tuple[Colour, Colour]
    ground: tuple[Colour, Colour]
    shadow: Colour
    specks: tuple[Colour, ...]  # flowers, flakes or pebbles
    trees: str = ""
    relief: float = 1
    grain: tuple[int, int] = (40, 10)  # cells of the ground's texture, down and across


_CLIMATES = {
    "grass": _Climate(
        sky=((92, 160, 232), (160, 200, 232)),
        far=((96, 146, 136), (126, 160, 120)),
        near=((62, 128, 66), (104, 150, 62)),
        ground=((88, 164, 62), (146, 178, 70)),
        shadow=(44, 104, 44),
        specks=((252, 226, 96), (250, 250, 244), (58, 122, 46), (58, 122, 46)),
        trees="round",
        grain=(30, 60),
    ),
    "snow": _Climate(
        sky=((128, 170, 222), (190, 200, 216)),
        far=((150, 168, 200), (176, 182, 198)),
        near=((206, 218, 238), (222, 226, 234)),
        ground=((236, 244, 254), (250, 250, 252)),
        shadow=(176, 196, 228),
        specks=(_WHITE, _WHITE, (196, 210, 234)),
        trees="fir",
        relief=1.7,
    ),
    "beach": _Climate(
        sky=((84, 170, 240), (168, 212, 240)),
        far=((30, 112, 176), (44, 136, 180)),
        near=((62, 176, 196), (104, 198, 200)),
        ground=((236, 212, 160), (244, 228, 190)),
        shadow=(200, 170, 120),
        specks=((252, 246, 232), (186, 156, 116)),
        relief=0.05,
    ),
    "desert": _Climate(
        sky=((240, 184, 130), (170, 196, 224)),
        far=((168, 104, 88), (190, 128, 96)),
        near=((204, 128, 70), (216, 150, 86)),
        ground=((226, 160, 88), (232, 182, 116)),
        shadow=(172, 104, 58),
        specks=((140, 88, 58), (112, 124, 70)),
    ),
}
SCENES = tuple(_CLIMATES)


def draw_landscape(scene: str, number: int, side: int) -> Image.Image:
    """The `number`th square landscape of one of `SCENES`. Its layout is the same at every size."""
    climate, rng = _CLIMATES[scene], np.random.default_rng([SCENES.index(scene), number, 1])
    sky, far, near, ground = (
        mix(*ends, rng.random()) for ends in (climate.sky, climate.far, climate.near, climate.ground)
    )
    large, horizon = min(2 * side, _LARGEST), rng.uniform(0.3, 0.55)
    height = np.linspace(0, 1, large, dtype=np.float32)[:, None]
    haze = np.clip(height / horizon * 0.6 + (_noise(rng, large, 12, 4) - 0.55).clip(0) * 2.5, 0, 1)
    image = _blend(sky, (246, 248, 252), haze)
    pen = Pen(ImageDraw.Draw(image), 0, large)
    pen.polygon(_ridge(rng, horizon - 0.07, 0.13 * climate.relief), far)
    pen.polygon(_ridge(rng, horizon - 0.02, 0.05 * climate.relief), near)

    relief = 0.55 * _noise(rng, large, 9, 3) + 0.45 * _noise(rng, large, *climate.grain)
    edge = Image.new("L", image.size)
    Pen(ImageDraw.Draw(edge), 0, large).polygon(_ridge(rng, horizon + 0.04, 0.025), (255,))
    image.paste(_blend(ground, climate.shadow, np.clip((relief - 0.35) * (0.5 + height), 0, 1)), mask=edge)

    for _ in range(rng.integers(4) if climate.trees else 0):
        _tree(pen.at(rng.random() + (horizon + 0.06) * 1j, rng.uniform(0.1, 0.2)), climate)
    for _ in range(14):
        depth, colour = rng.random(), climate.specks[rng.integers(len(climate.specks))]
        place = rng.random() + 1j * (depth if colour == _WHITE else horizon + 0.1 + depth * (0.9 - horizon))
        pen.oval(place, 0.004 + 0.005 * depth, 0.004 + 0.005 * depth, colour)
    return image.resize((side, side), Image.Resampling.BOX if large >= side else Image.Resampling.BICUBIC)


def _noise(rng: np.random.Generator, side: int, down: int, across: int) -> np.ndarray:
    """(side, side) in about 0-1: a random grid, and one four times as fine at a third of its strength."""
    coarse, fine = (rng.random((down * times, across * times), dtype=np.float32) for times in (1, 4))
    grid = np.asarray(Image.fromarray(coarse).resize(fine.shape[::-1], Image.Resampling.BICUBIC))
    return np.asarray(Image.fromarray(0.75 * grid + 0.25 * fine).resize((side, side), Image.Resampling.BILINEAR))


def _blend(first: Colour, second: Colour, share: np.ndarray) -> Image.Image:
    mask = Image.fromarray((share * 255).astype(np.uint8))
    return Image.composite(Image.new("RGB", mask.size, second), Image.new("RGB", mask.size, first), mask)


def _ridge(rng: np.random.Generator, level: float, height: float) -> np.ndarray:
    across, waves = np.linspace(0, 1, 40), np.array([4, 9, 21])[:, None]
    rise = (np.sin(waves * across * rng.uniform(0.7, 1.3) + rng.uniform(0, 7, (3, 1))) * 2.2 / waves).sum(0)
    return np.append(across + 1j * (level - height * (0.4 + 0.6 * rise)), [1 + 1j, 1j])


def _tree(pen: Pen, climate: _Climate) -> None:
    pen.limb([0, -0.5j], 0.05, (104, 78, 56))
    if climate.trees == "round":
        pen.oval(-0.7j, 0.36, 0.38, climate.shadow)
        pen.oval(-0.08 - 0.78j, 0.23, 0.24, climate.near[1])
        return
    for base, width in ((0.15, 0.34), (0.42, 0.26), (0.68, 0.18)):
        top = -(base + 0.45) * 1j
        pen.polygon([-width - base * 1j, width - base * 1j, top], (84, 116, 122))
        pen.polygon([top - width / 2 + 0.22j, top + width / 2 + 0.22j, top], climate.ground[1])
