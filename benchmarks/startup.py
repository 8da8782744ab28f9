"""From starting the server to a usable first page (target: 5 s), and `lacim --help` (0.5 s).

`streamlit run app/main.py` and `lacim app` take turns, and must be within 10% of each other.
The baselines are a bare Python, and importing torch, which any page with a model needs.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.browser import LACIM_APP, opened, served
from lacim_core.system.paths import product_root

WAYS = {"lacim app": LACIM_APP, "streamlit run": ("streamlit", "run", str(product_root() / "app/main.py"))}


def timed(*words: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    return time.perf_counter() - started


def first_page(command: tuple[str, ...]) -> float:
    with tempfile.TemporaryDirectory() as home, opened() as page:
        started = time.perf_counter()
        with served(Path(home), command=command) as address:
            page.goto(address)
            page.wait_for_selector(".sketch i")
            page.wait_for_selector("[role=slider], input[type=range]", state="attached")
            return time.perf_counter() - started


def main(turns: str = "11") -> int:
    commands = {
        "python": ("-c", "pass"),
        "import torch": ("-c", "import torch"),
        "--help": ("-m", "lacim_core", "--help"),
    }
    times = {name: median(timed(*words) for _ in range(3)) for name, words in commands.items()}
    rounds = [{name: first_page(command) for name, command in WAYS.items()} for _ in range(int(turns))]
    times |= (pages := {name: median(own[name] for own in rounds) for name in WAYS})
    print(", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items()))
    slower, faster = max(pages.values()), min(pages.values())
    return 0 if times["--help"] < 0.5 and slower < min(5, 1.1 * faster) else 1


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
