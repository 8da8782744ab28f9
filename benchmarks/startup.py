"""From starting the server to a usable first page (target: 5 s), and `lacim --help` (0.5 s).

The baselines are a bare Python, and importing torch, which any page with a model needs.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.browser import opened, served


def timed(*words: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    return time.perf_counter() - started


def first_page() -> float:
    with tempfile.TemporaryDirectory() as home, opened() as page:
        started = time.perf_counter()
        with served(Path(home)) as address:
            page.goto(address)
            page.wait_for_selector(".sketch i")
            page.wait_for_selector("[role=slider], input[type=range]", state="attached")
            return time.perf_counter() - started


def main() -> int:
    commands = {
        "python": ("-c", "pass"),
        "import torch": ("-c", "import torch"),
        "--help": ("-m", "lacim_core", "--help"),
    }
    times = {name: median(timed(*words) for _ in range(3)) for name, words in commands.items()}
    times["first page"] = median(pages := [first_page() for _ in range(11)])
    print(", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items()))
    print(f"The first page took from {min(pages):.1f} to {max(pages):.1f} s")
    return 0 if times["--help"] < 0.5 and times["first page"] < 5 else 1


if __name__ == "__main__":
    raise SystemExit(main())
