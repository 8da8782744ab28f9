"""A dataset by name: how to build it, what it can do, and how a user's input comes into it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from lacim_core.data.arrays import one_input
from lacim_core.data.building import Builder
from lacim_core.data.dataset import Dataset
from lacim_core.data.inventory import Inventory
from lacim_core.data.priors import Priors
from lacim_core.data.samples import Prepared
from lacim_core.errors import InputError

# What a dataset may be able to do, beyond what its class and kind say. Pages and measures ask this, never its name.
ABILITIES = {
    "handwriting": "a user can draw an input",
    "scenes": "each input is a subject that can be cut out and put in another scene",
    "anatomy": "inputs are registered scans, with maps on the anatomy and attributes for each person",
    "familiarity": "its models warn of inputs that are unlike the training data",
    "unlisted": "the app does not offer it, as when its data comes from a program",
}


@dataclass(frozen=True)
class Preset:
    title: str
    summary: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class NoOptions:
    pass


class Source(ABC):
    """A dataset by name: subclass it with a `name` and `build`, which turns a seed into a `Dataset`.

    List the class under the entry point `lacim.datasets`, or pass it to `register`. Its options are the fields of the
    dataclass `options_type`, each made by `option`.

    >>> @lacim.register
    ... class Blobs(lacim.Source):
    ...     name, kind = "blobs", "vectors"
    ...     def build(self, seed, data=None):
    ...         x = np.random.default_rng(seed).normal(size=(90, 3))
    ...         return lacim.Dataset.from_arrays(x, x[:, 0] > 0, environment=np.arange(90) % 3)
    >>> lacim.train(lacim.Recipe("blobs", "erm", options={"steps": 5})).spec.shape
    (3,)
    """

    name: ClassVar[str]
    title: ClassVar[str]
    credit: ClassVar[str] = "data from another package"
    terms: ClassVar[str] = ""  # to be shown before `fetch` downloads it
    options_type: ClassVar[type] = NoOptions
    presets: ClassVar[tuple[Preset, ...]] = ()
    variant_options: ClassVar[tuple[str, ...]] = ()  # models that agree on these can be given the same input
    reads_data: ClassVar[bool] = False  # whether its test inputs come from `data`
    own_data: ClassVar[bool] = False  # whether it is the user's own files, so that `data` decides its classes
    opening: ClassVar[tuple[str, str]] = ("erm", "lacim-d")  # to compare first; the second has anchor=learned
    lesson_options: ClassVar[Mapping[str, float]] = {}  # a shorter run of the compact network, for the app to open with
    abilities: ClassVar[frozenset[str]] = frozenset()  # of `ABILITIES`
    file_endings: ClassVar[tuple[str, ...]] = (".png",)  # that `as_file` can write
    kind: str = "images"  # or "vectors" or "volumes"
    crossed: bool = False  # whether each test input has a row for every context, one after the other
    swaps_exactly: bool = True  # whether a pixel swap gives what the dataset would have drawn in that context
    preparation: str = "inputs as the model was trained on them, channels first"  # in an exported network's notes
    input_word: str = "image"  # in the app's sentences
    subject_word: str = "subject"  # what S should hold: "shape"
    context_word: str = "context"  # what Z should hold: "colour"

    @classmethod
    def can(cls, ability: str) -> bool:
        assert ability in ABILITIES
        return ability in cls.abilities

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def build(self, seed: int, data: Path | None = None) -> Dataset:
        """The same arguments give the same dataset."""

    def prepare(self, item: Any, name: str, context: int | None = None) -> Prepared:
        """Bring a path or an object into the form of the training data, in the given context or else in its own.

        This one takes what `Dataset.from_arrays` does, and picture files.
        """
        return one_input(item, name, self.kind)

    @classmethod
    def options_for(cls, dataset: Dataset) -> dict[str, Any]:
        """The options that describe a dataset which a program made itself. Only `arrays` takes one."""
        raise InputError(f"the {cls.name} dataset builds its own")

    def as_file(self, values: Tensor, given: Prepared, name: str, is_map: bool) -> bytes | None:
        """A (C, *sides) input or a (*sides) map as a file called `name`. None asks for a plain picture."""
        return None

    def fetch(self, data: Path | None) -> None:
        """Download what `build` will need. Only training calls it, so that looking at a page downloads nothing."""
        return

    @classmethod
    def usual_data(cls) -> Path | None:
        """What `data` is if a recipe names none."""
        return None

    @classmethod
    def takes_data(cls) -> bool:
        """Whether a recipe may name `data` for it."""
        return cls.reads_data

    @classmethod
    def defaults_for(cls, data: Path | None, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Defaults of its own options that depend on the data, or on the options that were given."""
        return {}

    @property
    def input_values(self) -> int:
        """How many numbers one input holds, where a loss must be scaled by that."""
        return 1

    def method_defaults(self) -> Mapping[str, Any]:
        """Defaults that replace a method's own on this data, where it has the option."""
        return {}

    def paper_settings(self) -> Mapping[str, Any] | None:
        """What `preset=paper` means here, if not the paper's settings for images."""
        return None

    def augment(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Random changes to a batch that leave label and context alone. Every method gets the same.

        `x` may be on any device. The generator is on the CPU, so that every device sees the same changes.
        """
        return x


class OwnData(Source):
    """The user's own files. Its options `test_environment` and `test_fold` choose what is held out."""

    reads_data = own_data = True
    names_identify: ClassVar[bool] = False  # whether a file's name may say whose it is, and so must never be saved

    @abstractmethod
    def inventory(self, data: Path | None) -> Inventory:
        """Every readable file, even of a set that could not be trained on."""

    @abstractmethod
    def builder(self, data: Path | None) -> AbstractContextManager[Builder]:
        """Errors that are raised within it are put in words that a run may save."""

    def build(self, seed: int, data: Path | None = None) -> Dataset:
        with self.builder(data) as builder:
            return builder.dataset(seed)

    def as_test(self, data: Path | None) -> Dataset:
        with self.builder(data) as builder:
            return builder.as_test()

    @abstractmethod
    def environments(self, data: Path | None) -> tuple[str, ...]:
        """What `test_environment` may name."""

    @abstractmethod
    def inspect(self, data: Path) -> tuple[dict[str, Any], list[str]]:
        """What `lacim inspect` prints: as JSON, and its own paragraphs of text."""

    @abstractmethod
    def as_manifest(self, found: Mapping[str, Any]) -> list[list[Any]]:
        """That JSON as a table which can be edited and given back: a heading, then each file, with its path first."""

    @classmethod
    @abstractmethod
    def count_inputs(cls, data: Path) -> float:
        """How many of its inputs a path holds. `lacim inspect` takes the dataset with the most."""


class Swappable(Source):
    """A dataset whose context can be changed in the pixels."""

    @property
    @abstractmethod
    def swap_targets(self) -> tuple[str, ...]:
        """The contexts that an input can be put in."""

    @abstractmethod
    def recontext(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        """The pixel swap, do(Z = context): (N, *shape) and (N,) to (N, *shape). A mask, if known, marks the subject."""


class ContextSource(Swappable):
    """A dataset that puts its own subjects in contexts, by priors that can be edited.

    Its test subjects never depend on the seed, so any two models can be shown the same ones. Each has a row for
    every context, one after the other.
    """

    classes: tuple[str, ...]
    contexts: tuple[str, ...]
    priors: Priors
    crossed = True

    @property
    def swap_targets(self) -> tuple[str, ...]:
        return self.contexts

    @abstractmethod
    def read_context(self, x: Tensor) -> Tensor:
        """The context that each of (N, *shape) shows, by a fixed rule that involves no model."""
