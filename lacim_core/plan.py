"""A recipe checked against the datasets and methods that exist, with its defaults filled in."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lacim_core import options
from lacim_core.datasets import SOURCES
from lacim_core.datasets.base import Dataset, Source
from lacim_core.errors import unknown
from lacim_core.methods import METHODS
from lacim_core.methods.base import Method, Options
from lacim_core.recipe import Recipe


@dataclass(frozen=True)
class Plan:
    recipe: Recipe  # lists every option, so that a later change of default cannot alter it
    source: Source
    data_options: Any
    method_type: type[Method]
    method_options: Options

    @classmethod
    def of(cls, recipe: Recipe) -> "Plan":
        if recipe.dataset not in SOURCES:
            raise unknown("dataset", recipe.dataset, SOURCES)
        if recipe.method not in METHODS:
            raise unknown("method", recipe.method, METHODS)
        source, method_type = SOURCES[recipe.dataset], METHODS[recipe.method]
        known = options.declared(source.options_type) | options.declared(method_type.options_type)
        for name in recipe.options.keys() - known:
            raise unknown(f"{recipe.method} option", name, known)
        data_options: Any = options.build(source.options_type, recipe.options)
        method_options = options.build(method_type.options_type, recipe.options)
        complete = replace(
            recipe,
            options=options.as_json(data_options) | options.as_json(method_options),
            data=None if recipe.data is None else Path(recipe.data).expanduser().absolute(),
        )
        return cls(complete, source, data_options, method_type, method_options)

    def dataset(self) -> Dataset:
        data = None if self.recipe.data is None else Path(self.recipe.data)
        return self.source.build(self.data_options, self.recipe.seed, data)

    def changes(self) -> dict[str, str]:
        """The options that differ from today's defaults, as they are typed after `--set`."""
        return {
            name: options.as_text(getattr(chosen, name), option.separators)
            for chosen in (self.data_options, self.method_options)
            for name, option in options.declared(type(chosen)).items()
            if getattr(chosen, name) != getattr(type(chosen)(), name)
        }

    def command(self) -> str:
        """The command line that trains this recipe."""
        recipe = self.recipe
        words = ["lacim", "train", "--dataset", recipe.dataset, "--method", recipe.method, "--seed", str(recipe.seed)]
        if recipe.data is not None:
            words += ["--data", str(recipe.data)]
        for name, text in self.changes().items():
            words += ["--set", f"{name}={text}"]
        return shlex.join(words)
