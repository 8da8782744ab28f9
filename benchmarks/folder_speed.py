"""From a folder to rules and two models, beside the backbone's own pass: `python -m benchmarks.folder_speed TABLE`.

TABLE lists pictures with `path`, `label` and `split`. Each count of them starts from an empty cache. Times are the
process's, on one thread, so a busy machine moves them little.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.one_folder import table
from lacim_core.analysis.survey import Survey
from lacim_core.config.recipe import Recipe
from lacim_core.models.embedding import embedded
from lacim_core.models.plan import Plan
from lacim_core.networks import backbones
from lacim_core.training.running import train


def timed(path: Path) -> float:
    def lap() -> float:
        laps.append(time.process_time())
        return laps[-1] - laps[-2]

    laps, plan = [time.process_time()], Plan.of(Recipe("images", data=path))
    dataset, reading = plan.dataset(), lap()
    sample = Survey.of(plan, dataset, first=Survey.sample_size(plan, dataset) or None)
    sampled, early, proposing = lap(), sample.found.status, lap()
    assert sample.backbone is not None
    for rows in (dataset.train, dataset.validation, dataset.test):
        embedded(sample.backbone, rows, path)
    whole, status = sampled + lap(), Survey.of(plan, dataset).found.status
    for method in ("linear", ""):
        train(Recipe("images", method, data=path), device="cpu")
    rest, peak = lap(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{len(dataset.train) + len(dataset.validation) + len(dataset.test):,} pictures: reading {reading:.0f} s; "
        f"the pass {whole:.0f} s; first proposals ({early}) {(sampled + proposing) / whole:.0%} of it; "
        f"proposals ({status}) and both models a further {rest / whole:.0%}; "
        f"{laps[-1] - laps[0]:.0f} s in all; {peak:.1f} GB",
        flush=True,
    )
    return laps[-1] - laps[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("counts", type=int, nargs="*", default=[500, 5000])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    backbones.load(backbones.DEFAULT)
    totals = []
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LACIM_HOME"] = folder
            table(arguments.table).sample(count, random_state=0).to_csv(path := Path(folder, "set.csv"), index=False)
            totals.append(timed(path))
    print(f"The last took {totals[-1] / totals[0]:.1f} times as long as the first.")
