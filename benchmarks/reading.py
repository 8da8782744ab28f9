"""How reading grows with the count of files: `python -m benchmarks.reading`"""

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.photos.copies import near_pairs
from lacim_core.errors import InputError


def cohort(folder: Path, count: int, by: str) -> Callable[[], object]:
    """Scans are listed and matched, and not opened, so empty files will do."""
    lines = ["participant_id,sex" if by == "sessions.tsv" else "participant_id,path,diagnosis"]
    for number in range(count):
        subject = f"sub-{number:05}"
        names = {"path": f"scans/{number}/t1.nii", "one name": f"{subject}/t1.nii"}
        name = names.get(by, f"{subject}/ses-1/anat/{subject}_ses-1_T1w.nii")
        (folder / name).parent.mkdir(parents=True)
        (folder / name).touch()
        if by == "sessions.tsv":
            lines.append(f"{subject},F")
            (folder / subject / f"{subject}_sessions.tsv").write_text("session_id\tdiagnosis\nses-1\tCN\n")
        else:
            lines.append(f"{subject},{name if by == 'path' else 't1.nii'},CN")
    (folder / "participants.csv").write_text("\n".join(lines))

    def read() -> None:
        assert Cohort.open(folder).values("diagnosis", at_visit=True) == ["NC"] * count

    return read


def seconds(action: Callable[[], object], times: int = 3) -> float:
    taken = []
    for _ in range(times):
        started = time.process_time()
        with suppress(InputError):
            action()
        taken.append(time.process_time() - started)
    return min(taken)


def main() -> None:
    for by in ("path", "one name", "sessions.tsv"):
        with tempfile.TemporaryDirectory() as folder:
            few, many = (seconds(cohort(Path(folder, str(count)), count, by), 1) for count in (2000, 20_000))
        print(f"Scans by {by}: 2,000 in {few:.2f} s, 20,000 in {many:.2f} s, {many / few:.1f} times")
    sketches = np.random.default_rng(0).normal(128, 3, (50_000, 3, 16, 16)).astype(np.uint8)  # all much alike
    few, many = (seconds(partial(near_pairs, sketches, list(range(count))), 1) for count in (5000, 50_000))
    print(f"Near copies: 5,000 in {few:.2f} s, 50,000 in {many:.2f} s, {many / few:.1f} times")


if __name__ == "__main__":
    main()
