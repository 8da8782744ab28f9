"""How long a student waits, beside an earlier release: `python -m benchmarks.waiting CHECKOUT_OF_THAT_RELEASE`.

Targets: both test scores in half of its time, the first report in 2 s, the first page in 60% of its time, and
`lacim-d` at twice its rate.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.browser import opened, served, visit
from lacim_core.system.paths import product_root

READING_SECONDS = 10  # on Train, before the click
STEPS = 300


def stored(home: Path, name: str) -> list[dict[str, Any]]:
    found = []
    for path in home.glob(f"runs/*/{name}"):
        with suppress(OSError):
            found.append(json.loads(path.read_text()))
    return found


def lesson(variables: dict[str, str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, opened() as page:
        started, home = time.perf_counter(), Path(folder)
        with served(home, variables) as address:
            page.goto(address)
            page.wait_for_selector(".sketch i, .js-plotly-plot .scatterlayer .trace")  # the chart, in either release
            page.wait_for_selector("[role=slider], input[type=range]", state="attached")
            figures = {"first page, s": time.perf_counter() - started}
            visit(page, "Train")
            time.sleep(READING_SECONDS)
            page.get_by_role("button", name="Start training").click()
            started = time.perf_counter()
            while len(models := stored(home, "model.json")) < 2:
                progress = stored(home, "progress.json")
                if any(own["history"] for own in progress):
                    figures.setdefault("first report, s", time.perf_counter() - started)
                if len(models) + sum("test" in own for own in progress) >= 2:
                    figures.setdefault("both test scores, s", time.perf_counter() - started)
                time.sleep(0.1)
            figures.setdefault("both test scores, s", time.perf_counter() - started)
    (ours,) = (own for own in models if own["recipe"]["method"] != "erm")
    return figures | {"LaCIM's accuracy": ours["result"]["test"]["accuracy"]}


def rate(variables: dict[str, str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        words = ["-m", "lacim_core", "train", "--method", "lacim-d", "--set", f"steps={STEPS}", "--out", "run"]
        subprocess.run(
            [sys.executable, *words], cwd=folder, env=os.environ | variables, check=True, capture_output=True
        )
        model = json.loads(Path(folder, "run/model.json").read_text())
    return {"lacim-d, images/s": STEPS * model["recipe"]["options"]["batch_size"] / model["result"]["seconds"]}


def main(release: str) -> int:
    places = ({"PYTHONPATH": str(Path(root).absolute())} for root in (release, product_root()))
    before, now = (lesson(variables) | rate(variables) for variables in places)
    for name in now:
        print(f"{name}: {before[name]:.2f} before, {now[name]:.2f} now ({now[name] / before[name]:.2f} times)")
    ratio = {name: now[name] / before[name] for name in now}
    met = ratio["both test scores, s"] <= 0.5, ratio["first page, s"] <= 0.6, ratio["lacim-d, images/s"] >= 2
    return 0 if all(met) and now["first report, s"] <= 2 and now["LaCIM's accuracy"] >= 0.9 else 1


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
