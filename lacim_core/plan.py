"""A recipe checked against the datasets and methods that exist, with its defaults filled in."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from lacim_core import classroom, options
from lacim_core.datasets import SOURCES
from lacim_core.datasets.base import Dataset, Source
from lacim_core.errors import InputError, unknown
from lacim_core.methods import METHODS
from lacim_core.methods.base import AttributeMethod, LatentMethod, Method, Options
from lacim_core.methods.paper_preset import paper_preset
from lacim_core.methods.tuned import ON_FEATURES, TUNED, TUNED_ON_FEATURES
from lacim_core.networks import is_backbone
from lacim_core.recipe import Recipe

# Not an option of any method: it only changes the defaults of others, and a complete recipe has no need of it.
PRESET = options.Option("Preset", "paper: the paper's networks and optimiser.", str, choices=("default", "paper"))


@dataclass(frozen=True)
class Plan:
    recipe: Recipe  # lists every option, so that a later change of default cannot alter it
    source: Source
    method_type: type[Method]
    method_options: Options

    @classmethod
    def of(cls, recipe: Recipe) -> "Plan":
        if recipe.dataset not in SOURCES:
            raise unknown("dataset", recipe.dataset, SOURCES)
        if recipe.method not in METHODS:
            raise unknown("method", recipe.method, METHODS)
        source_type, method_type = SOURCES[recipe.dataset], METHODS[recipe.method]
        known = options.declared(source_type.options_type) | options.declared(method_type.options_type)
        given = dict(recipe.options)
        preset = PRESET.parse("preset", given.pop("preset", "default"))
        for name in given:
            if name not in known:
                raise unknown(f"{recipe.method} option", name, known)
        for name, value in given.items():
            if known[name].is_path and known[name].parse(name, value):
                given[name] = str(Path(str(value)).expanduser().absolute())
        source = source_type(options.build(source_type.options_type, given))
        defaults = {**TUNED.get(recipe.method, {}), **source.method_defaults()}
        network = options.declared(Options)["network"].parse("network", (defaults | given).get("network", "compact"))
        if preset != "paper" and is_backbone(network):
            defaults |= ON_FEATURES | TUNED_ON_FEATURES.get(recipe.method, {})
        if preset == "paper":
            defaults |= paper_preset(recipe.dataset, recipe.method, issubclass(method_type, LatentMethod))
        method_options = options.build(method_type.options_type, defaults | given)
        if is_backbone(method_options.network) and source.kind != "images":
            raise InputError(f"option network: {network!r} is not compact or paper, and backbones take only images")
        complete = replace(
            recipe,
            options=options.as_json(source.options) | options.as_json(method_options),
            data=None if recipe.data is None else Path(recipe.data).expanduser().absolute(),
        )
        return cls(complete, source, method_type, method_options)

    @property
    def data(self) -> Path | None:
        return None if self.recipe.data is None else Path(self.recipe.data)

    def fetch(self) -> None:
        if not classroom.is_on():  # There, nobody's click starts a download.
            self.source.fetch(self.data)

    def dataset(self) -> Dataset:
        return self.source.build(self.recipe.seed, self.data)

    @property
    def has_learned_prior(self) -> bool:
        return issubclass(self.method_type, AttributeMethod)

    @property
    def variant(self) -> Recipe:
        """The default recipe for inputs that look like these. Models with equal variants can be shown the same ones."""
        chosen = {name: self.recipe.options[name] for name in self.source.variant_options}
        return Recipe(self.recipe.dataset, options=chosen, data=self.recipe.data if self.source.own_data else None)

    def changes(self) -> dict[str, str]:
        """The options that differ from today's defaults, as they are typed after `--set`."""
        on_this_data = Plan.of(replace(self.recipe, options=options.as_json(self.source.options))).recipe.options
        usual = {**on_this_data, **options.as_json(self.source.options_type())}
        return {
            name: options.as_text(getattr(chosen, name), option.separators)
            for chosen in (self.source.options, self.method_options)
            for name, option in options.declared(type(chosen)).items()
            if self.recipe.options[name] != usual[name]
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
