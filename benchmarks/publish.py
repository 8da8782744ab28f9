"""Copy finished sweeps into the product: their tables, the pretrained models, and the tables in docs/results.md.

Run `lacim sweep` on each file of `benchmarks/sweeps/` first.
"""

import re
import shutil

from lacim_core.analysis.report import model_card
from lacim_core.model import Model
from lacim_core.paths import product_root
from lacim_core.plan import Plan
from lacim_core.recipe import Recipe
from lacim_core.runs.run import CARD_FILE
from lacim_core.storage import MODEL_FILE, WEIGHTS_FILE
from lacim_core.sweeps import results, tables
from lacim_core.sweeps.launch import run_folders

SWEEPS = ("methods", "noisy", "simulation")
# The default recipe with seed 0, never the best of the seeds.
PRETRAINED = {
    "methods": ("digits", ("erm", "erm-adjusted", "lacim-d", "lacim-ds", "lacim-anchored")),
    "simulation": ("simulation", ("lacim-ds", "lacim-pooled")),
}
_TABLE = re.compile(r"<!-- table: (\w+); ([^;]+); (.+?) -->\n(?:\|.*\n)*")


def copy_models(sweep: str) -> None:
    dataset, methods = PRETRAINED[sweep]
    for method in methods:
        (run,) = run_folders(results.saved_folder() / sweep, [Plan.of(Recipe(dataset, method)).recipe]).values()
        target = product_root() / "pretrained" / f"{dataset}-{method}"
        target.mkdir(exist_ok=True)
        for name in (WEIGHTS_FILE, MODEL_FILE):
            shutil.copyfile(run / name, target / name)
        (target / CARD_FILE).write_text(model_card(Model.open(target)), "utf-8")


def filled(document: str) -> str:
    """Rewrite the table under each `<!-- table: SWEEP; GRID | GRID; METRIC METRIC -->`."""

    def table(match: re.Match[str]) -> str:
        grids, names = results.Results.open(results.shipped_folder() / match[1]).by_grid(), match[2].split(" | ")
        lines = tables.cells([row for name in names for row in grids[name]], match[3].split())
        if len(names) > 1:
            settings = ["Setting", *(name for name in names for _ in grids[name])]
            lines = [[setting, *line] for setting, line in zip(settings, lines, strict=True)]
        return f"{match[0].splitlines()[0]}\n{tables.markdown_table(lines)}\n"

    return _TABLE.sub(table, document)


def main() -> None:
    for sweep in SWEEPS:
        (results.shipped_folder() / sweep).mkdir(parents=True, exist_ok=True)
        results.Results.open(results.saved_folder() / sweep).save(results.shipped_folder() / sweep)
        if sweep in PRETRAINED:
            copy_models(sweep)
    page = product_root() / "docs/results.md"
    page.write_text(filled(page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
