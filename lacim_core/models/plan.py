"""A recipe checked against the datasets and methods that exist, with its defaults filled in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from lacim_core.config import options
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.data.dataset import Dataset
from lacim_core.data.source import Source
from lacim_core.errors import InputError, command_line, unknown
from lacim_core.methods import METHODS
from lacim_core.methods.base import Method
from lacim_core.methods.defaults import method_values
from lacim_core.methods.latent import AttributeMethod
from lacim_core.methods.options import Options
from lacim_core.methods.paper_preset import paper_preset
from lacim_core.networks import backbones, is_backbone
from lacim_core.shortcuts import origins
from lacim_core.system import limits
from lacim_core.system.devices import CPU

DEFAULT_METHOD, DEFAULT_OPTIONS = "lacim-d", {"anchor": origins.BEST}  # where no method is named
# Not an option of any method: it only changes the defaults of others, and a complete recipe has no need of it.
PRESET = options.Option("Preset", "paper: the paper's networks and optimiser.", str, choices=("default", "paper"))
# By the anchor: its title, and what it does.
_ADDITIONS = {
    "auto": ("confounder", "it ignores each training input's context, which is recorded in the data or else estimated"),
    "learned": ("learned confounder", "each training input's context is estimated, with no context labels"),
    "recorded": ("recorded context", "it is told each training input's context"),
}


@dataclass(frozen=True)
class Plan:
    recipe: Recipe  # lists every option, so that a later change of default cannot alter it
    source: Source
    method_type: type[Method]
    method_options: Options

    @classmethod
    def of(cls, recipe: Recipe) -> "Plan":
        if not recipe.method:
            recipe = replace(recipe, method=DEFAULT_METHOD, options={**DEFAULT_OPTIONS, **recipe.options})
        source_type, method_type = SOURCES.named(recipe.dataset), METHODS.named(recipe.method)
        known = declared_for(recipe.dataset, recipe.method)
        given = dict(recipe.options)
        preset = PRESET.parse("preset", given.pop("preset", "default"))
        for name in given:
            if name not in known:
                raise unknown(f"{recipe.method} option", name, known)
        if anchor := origins.implied(given):
            if given.get("anchor") == "none" or (anchor, given.get("anchor")) == ("recorded", "learned"):
                raise InputError("option anchor: none cures nothing, and tags and context_words need recorded")
            if anchor != origins.BEST or "anchor" not in given:
                given["anchor"] = anchor if anchor in known["anchor"].choices else "learned"
        for name, value in given.items():
            if known[name].is_path and known[name].parse(name, value):
                given[name] = str(Path(str(value)).expanduser().absolute())
        data = source_type.usual_data() if recipe.data is None else Path(recipe.data).expanduser().absolute()
        if data is not None and not source_type.takes_data():
            raise InputError(f"data: the {recipe.dataset} dataset makes its own and cannot read {data}")
        of_data = source_type.defaults_for(data, given)
        source = source_type(options.build(source_type.options_type, {**of_data, **given}))
        values = method_values(source, method_type, given, preset)
        method_options = options.build(method_type.options_type, values)
        complete = replace(
            recipe,
            options=options.as_json(source.options) | options.as_json(method_options),
            data=data,
        )
        return cls(complete, source, method_type, method_options)

    @property
    def data(self) -> Path | None:
        return None if self.recipe.data is None else Path(self.recipe.data)

    def fetch(self) -> None:
        if limits.current().downloads:
            self.source.fetch(self.data)

    def dataset(self) -> Dataset:
        return self.source.build(self.recipe.seed, self.data)

    def backbone(self, device: torch.device = CPU, pinned: tuple[str, ...] = ()) -> backbones.Backbone | None:
        name, in_parts = self.method_options.network, self.method_options.features == "parts"
        return backbones.load(name, device, in_parts, pinned) if is_backbone(name) else None

    def for_data(self, dataset: Dataset) -> "Plan":
        """With the anchor that training uses on this data. On parts, S has room for each class's score."""
        settled_on: dict[str, Any] = {"anchor": origins.settled(dataset, self.method_options)}
        if self.method_options.features == "parts":
            settled_on["s_dim"] = max(self.method_options.s_dim, len(dataset.spec.classes))
        changes = {name: value for name, value in settled_on.items() if value != self.recipe.options.get(name, value)}
        return Plan.of(replace(self.recipe, options={**self.recipe.options, **changes})) if changes else self

    @property
    def has_learned_prior(self) -> bool:
        return issubclass(self.method_type, AttributeMethod)

    @property
    def by_balance(self) -> bool:
        """Whether it is judged with each class counting equally. Plain accuracy can hide a rare class that is
        missed."""
        return self.source.own_data or self.source.can("anatomy")

    @property
    def declared(self) -> dict[str, options.Option]:
        """Its dataset's options, and then its method's."""
        return declared_for(self.recipe.dataset, self.recipe.method)

    @property
    def variant(self) -> Recipe:
        """The default recipe for inputs that look like these. Models with equal variants can be shown the same ones."""
        chosen = {name: self.recipe.options[name] for name in self.source.variant_options}
        return Recipe(self.recipe.dataset, options=chosen, data=self.recipe.data if self.source.own_data else None)

    def changes(self) -> dict[str, str]:
        """What to type after `--set` to get this recipe from today's defaults."""
        declared, values = self.declared, self.recipe.options
        given: dict[str, Any] = {}
        own = options.declared(type(self.source.options))
        plain = [name for name in own if name not in self.source.defaults_for(None, {})]
        # Each of these may move the defaults of those after it.
        for names in (plain, own):  # No source is made from these, since some of them make sense only together.
            of_data = {**self.source.defaults_for(self.data, given), **given}
            usual = options.as_json(options.build(type(self.source.options), of_data))
            given |= {name: values[name] for name in names if values.get(name) != usual.get(name)}
        for names in (["network", "anchor"], declared):
            usual = dict(Plan.of(replace(self.recipe, options=given)).recipe.options)
            given |= {name: values[name] for name in names if values.get(name) != usual.get(name)}
        return {
            name: options.as_text(option.parse(name, given[name]), option.separators)
            for name, option in declared.items()
            if name in given
        }

    @property
    def anchor(self) -> str:
        return getattr(self.method_options, "anchor", "none")

    @property
    def title(self) -> str:
        """It tells the paper's method from ours."""
        added = origins.added(self.method_options)
        return f"{self.method_type.title} + {_ADDITIONS[added][0]}" if added else self.method_type.title

    @property
    def summary(self) -> str:
        if added := origins.added(self.method_options):
            return (
                f"{self.method_type.summary} Here it has our addition, which is not the paper's: "
                f"{_ADDITIONS[added][1]}."
            )
        return self.method_type.summary

    def command(self) -> str:
        """The command line that trains this recipe."""
        recipe = self.recipe
        words = ["lacim", "train", "--dataset", recipe.dataset, "--method", recipe.method, "--seed", str(recipe.seed)]
        if recipe.data is not None:
            words += ["--data", str(recipe.data)]
        for name, text in self.changes().items():
            words += ["--set", f"{name}={text}"]
        return command_line(words)


