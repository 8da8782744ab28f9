"""Smooth shapes, drawn in coordinates that can be moved, turned and scaled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import ImageDraw

Colour = tuple[int, ...]
# A point is a complex number, so that one product turns and scales it. The real axis runs right, the imaginary down.
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20)


def mix(first: Sequence[float], second: Sequence[float], share: float) -> Colour:
    return tuple(round(a + (b - a) * share) for a, b in zip(first, second, strict=True))


def turn(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@dataclass(frozen=True)
class Pen:
    canvas: ImageDraw.ImageDraw
    origin: complex
    unit: complex
    swell: float = 0  # added to every shape's radius, in pixels, to draw an outline under it
    ink: Colour | None = None  # replaces every shape's own colour

    def at(self, origin: complex, scale: float = 1, angle: float = 0) -> "Pen":
        return replace(self, origin=self.origin + self.unit * origin, unit=self.unit * scale * turn(angle))

    def polygon(self, corners: Sequence[complex] | np.ndarray, colour: Colour) -> None:
        points = (self.origin + self.unit * np.asarray(corners, complex)).view(float).tolist()
        self.canvas.polygon(points, self.ink or colour)
        if self.swell:
            self.canvas.line(points + points[:2], self.ink or colour, round(2 * self.swell))

    def oval(self, centre: complex, across: float, down: float, colour: Colour, angle: float = 0) -> None:
        more = self.swell / abs(self.unit)
        outline = (across + more) * _CIRCLE.real + 1j * (down + more) * _CIRCLE.imag
        replace(self, swell=0).polygon(centre + outline * turn(angle), colour)

    def limb(self, joints: Sequence[complex], radius: float, colour: Colour) -> None:
        """A thick line with round ends and joints."""
        points = [self.origin + self.unit * joint for joint in joints]
        size, colour = radius * abs(self.unit) + self.swell, self.ink or colour
        self.canvas.line([(point.real, point.imag) for point in points], colour, max(1, round(2 * size)))
        for point in points if size > 1.5 else ():
            self.canvas.circle((point.real, point.imag), size - 0.5, colour)
