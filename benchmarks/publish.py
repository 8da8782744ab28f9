"""Copy finished sweeps into the product: their tables, the pretrained models, and the tables in the docs.

Run `lacim sweep` on files of `benchmarks/sweeps/` first, then `python -m benchmarks.publish [SWEEP...]`.
"""

import json
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from lacim_core.analysis.report import model_card
from lacim_core.config.recipe import Recipe
from lacim_core.models.catalog import ANOTHER_SEED
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.system.paths import product_root
from lacim_core.training.run import CARD_FILE, PROGRESS_FILE
from lacim_core.training.sweeps import results, tables
from lacim_core.training.sweeps.grid import read_sweep
from lacim_core.training.sweeps.launch import run_folders

SWEEPS = (
    "learned",
    "shortcuts",
    "methods",
    "noisy",
    "paper",
    "simulation",
    "scenes",
    "pets",
    "real",
    "brains",
    "heads",
    "lessons",
)
LEARNED = ("lacim-d-learned", "lacim-ds-learned")
# The default recipe with seed 0, never the best of the seeds.
PRETRAINED = {
    "learned": ("digits", ("erm", "lacim-d", "lacim-ds", *LEARNED)),
    "methods": ("digits", ("lacim-anchored",)),
    "simulation": ("simulation", ("lacim-ds", "lacim-pooled")),
    "scenes": ("scenes", ("erm", "lacim-d", *LEARNED)),
    "pets": ("pets", ("erm", "lacim-anchored", *LEARNED)),
    "brains": ("brain-phantom", ("erm", "lacim-anchored", *LEARNED)),
    "heads": ("ixi", ("erm", "lacim-ds-learned")),
}
# The README's table: each row's title, sweep, grid and metric; and each column's title, method and anchor.
HEADLINES = (
    ("Coloured digits", "learned", "Strong shortcut, agreement 1.0/0.98", "test_accuracy"),
    ("Drawn animals, worst group", "scenes", "Strong shortcut, no context labels", "worst_group_accuracy"),
    ("Synthetic brains, balanced", "brains", "Synthetic phantom", "balanced_accuracy"),
    ("Pet photos on drawn backgrounds, worst group", "pets", "Agreement 1.0/0.94", "worst_group_accuracy"),
    ("Real pictures (PACS), worst group", "real", "PACS, with style as the shortcut", "worst_group_accuracy"),
)
COLUMNS = (
    ("Plain classifier", "erm", None),
    ("LaCIM-d, as published", "lacim-d", None),
    ("LaCIM-d_s, as published", "lacim-ds", None),
    ("LaCIM-d with our addition", "lacim-d", "learned"),
)
WITH_ANOTHER_SEED = ("brain-phantom-erm", "brain-phantom-lacim-anchored")  # for the trust checks
PETS_NOTE = (
    "It was trained and tested on a subset of 686 of the set's photos, most of them brown cats and white dogs, so "
    "these figures do not predict those on the whole set."
)
FOLDER = product_root() / "pretrained"
_TABLE = re.compile(r"<!-- table: (\w+); ([^;]+); (.+?) -->\n(?:\|.*\n)*")
_ACROSS = re.compile(r"<!-- across: (\w+); ([^;]+); (\w+) -->\n(?:\|.*\n)*")
_HEADLINES = re.compile(r"<!-- headlines -->\n(?:\|.*\n)*")


def ship(run: Path, target: Path) -> None:
    """Without the path that its data had on this machine, or the record of those files."""
    model = Model.open(run)
    result = model.result | ({"notes": [PETS_NOTE]} if model.recipe.dataset == "pets" else {})
    model = replace(model, plan=Plan.of(replace(model.recipe, data=None)), result=result, record=b"")
    model.save(target)
    (target / CARD_FILE).write_text(model_card(model), "utf-8")
    if result["selection"] == "oracle":  # A lesson plots its checkpoints.
        shutil.copyfile(run / PROGRESS_FILE, target / PROGRESS_FILE)


def usual_recipe(dataset: str, name: str) -> Recipe:
    """Of the pretrained model DATASET-NAME."""
    method = name.removesuffix("-learned")
    return Plan.of(Recipe(dataset, method, options={} if method == name else {"anchor": "learned"})).recipe


def copy_models(sweep: str) -> None:
    grid = read_sweep(Path(__file__).parent / "sweeps" / f"{sweep}.toml")
    runs = run_folders(results.saved_folder() / sweep, grid.recipes)
    if sweep == "lessons":
        for cell in grid.cells:
            (recipe,) = cell.recipes
            ship(runs[recipe], FOLDER / f"{recipe.dataset}-{recipe.method}-{cell.grid.replace(' ', '-')}")
        return
    anywhere = {replace(recipe, data=None): run for recipe, run in runs.items()}
    dataset, methods = PRETRAINED.get(sweep, ("", ()))
    for method in methods:
        recipe, target = usual_recipe(dataset, method), FOLDER / f"{dataset}-{method}"
        ship(anywhere[recipe], target)
        if target.name in WITH_ANOTHER_SEED:
            ship(anywhere[replace(recipe, seed=1)], target / ANOTHER_SEED)


