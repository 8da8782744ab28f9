"""Inputs with what is known of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from torch import Tensor

from lacim_core.data.store import Store, batch_rows
from lacim_core.system.transfer import to_device

NOT_RECORDED = "not recorded"  # the context of an empty cell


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
    def unlabelled(cls, x: Tensor) -> "Samples":
        blank = torch.zeros(len(x), dtype=torch.long)
        return cls(x, blank, blank, blank, blank)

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
    features: int = 0  # the width of a frozen backbone's output, if the networks see that in place of pixels
    parts: int = (
        0  # with features=parts: 3 for the whole, the subject and the surroundings, or 1 if it cannot part them
    )
    backbone: tuple[str, ...] = ()  # the revision and digest of its weights, for `backbones.load`
    arrays: str = ""  # the kind, if it came from `Dataset.from_arrays`. Such vectors are in the user's own units
    columns: tuple[str, ...] = ()  # the headings of x, if it was a table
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
    def of_heads(self) -> bool:
        """Whether its inputs are scans on one of the MNI grids."""
        return not self.arrays and self.shape in [(1, side, side, side) for side in (48, 64, 96)]

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "DataSpec":
        def frozen(value: Any) -> Any:
            return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

        return cls(**{item.name: frozen(document[item.name]) for item in fields(cls) if item.name in document})


@dataclass(frozen=True)
class Prepared:
    """A user's input as a model is given it."""

    x: Tensor  # (*shape)
    name: str
    warnings: tuple[str, ...] = ()
    doubtful: bool = field(default=False, kw_only=True)  # whether it is plainly not what the model was trained on
