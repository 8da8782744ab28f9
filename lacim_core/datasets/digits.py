"""Colored MNIST: the label is 0-4 against 5-9, and the ink's colour is the shortcut."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.datasets import mnist
from lacim_core.datasets.augment import random_affine
from lacim_core.datasets.base import Dataset, DataSpec, Prepared, Preset, Source
from lacim_core.datasets.priors import PriorOptions, Priors, Sampler
from lacim_core.options import option
from lacim_core.readers.images import Picture

_BRIGHTNESS = 0.8
_PALETTE = _BRIGHTNESS * torch.tensor([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
_COLOUR_NOISE = 0.02
_SAME_HUE = 0.85  # cosine between RGB vectors; grey scores 0.58 against any primary


@dataclass(frozen=True)
class DigitOptions(PriorOptions):
    source: str = option(
        "bundled",
        "Digits",
        "bundled: 5,000 digits, offline. mnist: all 70,000, from the data folder or by a 12 MB download.",
        choices=("bundled", "mnist"),
    )


class Digits(Source):
    name = "digits"
    title = "Coloured digits"
    credit = "MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0)"
    subject_word = "shape"
    context_word = "colour"
    classes = ("0-4", "5-9")
    contexts = ("green", "red")
    options_type = DigitOptions
    presets = (
        Preset("Strong shortcut", "Colour gives the label away in 99 of 100 training images.", {}),
        Preset("Moderate shortcut", "Three in 100 images break the rule.", {"agreement": "0.99,0.95"}),
        Preset("Weak shortcut", "Enough images break the rule for any model to learn shape.", {"agreement": "0.9,0.8"}),
        Preset(
            "Noisy labels",
            "A quarter of the labels are wrong, so colour predicts them better than shape does. 75% is the ceiling.",
            {"agreement": "0.9,0.8", "label_noise": 0.25},
        ),
        Preset(
            "Colours reversed",
            "The moderate shortcut with red for 0-4 and green for 5-9.",
            {"agreement": "0.01,0.05", "test_agreement": 0.9},
        ),
        Preset(
            "Uneven colours",
            "One environment is mostly green and the other mostly red, which lacim-ds can learn from d_s.",
            {"agreement": "0.99:0.3,0.3:0.99"},
        ),
        Preset("No shortcut", "Colour says nothing about the label.", {"agreement": "0.5,0.5"}),
        Preset(
            "Perfect shortcut", "No image breaks the rule, so nothing shows which cue is right.", {"agreement": "1,1"}
        ),
    )

    def build(self, options: DigitOptions, seed: int, data: Path | None = None) -> Dataset:
        priors = Priors.of(options, len(self.classes))
        grey = mnist.full(data) if data or options.source == "mnist" else mnist.bundled()

        def render(subjects: Tensor, context: Tensor, generator: torch.Generator) -> Tensor:
            colours = _PALETTE[context] + _COLOUR_NOISE * torch.randn(len(context), 3, generator=generator)
            return _paint(grey.images[subjects] / 255, colours.clamp(0, 1))

        sampler = Sampler((grey.digits >= 5).long(), render, self.classes, len(self.contexts), priors)
        attributes, ds = priors.attributes(self.classes)
        shape = (3, mnist.SIDE, mnist.SIDE)
        spec = DataSpec(shape, self.classes, self.contexts, priors.names, attributes, tuple(map(tuple, ds.tolist())))
        generator = torch.Generator().manual_seed(seed)
        train, validation = sampler.train(grey.train, generator), sampler.validation(grey.validation, generator)
        return Dataset(spec, train, validation, sampler.test(grey.test))

    def augment(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return random_affine(x, generator, turn=0.2, zoom=0.12, shift=0.07)

    def prepare(self, picture: Picture, context: int | None = None) -> Prepared:
        from lacim_core.datasets.handwriting import find_ink  # scipy is slow to import and training has no use for it

        ink = find_ink(picture)
        warnings = picture.warnings + ink.warnings
        if context is None:
            likeness = functional.cosine_similarity(_PALETTE, torch.from_numpy(ink.colour)[None])
            context = int(likeness.argmax())
            if likeness[context] < _SAME_HUE:
                context = 0
                warnings += (f"the ink is neither {' nor '.join(self.contexts)}, so it was painted {self.contexts[0]}",)
        return Prepared(_paint(torch.from_numpy(ink.amount)[None], _PALETTE[[context]])[0], picture.name, warnings)

    def recontext(self, x: Tensor, context: Tensor) -> Tensor:
        return _paint(x.amax(1) / _BRIGHTNESS, _PALETTE[context]).clamp(0, 1)

    def read_context(self, x: Tensor) -> Tensor:
        return (x.sum((2, 3)) @ _PALETTE.T).argmax(1)


def _paint(ink: Tensor, colours: Tensor) -> Tensor:
    """(N, H, W) ink in (N, 3) colours, on black."""
    return ink[:, None] * colours[:, :, None, None]
