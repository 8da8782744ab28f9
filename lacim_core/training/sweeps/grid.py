"""Read a sweep's TOML file into the recipes that it asks for."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from lacim_core.config.options import as_text
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.errors import InputError, unknown
from lacim_core.methods import METHODS
from lacim_core.models.plan import Plan, shared_out
from lacim_core.networks import backbones, is_backbone
from lacim_core.readers.text import read_toml
from lacim_core.shortcuts import origins

MAX_BYTES = 1_000_000
MAX_RUNS = 10_000
_GRID_KEYS = ("name", "datasets", "methods", "seeds", "data", "options", "vary")


@dataclass(frozen=True)
class Cell:
    """One row of the table: the same recipe under each seed."""

    grid: str
    varied: dict[str, str]
    recipes: tuple[Recipe, ...]


@dataclass(frozen=True)
class Sweep:
    title: str
    cells: tuple[Cell, ...]

    @property
    def recipes(self) -> list[Recipe]:
        """Each once, though several grids may share it."""
        return list(dict.fromkeys(recipe for cell in self.cells for recipe in cell.recipes))


def run_name(recipe: Recipe) -> str:
    """A folder's name for a complete recipe."""
    digest = hashlib.sha256(json.dumps(recipe.to_json(), sort_keys=True).encode()).hexdigest()
    return f"{recipe.dataset}-{recipe.method}-seed{recipe.seed}-{digest[:10]}"


def read_sweep(path: Path) -> Sweep:
    """Every recipe is checked here, so a slip in the last grid is found before the first run starts."""
    document = read_toml(path, MAX_BYTES, path)
    try:
        title, grids = str(document.pop("title", path.stem)), document.pop("grid", [{}])
        if not isinstance(grids, list) or not grids or not all(isinstance(grid, dict) for grid in grids):
            raise InputError("write each grid under [[grid]]")
        cells: dict[object, Cell] = {}  # A method that lacks a varied option still gets only one row.
        for grid in grids:
            merged = document | grid | {key: _table(document, key) | _table(grid, key) for key in ("options", "vary")}
            room = MAX_RUNS - sum(len(cell.recipes) for cell in cells.values())
            cells |= {(cell.grid, cell.recipes): cell for cell in _cells(merged, path.parent, room)}
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return Sweep(title, tuple(cells.values()))


def _cells(grid: dict[str, Any], folder: Path, room: int) -> Iterator[Cell]:
    for key in grid:
        if key not in _GRID_KEYS:
            raise unknown("key", key, ("title", "grid", *_GRID_KEYS))
    datasets, seeds = _axis("datasets", grid.get("datasets", "digits")), _axis("seeds", grid.get("seeds", 0))
    methods = list(METHODS) if grid.get("methods") == "all" else _axis("methods", grid.get("methods", []))
    axes = {name: _axis(name, values) for name, values in grid["vary"].items()}
    if math.prod(map(len, (datasets, methods, seeds, *axes.values()))) > room:
        raise InputError(f"it asks for more than the limit of {MAX_RUNS:,} runs")
    data = folder / Path(str(grid["data"])).expanduser() if "data" in grid else None
    for values in product(*axes.values()):
        given = grid["options"] | dict(zip(axes, values, strict=True))
        for (dataset, method), options in shared_out(product(map(str, datasets), map(str, methods)), given).items():
            own = (
                data
                if SOURCES[dataset].takes_data() or not any(SOURCES[name].takes_data() for name in datasets)
                else None
            )
            plans = [Plan.of(Recipe(dataset, method, seed, options, own)) for seed in seeds]
            if is_backbone(network := plans[0].method_options.network):
                backbones.check_name(network)
            varied = {name: as_text(options[name], ",:") for name in axes if name in options}
            # A row with our addition must never pass for the paper's method.
            if anchor := origins.added(plans[0].method_options):
                varied["anchor"] = anchor
            yield Cell(str(grid.get("name", "")), varied, tuple(plan.recipe for plan in plans))


def _axis(name: str, value: Any) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    if not values:
        raise InputError(f"{name} must list at least one value")
    return list({repr(item): item for item in values}.values())


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := document.get(key, {}), dict):
        raise InputError(f"{key} must be a table, such as {key} = {{ name = value }}")
    return table
