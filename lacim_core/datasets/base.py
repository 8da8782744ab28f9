"""The types that every dataset shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from lacim_core.errors import unknown

if TYPE_CHECKING:
    from lacim_core.datasets.priors import Priors


@dataclass(frozen=True)
class Samples:
    """N inputs and what is known of each."""

    x: Tensor  # (N, *shape); images and volumes lie in 0-1
    y: Tensor  # (N,) class, or (N, T) continuous targets
    environment: Tensor  # (N,) index of the training environment; -1 in a test set
    subject: Tensor  # (N,) rows of one subject are the same digit or person, so they are not independent
    weight: Tensor  # (N,) how much the row counts, in a score or in drawing a batch
    context: Tensor | None = None  # (N,) the recorded context, such as a colour
    ds: Tensor | None = None  # (N, A) the attributes d_s
    truth: Tensor | None = None  # (N, 2, D) the true S and Z, which only a simulation knows

    def __post_init__(self) -> None:
        if len({len(column) for column in self._columns().values()}) != 1:
            raise ValueError("the columns of Samples differ in length")

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor | slice | list[int]) -> "Samples":
        return self._map(lambda column: column[rows])

    def to(self, device: torch.device) -> "Samples":
        return self._map(lambda column: column.to(device))

    def first_subjects(self, count: int) -> "Samples":
        """Every row of the first `count` subjects, in order of appearance."""
        kept = list(dict.fromkeys(self.subject.tolist()))[:count]
        return self[torch.isin(self.subject, torch.tensor(kept))]

    @classmethod
    def join(cls, parts: list["Samples"]) -> "Samples":
        return cls(**{name: torch.cat([getattr(part, name) for part in parts]) for name in parts[0]._columns()})

    def _columns(self) -> dict[str, Tensor]:
        return {item.name: column for item in fields(self) if (column := getattr(self, item.name)) is not None}

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Samples":
        return replace(self, **{name: change(column) for name, column in self._columns().items()})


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

        return cls(**{item.name: frozen(document[item.name]) for item in fields(cls)})


@dataclass(frozen=True)
class Dataset:
    """Training environments, held-out rows from the same environments, and a shifted test set."""

    spec: DataSpec
    train: Samples
    validation: Samples
    test: Samples

    def __post_init__(self) -> None:
        seen: set[int] = set()
        for name, split in (("train", self.train), ("validation", self.validation), ("test", self.test)):
            if not len(split) or split.x.shape[1:] != self.spec.shape:
                raise ValueError(f"the {name} split is empty or not shaped {self.spec.shape}")
            if self.spec.classes and not 0 <= split.y.min() <= split.y.max() < len(self.spec.classes):
                raise ValueError(f"the {name} split has a label that is not a class")
            subjects = set(split.subject.tolist())
            if subjects & seen:
                raise ValueError(f"the {name} split shares subjects with another split")
            seen |= subjects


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


class Source(ABC):
    """One named dataset with its options: how to build it, and how to bring a user's input into it."""

    name: ClassVar[str]
    title: ClassVar[str]
    credit: ClassVar[str]
    options_type: ClassVar[type]
    presets: ClassVar[tuple[Preset, ...]]
    variant_options: ClassVar[tuple[str, ...]] = ()  # models that agree on these can be given the same input

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def build(self, seed: int, data: Path | None = None) -> Dataset:
        """The same arguments give the same dataset."""

    @abstractmethod
    def prepare(self, item: Any, name: str, context: int | None = None) -> Prepared:
        """Bring a path or an object into the form of the training data, in the given context or else in its own."""

    def method_defaults(self) -> Mapping[str, Any]:
        """Defaults that replace a method's own on this data, where it has the option."""
        return {}

    def augment(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Random changes to a batch that leave label and context alone. Every method gets the same."""
        return x


class ContextSource(Source):
    """A dataset whose priors can be edited, and whose context can be changed in the pixels.

    Its test subjects never depend on the seed, so any two models can be shown the same ones.
    """

    subject_word: str  # what S should hold, in the app's sentences: "shape"
    context_word: str  # what Z should hold: "colour"
    classes: tuple[str, ...]
    contexts: tuple[str, ...]
    priors: "Priors"

    @abstractmethod
    def recontext(self, x: Tensor, context: Tensor) -> Tensor:
        """The pixel swap, do(Z = context): (N, *shape) and (N,) to (N, *shape)."""

    @abstractmethod
    def read_context(self, x: Tensor) -> Tensor:
        """The context that each of (N, *shape) shows, by a fixed rule that involves no model."""
