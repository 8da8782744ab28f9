"""The cost of a finding, beside a plain pass of the backbone: `python -m benchmarks.folder_speed TABLE [COUNT]`.

TABLE lists pictures with `path`, `label` and `split`. It starts from an empty cache. Times are the process's, on one
thread, so a busy machine moves them little.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch

from benchmarks.picture_sets import table
from lacim_core.analysis.survey import Survey
from lacim_core.config.recipe import Recipe
from lacim_core.models import embedding
from lacim_core.models.plan import Plan
from lacim_core.networks import backbones
from lacim_core.shortcuts.origins import ContextOptions

_ADDED = 50


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(rows: pd.DataFrame, path: Path) -> None:
    def find(listed: pd.DataFrame) -> None:
        listed.drop(columns="context").to_csv(path, index=False)
        plan = Plan.of(Recipe("images", data=path))
        surveys.append(Survey.of(plan, plan.dataset()))
        answer()

    def answer(confirm: str = "") -> None:
        surveys[-1].verdict(surveys[-1].outcome(ContextOptions(confirm=confirm), everything=True))

    surveys: list[Survey] = []
    rows[:-_ADDED].drop(columns="context").to_csv(path, index=False)
    reading = seconds(Plan.of(Recipe("images", data=path)).dataset)
    finding = seconds(lambda: find(rows[:-_ADDED]))
    backbone, pictures = surveys[0].backbone, surveys[0].rows
    assert backbone is not None
    plain = seconds(lambda: [embedding.features(backbone, x) for x in pictures.batches()])
    answered, added = seconds(lambda: answer("surroundings")), seconds(lambda: find(rows))
    print(
        f"A plain pass over {len(pictures):,} pictures takes {plain:.0f} s. The finding takes {finding / plain:.2f} "
        f"passes, and a changed answer {answered / plain:.3f}. Adding {_ADDED} pictures takes "
        f"{added / (reading + finding):.1%} of the first run. "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=2000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    backbones.load(backbones.DEFAULT)
    listed = table(arguments.table)
    train, test = (listed[listed["split"] == split] for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LACIM_HOME"] = folder
        measure(pd.concat([test[:20], train.sample(arguments.count + _ADDED, random_state=0)]), Path(folder, "set.csv"))
