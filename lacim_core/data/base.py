"""The types that every dataset shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from lacim_core.data.store import Store, batch_rows
from lacim_core.errors import InputError, unknown
from lacim_core.system.transfer import to_device

if TYPE_CHECKING:
    from lacim_core.data.priors import Priors
    from lacim_core.models.model import Model
    from lacim_core.models.results import Result

# What a dataset may be able to do, beyond what its class and kind say. Pages and measures ask this, never its name.
ABILITIES = {
    "handwriting": "a user can draw an input",
    "scenes": "each input is a subject that can be cut out and put in another scene",
    "anatomy": "inputs are registered scans, with maps on the anatomy and attributes for each person",
    "familiarity": "its models warn of inputs that are unlike the training data",
    "unlisted": "its data comes from a program, so the app cannot offer it",
}


@dataclass(frozen=True)
class Samples:
    """N inputs and what is known of each."""

    x: Tensor  # (N, *shape); images and volumes lie in 0-1. With a `store`, (N,) keys into it: see `loaded`
    y: Tensor  # (N,) class, or (N, T) continuous targets
    environment: Tensor  # (N,) index of the training environment; -1 in a test set
    subject: Tensor  # (N,) rows of one subject are the same digit or person, so they are not independent
    weight: Tensor  # (N,) how much the row counts, in a score or in drawing a batch
    context: Tensor | None = None  # (N,) the recorded context, such as a colour
    ds: Tensor | None = None  # (N, A) the attributes d_s
    truth: Tensor | None = None  # (N, 2, D) the true S and Z, which only a simulation knows
    mask: Tensor | None = None  # (N, *sides) true on the subject. It is for measuring, and no method trains on it
    store: Store | None = None

    def __post_init__(self) -> None:
        if len({len(column) for column in self._columns().values()}) != 1:
            raise ValueError("the columns of Samples differ in length")

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor | slice | list[int]) -> "Samples":
        return self._map(lambda column: column[rows])

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one input."""
        return self.store.shape if self.store else tuple(self.x.shape[1:])

    def loaded(self) -> "Samples":
        """The same rows with their inputs, and any masks, in memory."""
        if self.store is None:
            return self
        x, mask = self.store.load(self.x)
        return replace(self, x=x, mask=mask, store=None)

    def batches(self) -> Iterator[Tensor]:
        """The inputs in order, a few at a time."""
        size = batch_rows(self.shape)
        return (self[start : start + size].loaded().x for start in range(0, len(self), size))

    def mapped(self, *functions: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """Each function's output for all the inputs, in one pass.

        The results are allocated once: small pieces kept between large batches would pin gigabytes of freed heap.
        """
        results: list[Tensor] = []
        start = 0
        for x in self.batches():
            parts = [function(x) for function in functions]
            results = results or [part.new_empty(len(self), *part.shape[1:]) for part in parts]
            for result, part in zip(results, parts, strict=True):
                result[start : start + len(x)] = part
            start += len(x)
        return results

    def environment_means(self) -> tuple[tuple[float, ...], ...]:
        """The mean d_s of each environment."""
        assert self.ds is not None
        return tuple(tuple(self.ds[self.environment == index].mean(0).tolist()) for index in self.environment.unique())

    def spread(self, most: int) -> "Samples":
        """At most so many rows, evenly spaced."""
        return self[:: len(self) // most + 1]

    def to(self, device: torch.device) -> "Samples":
        return self._map(lambda column: to_device(column, device))

    def first_subjects(self, count: int) -> "Samples":
        """Every row of the first `count` subjects, in order of appearance."""
        kept = list(dict.fromkeys(self.subject.tolist()))[:count]
        return self[torch.isin(self.subject, torch.tensor(kept))]

    @classmethod
    def join(cls, parts: list["Samples"]) -> "Samples":
        columns: dict[str, Any] = {
            name: torch.cat([getattr(part, name) for part in parts]) for name in parts[0]._columns()
        }
        return cls(**columns, store=parts[0].store)

    def _columns(self) -> dict[str, Tensor]:
        return {item.name: column for item in fields(self) if isinstance(column := getattr(self, item.name), Tensor)}

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Samples":
        columns: dict[str, Any] = {name: change(column) for name, column in self._columns().items()}
        return replace(self, **columns)


@dataclass(frozen=True)
class DataSpec:
    """All that a model must know of its data. It is saved with the weights."""

    shape: tuple[int, ...]  # channels first
    classes: tuple[str, ...]
    contexts: tuple[str, ...]
    environments: tuple[str, ...]
    attributes: tuple[str, ...]  # the names of d_s
    environment_ds: tuple[tuple[float, ...], ...]  # (environments, attributes)
    targets: tuple[str, ...] = ()  # the names of a continuous Y, which has no classes
    layered: bool = False  # each image is a subject in front of a scene
    features: int = 0  # the width of a frozen backbone's output, if the networks see that in place of pixels
    arrays: str = ""  # the kind, if it came from `Dataset.from_arrays`. Such vectors are in the user's own units
    target_units: tuple[tuple[float, float], ...] = ()  # the mean and spread that each target was standardised by

    @property
    def network_shape(self) -> tuple[int, ...]:
        return (self.features,) if self.features else self.shape

    @property
    def is_volume(self) -> bool:
        return len(self.shape) == 4

    @property
    def outputs(self) -> int:
        return len(self.classes or self.targets)

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    def context_index(self, name: str) -> int:
        if name not in self.contexts:
            raise unknown("context", name, self.contexts)
        return self.contexts.index(name)

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "DataSpec":
        def frozen(value: Any) -> Any:
            return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

        return cls(**{item.name: frozen(document[item.name]) for item in fields(cls) if item.name in document})


@dataclass(frozen=True)
class Dataset:
    """Training environments, held-out rows from the same environments, and a shifted test set.

    Make one with `from_arrays`. Each of `train`, `validation` and `test` has the tensors `x`, `y` and `environment`.

    >>> x = np.random.default_rng(0).random((60, 8, 8, 3))
    >>> lacim.Dataset.from_arrays(x, ["cat", "dog"] * 30).train.x.shape[1:]
    torch.Size([3, 8, 8])
    """

    spec: DataSpec
    train: Samples
    validation: Samples
    test: Samples
    priors: "Priors | None" = field(default=None, kw_only=True)  # what the environments were drawn from, if they were
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # what a user should know of how it was put together

    def __post_init__(self) -> None:
        seen: set[int] = set()
        for name, split in (("train", self.train), ("validation", self.validation), ("test", self.test)):
            if not len(split) or split.shape not in (self.spec.shape, self.spec.network_shape):
                raise ValueError(f"the {name} split is empty or not shaped {self.spec.shape}")
            if self.spec.classes and not 0 <= split.y.min() <= split.y.max() < len(self.spec.classes):
                raise ValueError(f"the {name} split has a label that is not a class")
            subjects = set(split.subject.tolist())
            if subjects & seen:
                raise ValueError(f"the {name} split shares subjects with another split")
            seen |= subjects

    @classmethod
    def from_arrays(
        cls,
        x: Any,
        y: Any,
        environment: Any = None,
        test_environment: Any = None,
        *,
        context: Any = None,
        ds: Any = None,
        subject: Any = None,
        kind: str | None = None,
    ) -> "Dataset":
        """Split arrays, tensors, lists or pandas columns that each have a row for every input.

        `x` holds (N, D) vectors in any units, or images or volumes in 0-1 or as uint8: (N, H, W), (N, C, H, W),
        (N, H, W, C) or (N, C, D, H, W). `kind` is "vectors", "features", "images" or "volumes"; by default it follows
        from the shape, and rows of 128 values or more are features. `y` holds labels, or floats to be predicted.

        `environment` says where each row came from, and `test_environment` which of those to hold out; without it the
        test is a random fifth. `context` is a recorded context, and `ds` holds (N, A) attributes for LaCIM-d_s. Rows
        of one `subject` stay in one split.

        >>> x = np.random.default_rng(0).normal(size=(90, 4))
        >>> site = ["north", "south", "new"] * 30
        >>> data = lacim.Dataset.from_arrays(x, x[:, 0] > 0, environment=site, test_environment="new")
        >>> data.spec.environments, len(data.test)
        (('north', 'south'), 30)
        """
        from lacim_core.data.arrays import dataset_of

        return dataset_of(x, y, environment, test_environment, context, ds, subject, kind)


@dataclass(frozen=True)
class Preset:
    title: str
    summary: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Prepared:
    """A user's input as a model is given it."""

    x: Tensor  # (*shape)
    name: str
    warnings: tuple[str, ...] = ()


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
        from lacim_core.data.arrays import one_input

        return one_input(item, name, self.kind)

    @classmethod
    def options_for(cls, dataset: Dataset) -> dict[str, Any]:
        """The options that describe a dataset which a program made itself. Only `arrays` takes one."""
        raise InputError(f"the {cls.name} dataset builds its own")

    def listed(self, seed: int, data: Path | None) -> tuple[Samples, list[str], list[str], tuple[str, ...]]:
        """Inputs to export answers for, with each one's name and split, and the classes that their labels count in."""
        test = (dataset := self.build(seed, data)).test
        return test, [f"test {row}" for row in range(len(test))], ["test"] * len(test), dataset.spec.classes

    def measures(self, model: "Model", dataset: Dataset) -> "Result":
        """What it adds to a model's result."""
        return {}

    def as_file(self, values: Tensor, given: Prepared, name: str, is_map: bool) -> bytes | None:
        """A (C, *sides) input or a (*sides) map as a file called `name`. None asks for a plain picture."""
        return None

    def report(
        self, model: "Model", twin: "Model | None", given: Prepared, how: str, target: str, *atlas: Path | None
    ) -> str:
        """With the ability "anatomy": a page of HTML that explains one answer. `twin` differs only in its seed."""
        raise NotImplementedError

    def fetch(self, data: Path | None) -> None:
        """Download what `build` will need. Only training calls it, so that looking at a page downloads nothing."""
        return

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

    @abstractmethod
    def environments(self, data: Path | None) -> tuple[str, ...]:
        """What `test_environment` may name."""

    @abstractmethod
    def inspect(self, data: Path) -> tuple[dict[str, Any], list[str]]:
        """What `lacim inspect` prints: as JSON, and its own paragraphs of text."""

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
    priors: "Priors"
    crossed = True

    @property
    def swap_targets(self) -> tuple[str, ...]:
        return self.contexts

    @abstractmethod
    def read_context(self, x: Tensor) -> Tensor:
        """The context that each of (N, *shape) shows, by a fixed rule that involves no model."""