def filled(document: str) -> str:
    """Rewrite the table under each `<!-- table: SWEEP; GRID | GRID; METRIC METRIC -->`, each
    `<!-- across: SWEEP; GRID | CEILING'S GRID; OPTION -->`, and `<!-- headlines -->`."""

    def table(match: re.Match[str]) -> str:
        grids, names = results.Results.open(results.shipped_folder() / match[1]).by_grid(), match[2].split(" | ")
        lines = cells([row for name in names for row in grids[name]], match[3].split())
        if len(names) > 1:
            settings = ["Setting", *("" if place else name for name in names for place in range(len(grids[name])))]
            lines = [[setting, *line] for setting, line in zip(settings, lines, strict=True)]
        return f"{match[0].splitlines()[0]}\n{tables.markdown_table(lines)}\n"

    def by_option(match: re.Match[str]) -> str:
        grids = results.Results.open(results.shipped_folder() / match[1]).by_grid()
        return f"{match[0].splitlines()[0]}\n{across(match[3], *(grids[name] for name in match[2].split(' | ')))}\n"

    document = _ACROSS.sub(by_option, _TABLE.sub(table, document))
    return _HEADLINES.sub(lambda _: f"<!-- headlines -->\n{headlines()}\n", document)


def method_of(row: results.Row) -> str:
    """The docs explain both marks once, in place of a column for each."""
    return row.method + " + ours" * (row.varied.get("anchor") == "learned") + "†" * (len(row.seeds) == 1)


def cells(rows: Sequence[results.Row], metrics: Sequence[str]) -> list[list[str]]:
    """A heading, and then each row's method, the options that vary, and its figures."""
    varied = dict.fromkeys(name for row in rows for name in row.varied if name not in ("anchor", "selection"))
    titles = {name: results.METRICS[name].title for name in metrics}
    if any(row.selection == "oracle" for row in rows):
        titles["test_accuracy"] = "Test, best checkpoint"
    lines = [["Method", *(name.replace("_", " ").capitalize() for name in varied), *titles.values()]]
    for row in rows:
        options = [row.varied.get(name, "") for name in varied]
        lines.append([method_of(row), *options, *(tables.mean_and_spread(row, name) for name in metrics)])
    return lines


def across(option: str, rows: Sequence[results.Row], ceiling: Sequence[results.Row] = ()) -> str:
    """Balanced accuracy, with a column for each value of an option. Folds get their mean too."""
    groups: dict[str, list[results.Row]] = defaultdict(list)
    for row in rows:
        groups[method_of(row)].append(row)
    groups |= {"The ceiling": list(ceiling)} if ceiling else {}
    metric, heading = "balanced_accuracy", ["Method", *dict.fromkeys(row.varied[option].capitalize() for row in rows)]
    if option == "test_fold":
        heading.append("Mean")
        for own in groups.values():
            by_seed = [fmean(values) for values in zip(*(row.values[metric] for row in own), strict=True)]
            own.append(replace(own[0], values={metric: by_seed}))
    body = [[name, *(tables.mean_and_spread(row, metric) for row in own)] for name, own in groups.items()]
    return tables.markdown_table([heading, *body])


def headlines() -> str:
    lines = [["Data", *(title for title, _, _ in COLUMNS)]]
    for title, sweep, grid, metric in HEADLINES:
        rows = results.Results.open(results.shipped_folder() / sweep).by_grid()[grid]
        cells = {
            (row.method, row.varied.get("anchor")): f"{row.mean(metric):.0%}{'†' if len(row.seeds) == 1 else ''}"
            for row in rows
        }
        lines.append([title, *(cells.get((method, anchor), "") for _, method, anchor in COLUMNS)])
    return tables.markdown_table(lines)


def opening_story() -> dict[str, Any]:
    """What Start shows while torch is still being imported."""
    sys.path.append(str(product_root() / "app"))
    from ui.panels.compare import story_values
    from ui.shell import data

    return dict(story_values.of(data.sides(["digits-erm", "digits-lacim-d-learned"])))


def main(*sweeps: str) -> None:
    for sweep in sweeps or SWEEPS:
        copy_models(sweep)
        if sweep != "lessons":
            (results.shipped_folder() / sweep).mkdir(parents=True, exist_ok=True)
            results.Results.open(results.saved_folder() / sweep).save(results.shipped_folder() / sweep)
    (FOLDER / "opening.json").write_text(json.dumps(opening_story()) + "\n", "utf-8")
    for page in (product_root() / "README.md", *(product_root() / "docs").glob("results*.md")):
        page.write_text(filled(page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
