"""The dataset of `train(recipe, dataset=...)`. A model keeps the arrays' form and digest, and none of their values."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data import arrays
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Prepared
from lacim_core.data.source import Source
from lacim_core.errors import MissingData


@dataclass(frozen=True)
class ArrayOptions:
    kind: str = option("vectors", "Kind", "What a row is.", choices=arrays.KINDS)
    shape: tuple[int, ...] = option((1,), "Shape", "Of one row, channels first.", kind=int, low=1, separators=",")
    digest: str = option("", "Digest", "It tells these arrays from others.", kind=str, pattern="[0-9a-f]{0,64}")


class Arrays(Source):
    name = "arrays"
    title = "Your arrays"
    credit = "the user's own arrays"
    options_type = ArrayOptions
    abilities = frozenset({"unlisted"})

    def __init__(self, options: ArrayOptions) -> None:
        super().__init__(options)
        self.kind = "vectors" if options.kind == "features" else options.kind

    @classmethod
    def options_for(cls, dataset: Dataset) -> dict[str, Any]:
        digest, shape = hashlib.sha256(repr(dataset.spec).encode()), dataset.spec.shape
        for split in (dataset.train, dataset.validation, dataset.test):
            for column in vars(split).values():
                if isinstance(column, Tensor):
                    digest.update(column.contiguous().numpy().data)
        kind = dataset.spec.arrays or {1: "vectors", 3: "images", 4: "volumes"}[len(shape)]
        return {"kind": kind, "shape": shape, "digest": digest.hexdigest()[:24]}

    @property
    def input_values(self) -> int:
        return math.prod(self.options.shape)

    def method_defaults(self) -> Mapping[str, Any]:
        """The reconstruction is a sum over an input's values, and must not drown the label in a large one."""
        if self.options.kind == "features":
            return {"network": "heads"}
        weight = float(f"{min(1, 2500 / self.input_values):.2g}")
        return {"reconstruction_weight": weight} | ({"steps": 600, "batch_size": 16} if self.kind == "volumes" else {})

    def build(self, seed: int, data: Path | None = None) -> Dataset:
        raise MissingData("arrays are not saved with a model: give them in Python, as train(recipe, dataset=...)")

    def prepare(self, item: Any, name: str, context: int | None = None) -> Prepared:
        return arrays.one_input(item, name, self.kind, self.options.shape)


RANK, SOURCES = 5, (Arrays,)
