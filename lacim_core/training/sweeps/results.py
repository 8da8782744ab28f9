"""A sweep's results: the mean and spread over seeds, saved as JSON for the app and the tables to read."""

from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.models.plan import Plan
from lacim_core.models.results import METRICS as METRICS
from lacim_core.models.results import Metric as Metric
from lacim_core.system.paths import home, product_root
from lacim_core.system.storage import MODEL_FILE, check_format, read_json, write_json
from lacim_core.training.sweeps.grid import Cell, Sweep
from lacim_core.training.sweeps.launch import run_folders

FORMAT = 1
RESULTS_FILE = "results.json"


@dataclass(frozen=True)
class Row:
    grid: str
    dataset: str
    method: str
    varied: dict[str, str]
    selection: str
    seeds: list[int]  # those that finished
    planned: int
    values: dict[str, list[float]]  # by metric, one for each finished seed
    data: dict[str, str] | None = None  # see `data_options`; the first release did not keep it

    def mean(self, metric: str) -> float:
        return fmean(self.values[metric])

    def spread(self, metric: str) -> float | None:
        """The sample standard deviation over seeds. One seed has none."""
        return stdev(self.values[metric]) if len(self.values[metric]) > 1 else None


@dataclass(frozen=True)
class Results:
    title: str
    rows: list[Row]

    def by_grid(self) -> dict[str, list[Row]]:
        return {
            grid: [row for row in self.rows if row.grid == grid] for grid in dict.fromkeys(r.grid for r in self.rows)
        }

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | asdict(self)

    def save(self, folder: Path) -> None:
        write_json(folder / RESULTS_FILE, self.to_json())

    @classmethod
    def open(cls, folder: Path) -> "Results":
        document = read_json(path := folder / RESULTS_FILE)
        check_format(document, FORMAT, path)
        try:
            return cls(document["title"], [Row(**row) for row in document["rows"]])
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: a field is missing or wrong ({error!r})") from error


def shipped_folder() -> Path:
    return product_root() / "pretrained" / "sweeps"


def saved_folder() -> Path:
    return home() / "sweeps"


def folders() -> list[Path]:
    """The user's sweeps, then those that ship with the product."""
    return [
        path.parent for root in (saved_folder(), shipped_folder()) for path in sorted(root.glob(f"*/{RESULTS_FILE}"))
    ]


def collect(sweep: Sweep, out: Path) -> Results:
    runs = run_folders(out, sweep.recipes)
    return Results(sweep.title, [_row(cell, runs) for cell in sweep.cells])


def _row(cell: Cell, runs: dict[Recipe, Path]) -> Row:
    paths = {recipe.seed: runs[recipe] / MODEL_FILE for recipe in cell.recipes}
    results = {seed: read_json(path)["result"] for seed, path in paths.items() if path.exists()}
    values = {}
    for name, metric in METRICS.items():
        found = [value for result in results.values() if (value := _at(result, metric.path)) is not None]
        if found and all(metric.needs in result for result in results.values()):
            values[name] = [round(value, 5) for value in found]
    first = cell.recipes[0]
    selection = first.options["selection"]
    return Row(
        cell.grid,
        first.dataset,
        first.method,
        cell.varied,
        selection,
        list(results),
        len(paths),
        values,
        data_options(Plan.of(first)),
    )


def _at(value: Any, path: str) -> float | None:
    for step in path.split("."):
        if value is not None:
            value = value[int(step)] if step.isdecimal() else value.get(step)
    return value


def data_options(plan: Plan) -> dict[str, str]:
    """Those of the dataset's options that are not its defaults."""
    return {name: text for name, text in plan.changes().items() if name in vars(plan.source.options)}
