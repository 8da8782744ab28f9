"""Older against younger on IXI, when the scanner goes with age: `python -m benchmarks.scanners IXI_FOLDER [PART...]`.

The parts are `added`, the product's own effects; `files`, two more that are written into the scans and recorded
nowhere; and `none`, five folds with no effect. Each figure is a balanced accuracy on the test set.
"""

import csv
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import nibabel as nib
import numpy as np
import torch
from scipy import ndimage

from lacim_core.analysis.evaluation import measure
from lacim_core.config.recipe import Recipe
from lacim_core.domains.brains.synthetic.scanners import EFFECTS
from lacim_core.models.plan import Plan
from lacim_core.system.machine import reuse_freed_memory
from lacim_core.training.loop import Trainer

SEEDS = (0, 1, 2)
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "told nothing": ("lacim-d", {"anchor": "learned"}),
    "default": ("lacim-d", {"anchor": "auto"}),
    "erm": ("erm", {}),
    "erm, no simulation": ("erm", {"simulated_scanners": "off"}),
}
SITES = {"north": 1.0, "south": 0.85, "west": 0.1}  # how often a class has its usual scanner. The last is the test.


def moved(head: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The subject nods by about 3 degrees while a third of the outer lines of k-space are taken."""
    nodded = ndimage.rotate(head, rng.normal(3, 0.5), (1, 2), reshape=False, order=1)
    late = (np.abs(np.fft.fftfreq(head.shape[1])) > 0.08) & (rng.random(head.shape[1]) < 1 / 3)
    lines = np.where(late[:, None], np.fft.fft(nodded, axis=1), np.fft.fft(head, axis=1))
    return np.abs(np.fft.ifft(lines, axis=1))


def denoised(head: np.ndarray, _: np.random.Generator) -> np.ndarray:
    """A maker's filter that keeps edges and flattens the rest."""
    return (head + ndimage.median_filter(head, 3)) / 2


def accuracy(model: str, seed: int, data: object, options: Mapping[str, Any]) -> float:
    method, own = MODELS[model]
    plan = Plan.of(Recipe("mri", method, seed, {"label": "age", "steps": 200, **own, **options}, str(data)))
    dataset = plan.dataset()  # The last step is kept, so most of the time for validation can be saved.
    trainer = Trainer(plan, replace(dataset, validation=dataset.validation[:2]), torch.device("cpu"))
    while not trainer.done:
        trainer.advance()
    return 100 * float(measure(trainer.model(), dataset.test)["balanced_accuracy"])


def report(setting: str, model: str, scores: Iterable[float]) -> None:
    scores = list(scores)
    print(f"{setting}, {model}: {fmean(scores):.1f} ({', '.join(f'{own:.1f}' for own in scores)})", flush=True)


def write_cohort(ixi: Path, folder: Path, effect: Callable[..., np.ndarray], seed: int) -> Path:
    """Three sites of 60, each with its share of the second scanner. The table does not say which scans those are."""
    with (ixi / "participants.tsv").open() as table:
        ages = {row["participant_id"]: float(row["age"]) for row in csv.DictReader(table, delimiter="\t")}
    rng, median, lines = np.random.default_rng(seed), np.median(list(ages.values())), ["participant_id,age,site"]
    for older in (False, True):
        people = rng.permutation([name for name, age in ages.items() if (age >= median) == older])
        for (site, agreement), names in zip(SITES.items(), np.array_split(people, len(SITES)), strict=True):
            for place, name in enumerate(names):
                image = nib.Nifti1Image.from_filename(ixi / f"mni_3mm/{name}_T1w.nii.gz")
                head = image.get_fdata(dtype=np.float32)
                if older == (place < round(agreement * len(names))):
                    head = (effect(head, np.random.default_rng(list(name.encode()))) * (head > 0)).astype(np.float32)
                nib.save(nib.Nifti1Image(head, image.affine), folder / f"{name}_T1w.nii")
                lines.append(f"{name},{ages[name]},{site}")
    (folder / "participants.csv").write_text("\n".join(lines))
    return folder


def main(ixi: str, *parts: str) -> None:
    reuse_freed_memory()
    for model in MODELS if not parts or "added" in parts else ():
        for effect in EFFECTS:
            options = {"scanner_effect": "added", "effect": effect}
            report(effect, model, (accuracy(model, seed, ixi, options) for seed in SEEDS))
    for model in ("default", "erm", "erm, no simulation") if not parts or "none" in parts else ():
        report("no effect", model, (accuracy(model, 0, ixi, {"test_fold": f"{fold}/5"}) for fold in range(1, 6)))
    for written in (moved, denoised) if not parts or "files" in parts else ():
        scores: dict[str, list[float]] = {"default": [], "erm": []}
        with tempfile.TemporaryDirectory() as name:
            for seed in SEEDS:
                folder = write_cohort(Path(ixi), Path(name), written, seed)
                for model, own in scores.items():
                    own.append(accuracy(model, seed, folder, {}))
        for model, own in scores.items():
            report(written.__name__, model, own)


if __name__ == "__main__":
    main(*sys.argv[1:])
