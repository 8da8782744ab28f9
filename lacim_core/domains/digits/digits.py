"""Colored MNIST and its kin: the label is in a digit's shape, and a shortcut is in its colour or its backdrop."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data.augment import random_affine
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import PriorOptions, Priors, Sampler
from lacim_core.data.samples import Prepared
from lacim_core.data.source import ContextSource, Preset
from lacim_core.domains.digits import cues, mnist
from lacim_core.errors import InputError
from lacim_core.readers.images import as_picture

SHORTCUTS = ("colour", "texture", "corner", "blur", "size", "tag")


@dataclass(frozen=True)
class DigitOptions(PriorOptions):
    shortcut: str = option(
        "colour",
        "Shortcut",
        "What the context is: the ink's colour, stripes behind the digit, a mark in a corner, blur, the digit's size, "
        "or a small tag at a random place.",
        choices=SHORTCUTS,
    )
    second_shortcut: str = option(
        "none",
        "Second shortcut",
        "Another one at the same time. Each follows the agreement on its own.",
        choices=("none", *SHORTCUTS),
    )
    labels: str = option("halves", "Labels", "halves: 0-4 against 5-9. ten: each digit.", choices=("halves", "ten"))
    palette: str = option(
        "classic",
        "Palette",
        "classic: the paper's green and red. safe: blue and orange, colour-blind safe. Ten labels have their own.",
        choices=("classic", "safe"),
    )
    source: str = option(
        "bundled",
        "Digits",
        "bundled: 5,000 digits, offline. mnist: all 70,000, from the data folder or by a 12 MB download.",
        choices=("bundled", "mnist"),
    )


class Digits(ContextSource):
    name = "digits"
    title = "Handwritten digits"
    credit = "MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0)"
    preparation = "RGB in 0-1, channels first: a digit centred on black as in MNIST, and drawn in its context"
    subject_word, abilities = "shape", frozenset({"handwriting"})
    # In so few steps, the anchored model's usual KL weight of Z keeps a texture out of it.
    lesson_options: ClassVar[Mapping[str, float]] = {"steps": 400, "z_kl_weight": 3.0}
    options_type = DigitOptions
    variant_options = ("shortcut", "second_shortcut", "labels", "palette")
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
        Preset(
            "Blue and orange", "The strong shortcut in colours that colour-blind eyes tell apart.", {"palette": "safe"}
        ),
        Preset(
            "Texture",
            "The shortcut is the direction of the stripes.",
            {"shortcut": "texture", "agreement": "0.99,0.95"},
        ),
        Preset(
            "Corner mark", "The shortcut is where a small mark sits.", {"shortcut": "corner", "agreement": "0.99,0.95"}
        ),
        Preset("Blur", "One class is mostly blurred.", {"shortcut": "blur", "agreement": "0.99,0.95"}),
        Preset("Size", "One class is mostly small.", {"shortcut": "size", "agreement": "0.99,0.95"}),
        Preset("Tag", "One class mostly has a small tag, anywhere.", {"shortcut": "tag", "agreement": "0.99,0.95"}),
        Preset(
            "Two shortcuts",
            "Colour and stripes each give the label away.",
            {"second_shortcut": "texture", "agreement": "0.99,0.95"},
        ),
        Preset(
            "Ten classes",
            "Each digit is a class and has its usual colour.",
            {"labels": "ten", "agreement": "0.99,0.95"},
        ),
    )

    def __init__(self, options: DigitOptions) -> None:
        super().__init__(options)
        ten = options.labels == "ten"
        self.classes = tuple("0123456789") if ten else ("0-4", "5-9")
        shortcuts = {options.shortcut, options.second_shortcut} - {"none"}
        if options.second_shortcut == options.shortcut:
            raise InputError(f"option second_shortcut: {options.shortcut} is the first one too; choose another")
        if ten and len(shortcuts) > 1:
            raise InputError("option second_shortcut: two shortcuts need labels=halves")
        self.cue = cues.named(shortcuts, "ten" if ten else options.palette)
        self.contexts, self.context_word, self.swaps_exactly = self.cue.names, self.cue.word, self.cue.exact
        self.priors = replace(Priors.of(options, len(self.classes)), paired=len(shortcuts) > 1)

    @classmethod
    def takes_data(cls) -> bool:
        return True

    @property
    def input_values(self) -> int:
        return 3 * mnist.SIDE**2

    def build(self, seed: int, data: Path | None = None) -> Dataset:
        grey = mnist.full(data) if data or self.options.source == "mnist" else mnist.bundled()

        def render(subjects: Tensor, context: Tensor, generator: torch.Generator) -> Tensor:
            return self.cue.draw(grey.images[subjects, None] / 255, context, generator)

        sampler = Sampler(grey.digits * len(self.classes) // 10, render, self.classes, len(self.contexts), self.priors)
        spec = self.priors.spec((3, mnist.SIDE, mnist.SIDE), self.classes, self.contexts)
        return Dataset(spec, *sampler.splits(grey.train, grey.validation, grey.test, seed), priors=self.priors)

    def augment(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return self.cue.move(x, lambda ink: random_affine(ink, generator, turn=0.2, zoom=0.12, shift=0.07))

    def prepare(self, item: Any, name: str, context: int | None = None) -> Prepared:
        from lacim_core.domains.digits.handwriting import find_ink  # Its scipy is slow to import.

        picture = as_picture(item, name)
        if (drawn := self.cue.already_drawn(picture.image)) is not None:
            x = drawn if context is None else self.recontext(drawn[None], torch.tensor([context]))[0]
            return Prepared(x, picture.name, picture.warnings)
        ink = find_ink(picture)
        warnings = picture.warnings + ink.warnings
        if context is None and (context := self.cue.context_of_pen(ink.colour)) is None:
            context = 0
            warnings += (f"its {self.context_word} is none that the model knows, so it was given {self.contexts[0]}",)
        x = self.cue.draw(torch.from_numpy(ink.amount)[None, None], torch.tensor([context]))[0]
        return Prepared(x, picture.name, warnings, doubtful=ink.doubtful)

    def recontext(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.cue.draw(self.cue.read(x)[0], context)

    def read_context(self, x: Tensor) -> Tensor:
        return self.cue.read(x)[1]
