"""How long a student waits, beside an earlier release: `python -m benchmarks.waiting CHECKOUT_OF_THAT_RELEASE`.

Targets: both test scores in half of its time, a first score in a quarter, and LaCIM at 94% or more.
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.browser import opened, served, visit
from lacim_core.system.paths import product_root

READING_SECONDS = 10  # on Train, before the click


def stored(home: Path, name: str) -> list[dict[str, Any]]:
    found = []
    for path in home.glob(f"runs/*/{name}"):
        with suppress(OSError):
            found.append(json.loads(path.read_text()))
    return found


def lesson(variables: dict[str, str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, opened() as page:
        figures: dict[str, float] = {}
        home = Path(folder)
        with served(home, variables) as address:
            page.goto(address)
            page.wait_for_selector(".sketch i")
            visit(page, "Train")
            time.sleep(READING_SECONDS)
            page.get_by_role("button", name="Start training").click()
            started = time.perf_counter()
            while len(models := stored(home, "model.json")) < 2:
                progress = stored(home, "progress.json")
                if models or any(own.get("provisional") or own.get("test") for own in progress):
                    figures.setdefault("first test score, s", time.perf_counter() - started)
                if len(models) + sum("test" in own for own in progress) >= 2:
                    figures.setdefault("both test scores, s", time.perf_counter() - started)
                time.sleep(0.1)
            figures.setdefault("both test scores, s", time.perf_counter() - started)
    (ours,) = (own for own in models if own["recipe"]["method"] != "erm")
    return figures | {"LaCIM's accuracy": ours["result"]["test"]["accuracy"]}


def main(release: str) -> int:
    places = ({"PYTHONPATH": str(Path(root).absolute())} for root in (release, product_root()))
    before, now = (lesson(variables) for variables in places)
    for name in now:
        print(f"{name}: {before[name]:.2f} before, {now[name]:.2f} now ({now[name] / before[name]:.2f} times)")
    whole = before["both test scores, s"]
    met = now["both test scores, s"] <= whole / 2, now["first test score, s"] <= whole / 4
    return 0 if all(met) and now["LaCIM's accuracy"] >= 0.94 else 1


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
