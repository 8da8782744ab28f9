"""Cats and dogs drawn by code. Both wear the same coats and strike the same poses, so only their shape differs."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw

from lacim_core.domains.photos.pen import Colour, Pen, mix, turn

SPECIES = ("cat", "dog")
_OVERSAMPLING = 3
_DARK, _CREAM, _PINK = (44, 34, 36), (250, 242, 226), (236, 132, 142)
_COATS = (
    (228, 142, 58),
    (150, 96, 56),
    (128, 130, 140),
    (78, 72, 78),
    (226, 192, 136),
    (190, 104, 52),
    (104, 72, 52),
    (200, 184, 164),
)


@dataclass(frozen=True)
class _Pose:
    """An animal that faces right, in units of about its length, round the middle of the picture."""

    chest: complex
    hips: complex
    head: complex
    legs: tuple[tuple[complex, ...], ...]  # the far pair, then the near pair


def _pose(rng: np.random.Generator) -> _Pose:
    kind = rng.choice(["standing", "sitting", "lying"], p=[0.5, 0.3, 0.2])
    if kind == "sitting":
        fore = ((0.13 + 0.08j, 0.15 + 0.38j), (0.04 + 0.08j, 0.05 + 0.39j))
        hind = ((-0.14 + 0.36j, -0.02 + 0.37j), (-0.2 + 0.38j, -0.08 + 0.39j))
        return _Pose(0.05 + 0.07j, -0.13 + 0.26j, 0.1 - 0.15j, (fore[0], hind[0], fore[1], hind[1]))
    if kind == "lying":
        paws = ((0.15 + 0.25j, 0.38 + 0.26j), (-0.2 + 0.27j, -0.1 + 0.28j), (0.1 + 0.28j, 0.32 + 0.31j))
        return _Pose(0.1 + 0.18j, -0.2 + 0.19j, 0.19 - 0.04j, (*paws, (-0.24 + 0.29j, -0.1 + 0.31j)))
    stride = rng.uniform(-0.1, 0.1)
    tops = ((0.13, stride), (-0.17, -stride), (0.07, -stride), (-0.23, stride))
    legs = tuple((top + 0.14j, top + swing + 0.37j) for top, swing in tops)
    return _Pose(0.08 + 0.1j, -0.18 + 0.1j, 0.19 - 0.11j, legs)


@dataclass(frozen=True)
class _Animal:
    is_cat: bool
    pose: _Pose
    coat: Colour
    marks: Colour
    pattern: str
    plump: float
    tilt: float
    wag: float
    ears: float  # 0 to 1: how long they are

    @property
    def shade(self) -> Colour:
        return mix(self.coat, _DARK, 0.3)

    def silhouette(self, pen: Pen) -> None:
        pose, leg = self.pose, 0.04 if self.is_cat else 0.048
        self._tail(pen)
        for joints in pose.legs[:2]:
            pen.limb(joints, leg, self.shade)
        pen.limb([pose.hips, pose.chest], self.plump, self.coat)
        for joints in pose.legs[2:]:
            pen.limb(joints, leg, self.coat)
        if pen.ink is None:
            self._markings(pen, leg)
        head = pen.at(pose.head, 0.2, self.tilt)
        (self._cat_head if self.is_cat else self._dog_head)(head)

    def _tail(self, pen: Pen) -> None:
        joints, angle = [self.pose.hips - 0.8 * self.plump], math.pi + 0.35 + 0.5 * self.wag
        for _ in range(6 if self.is_cat else 3):
            joints.append(joints[-1] + 0.058 * turn(angle))
            angle += 0.3
        pen.limb(joints, 0.028 if self.is_cat else 0.036, self.coat)

    def _markings(self, pen: Pen, leg: float) -> None:
        hips, spine = self.pose.hips, self.pose.chest - self.pose.hips
        up = -1j * spine / abs(spine) * self.plump
        if self.pattern == "stripes":
            for along in (0, 0.3, 0.6):
                pen.limb([hips + along * spine + 0.85 * up, hips + along * spine], 0.016, self.shade)
        elif self.pattern == "patches":
            pen.oval(hips + 0.3 * up, 0.075, 0.06, self.marks)
            pen.oval(hips + 0.6 * spine - 0.2 * up, 0.045, 0.04, self.marks)
        elif self.pattern == "socks":
            pen.oval(self.pose.chest + 0.04, 0.06, 0.085, _CREAM)
            for joints in self.pose.legs:
                pen.oval(joints[-1], leg, leg, _CREAM)

    def _cat_head(self, pen: Pen) -> None:
        for side in (-1, 1):
            tip = side * 0.85 - (1.25 + 0.3 * self.ears) * 1j
            pen.polygon([side * 0.95 - 0.2j, tip, side * 0.12 - 0.7j], self.coat)
            pen.polygon([side * 0.78 - 0.5j, 0.8 * tip + side * 0.08, side * 0.38 - 0.7j], _PINK)
        pen.oval(0, 1.02, 0.84, self.coat)
        if pen.ink is None:
            pen.oval(0.08 + 0.38j, 0.4, 0.28, mix(self.coat, _CREAM, 0.7))
            pen.polygon([-0.07 + 0.18j, 0.23 + 0.18j, 0.08 + 0.38j], _PINK)
            self._eyes(pen, 0.08 - 0.1j, 0.42)
            for side in (-1, 1):
                for droop in (0.2, 0.5):
                    pen.limb([0.08 + side * 0.45 + 0.35j, side * 1.0 + droop * 1j], 0.015, _DARK)

    def _dog_head(self, pen: Pen) -> None:
        ear = self.marks if self.pattern == "patches" else self.shade
        pen.oval(0, 0.86, 0.86, self.coat)
        for side in (-1, 1):
            pen.oval(side * 0.88 + 0.15j * self.ears, 0.29, 0.55 + 0.2 * self.ears, ear, -side * 0.28)
        pen.oval(0.2 + 0.95j, 0.16, 0.22, _PINK)
        pen.oval(0.2 + 0.48j, 0.52, 0.42, mix(self.coat, _CREAM, 0.7))
        if pen.ink is None:
            pen.oval(0.24 + 0.33j, 0.22, 0.16, _DARK)
            self._eyes(pen, 0.1 - 0.2j, 0.34)

    def _eyes(self, pen: Pen, between: complex, apart: float) -> None:
        for side in (-1, 1):
            pen.oval(between + side * apart, 0.17, 0.19, _CREAM)
            pen.oval(between + side * apart + 0.02, 0.12, 0.15, _DARK)


def draw_animal(species: int, number: int, side: int) -> Image.Image:
    """The `number`th cat (0) or dog (1), on a transparent square. Its alpha channel is its exact mask."""
    rng = np.random.default_rng([species, number])
    coat = mix(_COATS[rng.integers(len(_COATS))], _COATS[rng.integers(len(_COATS))], rng.uniform(0, 0.3))
    animal = _Animal(
        is_cat=SPECIES[species] == "cat",
        pose=_pose(rng),
        coat=coat,
        marks=_CREAM if rng.random() < 0.5 else mix(coat, _DARK, 0.65),
        pattern=str(rng.choice(["plain", "stripes", "patches", "socks"])),
        plump=rng.uniform(0.11, 0.145),
        tilt=rng.uniform(-0.25, 0.25),
        wag=rng.random(),
        ears=rng.random(),
    )
    large, size = side * _OVERSAMPLING, rng.uniform(0.62, 0.9)
    room = 0.5 * (1 - size)
    centre = 0.52 + rng.uniform(-room, room) * 0.8 + (0.53 + rng.uniform(0, room)) * 1j
    image = Image.new("RGBA", (large, large))
    pen = Pen(ImageDraw.Draw(image), centre * large, size * large * turn(rng.uniform(-0.08, 0.08)))
    animal.silhouette(replace(pen, swell=0.01 * large, ink=mix(coat, _DARK, 0.75)))
    animal.silhouette(pen)
    image = image.reduce(_OVERSAMPLING)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else image
