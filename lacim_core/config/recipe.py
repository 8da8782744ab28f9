"""What to train. The form, the command line, a run folder and a model file all share this type."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from types import MappingProxyType
from typing import Any

from lacim_core.errors import InputError

FORMAT = 4
MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Recipe:
    """A dataset, a method, a seed and the options of both, as in `lacim train --set name=value`.

    Options that are left out take their defaults. The recipe of a trained model lists them all. `data` is the
    folder or file of a dataset that reads one. With no method it trains LaCIM-d, with the recorded context if the data
    has one, and otherwise with the learned confounder.

    >>> recipe = lacim.Recipe("digits", "lacim-d", seed=1, options={"anchor": "learned", "steps": np.int64(600)})
    >>> recipe.options["steps"]
    600
    """

    dataset: str = "digits"
    method: str = ""
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    data: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.dataset, str) or not isinstance(self.method, str):
            raise InputError("a recipe's dataset and method must be names")
        if isinstance(self.seed, bool) or not isinstance(self.seed, Integral) or not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"seed: {self.seed!r} is not a whole number from 0 to {MAX_SEED}")
        if not isinstance(self.data, str | os.PathLike | None):
            raise InputError(f"data: {self.data!r} is not a path")
        try:
            options = json.loads(json.dumps(dict(self.options), allow_nan=False, default=_plain))
        except (TypeError, ValueError) as error:
            raise InputError(f"a recipe's options must map names to numbers, text or lists of them: {error}") from error
        object.__setattr__(self, "seed", int(self.seed))
        object.__setattr__(self, "options", MappingProxyType(options))
        object.__setattr__(self, "data", None if self.data is None else os.fspath(self.data))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.dataset, self.method, self.seed, frozenset(map(_hashable, self.options.items())), self.data))

    def __reduce__(self) -> tuple[Any, ...]:
        """Let `copy` and process pools handle a recipe, which its read-only mapping would prevent."""
        return Recipe, (self.dataset, self.method, self.seed, dict(self.options), self.data)

    @property
    def method_name(self) -> str:
        """For lists: the method, with its anchor if it has one."""
        anchor = self.options.get("anchor", "none")
        return self.method if anchor == "none" else f"{self.method} ({anchor})"

    def to_json(self) -> dict[str, Any]:
        document = {"format": FORMAT, "dataset": self.dataset, "method": self.method, "seed": self.seed}
        return document | {"options": dict(self.options)} | ({} if self.data is None else {"data": self.data})


def _plain(value: Any) -> Any:
    """NumPy's and torch's numbers and arrays, and paths."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} is none of those")
    return value.tolist()


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset(map(_hashable, value.items()))
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value
