"""From a folder of photos to a trained comparison: `python -m benchmarks.photos DATA [COUNT...]`.

DATA holds Oxford-IIIT Pet. Each count gets a new folder of 400 × 300 JPEG files, no two alike, and an empty cache. The
clock runs over two whole `lacim train` commands, so it includes start-up, decoding, the backbone and evaluation.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import ImageOps

from lacim_core.domains.photos import oxford
from lacim_core.domains.photos.landscapes import draw_landscape


def make_folder(data: Path, folder: Path, count: int) -> None:
    pets, rng = oxford.listed(oxford.locate(data), "trainval"), np.random.default_rng(0)
    scenes = [[draw_landscape(scene, n, 256).resize((400, 300)) for n in range(40)] for scene in ("snow", "grass")]
    for number in range(count):
        pet, (place, rate) = (
            pets[rng.integers(len(pets))],
            (("a", 0.99), ("b", 0.9), ("a", 0.99), ("b", 0.9), ("test", 0.1))[number % 5],
        )
        photo = scenes[pet.species ^ (rng.random() > rate)][rng.integers(40)].copy()
        animal = ImageOps.contain(oxford.cutout(pet), (side := int(rng.integers(170, 280)), side), 2)
        photo.paste(animal, (int(rng.integers(400 - animal.width)), int(rng.integers(300 - animal.height))), animal)
        (target := folder / place / ("cat", "dog")[pet.species]).mkdir(parents=True, exist_ok=True)
        photo.save(target / f"{number}.jpg", quality=85)


def train(folder: Path, method: str) -> float:
    """Returns the peak memory in GB."""
    command = [
        sys.executable,
        "-m",
        "lacim_core",
        "train",
        "--dataset=images",
        "--set=network=resnet18",
        f"--method={method}",
        f"--data={folder}",
    ]
    variables = os.environ | {"LACIM_HOME": str(folder.parent / "home")}
    process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    assert process.stdout is not None
    print(
        f"  {method}: {next(' '.join(line.split()) for line in process.stdout.readlines() if line.startswith('Test'))}"
    )
    return os.wait4(process.pid, 0)[2].ru_maxrss / 1e6


def main(data: str, *counts: str) -> None:
    first = None
    for count in map(int, counts or ("2000", "20000")):
        with tempfile.TemporaryDirectory() as scratch:
            make_folder(Path(data), folder := Path(scratch, "photos"), count)
            started = time.perf_counter()
            memory = max(train(folder, method) for method in ("erm", "lacim-anchored"))
            seconds = time.perf_counter() - started
        first = first or seconds
        print(f"{count:,} photos: {seconds:.0f} s ({seconds / first:.1f} times the first), {memory:.1f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
