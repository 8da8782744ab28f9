"""Default anchored training against ERM's. Targets on 2 cores: under 60 s, and at most 2.5 times ERM's time."""

import platform
import time
from statistics import median

import torch

import lacim_core as lacim

ROUNDS = 2


def main() -> int:
    print(f"{platform.machine()}, torch {torch.__version__}, {torch.get_num_threads()} threads")
    lacim.train(lacim.Recipe(method="erm", options={"steps": 5}), device="cpu")  # imports and reads the digits
    steps: dict[str, list[float]] = {"erm": [], "lacim-anchored": []}
    whole: dict[str, list[float]] = {method: [] for method in steps}
    for _ in range(ROUNDS):  # in turns, so that a busy moment falls on both
        for method in steps:
            started = time.perf_counter()
            steps[method].append(lacim.train(lacim.Recipe(method=method), device="cpu").result["seconds"])
            whole[method].append(time.perf_counter() - started)
    for method in steps:
        print(f"{method}: training {median(steps[method]):.1f} s; with data and tests {median(whole[method]):.1f} s")
    seconds = median(steps["lacim-anchored"])
    ratio = seconds / median(steps["erm"])
    print(f"ratio {ratio:.2f}")
    return 0 if seconds < 60 and ratio <= 2.5 else 1


if __name__ == "__main__":
    raise SystemExit(main())
