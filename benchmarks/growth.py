"""How scoring, the search and export grow with ten times the classes, and ten times the rows. Linear is ten or less.

`python -m benchmarks.growth`
"""

import tracemalloc
from collections.abc import Callable

import numpy as np
import torch

import lacim_core as lacim
from benchmarks.reading import seconds
from lacim_core.analysis.metrics import summarise
from lacim_core.models import export
from lacim_core.system import spreadsheets

SIZES = ((20, 2000), (200, 2000), (20, 20_000))  # classes and rows
_CONTEXTS = 58


def work(classes: int, rows: int) -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    y, context = np.arange(rows + 2000) % classes, rng.integers(_CONTEXTS, size=rows + 2000)
    x = (rng.normal(size=(classes, 16))[y] + rng.normal(size=(len(y), 16))).astype(np.float32)
    place = np.where(np.arange(len(y)) < rows, 2, rng.integers(2, size=len(y)))
    data = lacim.Dataset.from_arrays(x, y, environment=place, context=context, test_environment=2)
    model = lacim.train(lacim.Recipe(method="lacim-d", options={"steps": 1}), dataset=data)
    test, names = data.test, [f"{row}.png" for row in range(rows)]
    logits = model.over(test, model.logits)
    return {
        "Scoring": lambda: summarise(logits, test, data.spec),
        "Search": lambda: model.quick_search(test.x, steps=2),
        "Export as CSV": lambda: spreadsheets.as_csv(export.as_table(model, test, names, names, data.spec.classes)),
        "Export as xlsx": lambda: spreadsheets.as_xlsx(export.as_table(model, test, names, names, data.spec.classes)),
    }


def main() -> None:
    torch.set_num_threads(1)
    tasks = [work(*size) for size in SIZES]
    for name in tasks[0]:
        small, classes, rows = (seconds(task[name], 3 if name == "Scoring" else 1) for task in tasks)
        print(
            f"{name}: {small:.3f} s for 20 classes and 2,000 rows; {classes / small:.1f} times that for 200 classes, "
            f"and {rows / small:.1f} times for 20,000 rows"
        )
    tracemalloc.start()
    size = len(tasks[1]["Export as xlsx"]())  # type: ignore[arg-type]
    print(f"An xlsx file of {size / 10**6:.1f} MB takes {tracemalloc.get_traced_memory()[1] / 10**6:.1f} MB to write")


if __name__ == "__main__":
    main()
