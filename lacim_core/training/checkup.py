"""Check a device against the CPU: the same few steps, and then the same weights on both."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from lacim_core.analysis.saliency import gradient_maps
from lacim_core.config.recipe import Recipe
from lacim_core.data import SOURCES
from lacim_core.data.dataset import Dataset
from lacim_core.models.plan import Plan
from lacim_core.system.devices import CPU
from lacim_core.training.loop import Trainer

SHAPES = {"pictures": (3, 28, 28), "volumes": (1, 16, 16, 16)}
TOLERANCE = 0.05  # Cards round convolutions to 10 bits. A wrong kernel is off by far more.
_STEPS = 6


@dataclass(frozen=True)
class Checkup:
    seconds: float
    differences: dict[str, float]  # from the CPU, each as a share of the CPU's values

    @property
    def agrees(self) -> bool:
        return all(difference <= TOLERANCE for difference in self.differences.values())


def trainer_on(device: torch.device, shape: tuple[int, ...], **options: object) -> Trainer:
    """Of LaCIM-d on noise, which needs no file."""
    rows = np.arange(96)
    x = np.random.default_rng(0).random((len(rows), *shape), np.float32)
    dataset = Dataset.from_arrays(x, rows % 2, environment=rows % 3, test_environment=2)
    described = {"steps": _STEPS, "batch_size": 16, **options, **SOURCES["arrays"].options_for(dataset)}
    return Trainer(Plan.of(Recipe("arrays", "lacim-d", options=described)), dataset, device)


def check(device: torch.device, shape: tuple[int, ...], **options: object) -> Checkup:
    usual, other = (trainer_on(where, shape, learning_rate=1e-4, **options) for where in (CPU, device))
    for trainer in (usual, other):
        started = time.perf_counter()
        while not trainer.done:
            trainer.advance()
    seconds, model, x = time.perf_counter() - started, usual.model(), usual.dataset.test.x[:8]
    moved = model.to(device)
    pairs = {
        "losses": [torch.tensor(list(trainer.history[-1]["losses"].values())) for trainer in (usual, other)],
        "answers": [own.logits(x) for own in (model, moved)],
        "redrawing": [own.decode(*own.encode(x)) for own in (model, moved)],
        "gradients": [gradient_maps(own, x) for own in (model, moved)],
    }
    return Checkup(seconds, {name: float((a - b).norm() / a.norm()) for name, (a, b) in pairs.items()})