def declared_for(dataset: str, method: str) -> dict[str, options.Option]:
    return options.declared(SOURCES.named(dataset).options_type) | options.declared(METHODS.named(method).options_type)


def shared_out(pairs: Iterable[tuple[str, str]], given: Mapping[str, Any]) -> dict[tuple[str, str], dict[str, Any]]:
    """Give each pair of dataset and method those options that it has, so that one set can serve a method and its
    baselines. A choice goes only to those that offer it. What none of them takes is refused."""
    takes = {pair: declared_for(*pair) | {"preset": PRESET} for pair in pairs}
    shares: dict[tuple[str, str], dict[str, Any]] = {pair: {} for pair in takes}
    for name, value in given.items():
        if not (having := [pair for pair, known in takes.items() if name in known]):
            raise unknown("option", name, dict.fromkeys(name for known in takes.values() for name in known))
        for pair in [pair for pair in having if value in takes[pair][name].choices] or having:
            shares[pair][name] = value
    return shares


def revised(recipe: Recipe, fields: Mapping[str, Any], chosen: Mapping[str, Any]) -> Recipe:
    """A stored recipe with some of its fields and options replaced.

    It lists every option, so its old defaults would hide those of a new dataset, method, network, anchor or preset.
    Then only what it had changed carries over, where that still applies.
    """
    new = replace(recipe, **fields)
    moved = any(chosen.get(name, old) != old for name in ("network", "anchor") for old in [recipe.options.get(name)])
    if (new.dataset, new.method) == (recipe.dataset, recipe.method) and not moved and "preset" not in chosen:
        return replace(new, options={**recipe.options, **chosen})
    if new.dataset != recipe.dataset and "data" not in fields:
        new = replace(new, data=None)
    fresh = Plan.of(replace(new, options=chosen))
    known = fresh.declared
    of_paper = paper_preset(fresh.source, new.method, True) if chosen.get("preset") == "paper" else {}
    kept = {
        name: value
        for name, value in Plan.of(recipe).changes().items()
        if name in known and name not in of_paper and (name != "anchor" or value in known[name].choices)
    }
    return replace(new, options={**kept, **chosen})
