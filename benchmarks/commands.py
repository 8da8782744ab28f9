"""The wait for three commands once features are cached: `python -m benchmarks.commands TABLE OTHER_CHECKOUT [ROUNDS]`.

Both checkouts take turns, each in a home of its own. Times are core-seconds on one thread, and the least of the rounds.
The target is half of the sum that the third release takes.
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from lacim_core.system.paths import product_root


def seconds(checkout: Path, home: Path, *words: object) -> float:
    environment = os.environ | {"PYTHONPATH": str(checkout), "LACIM_HOME": str(home), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "lacim_core", *map(str, words)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=home, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def one_round(checkout: Path, home: Path, table: Path, out: str) -> dict[str, float]:
    with table.open(encoding="utf-8") as file:
        picture = table.parent / next(csv.DictReader(file))["path"]
    return {
        "shortcuts": seconds(checkout, home, "shortcuts", "--data", table),
        "train": seconds(checkout, home, "train", "--dataset", "images", "--data", table, "--out", out),
        "predict": seconds(checkout, home, "predict", out, picture),
    }


def main(table: Path, other: Path, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        homes = {product_root(): Path(ours), other: Path(theirs)}
        for checkout, home in homes.items():
            seconds(checkout, home, "train", "--dataset", "images", "--data", table, "--set", "steps=1")
        times: dict[Path, list[dict[str, float]]] = {checkout: [] for checkout in homes}
        for number in range(rounds):
            for checkout, home in homes.items():
                times[checkout].append(one_round(checkout, home, table, f"model-{number}"))
    sums = []
    for checkout, own in times.items():
        least = {name: min(one[name] for one in own) for name in own[0]}
        sums.append(sum(least.values()))
        print(checkout, *(f"{name} {value:.1f} s," for name, value in least.items()), f"in all {sums[-1]:.1f} s")
    print(f"This checkout takes {sums[0] / sums[1]:.0%} of the other's time.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("rounds", type=int, nargs="?", default=2)
    arguments = parser.parse_args()
    main(arguments.table.resolve(), arguments.other.resolve(), arguments.rounds)
