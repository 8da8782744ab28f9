"""Choose the heads' options for a frozen backbone: `python -m benchmarks.tuning_pets DATA [METHOD...]`.

The validation pets are too few to rank options, so this cross-validates over the training animals. Each method gets
six settings. No test animal is scored.
"""

import sys
from dataclasses import replace
from itertools import product

import torch

from lacim_core.analysis.evaluation import measure
from lacim_core.datasets.base import Dataset, Samples
from lacim_core.embedding import embedded
from lacim_core.networks import backbones
from lacim_core.plan import Plan
from lacim_core.recipe import Recipe
from lacim_core.runs.loop import Trainer

METHODS = ("erm", "erm-adjusted", "groupdro", "lacim-anchored")
SETTINGS = [{"learning_rate": rate, "weight_decay": decay} for rate, decay in product((0.0005, 0.005), (0.01, 1, 10))]
FOLDS, SEEDS = 4, (10, 11)


def training_rows(data: str, seed: int, **options: str) -> tuple[Dataset, Samples]:
    dataset = Plan.of(Recipe("pets", seed=seed, options=options, data=data)).dataset()
    backbone = backbones.load("resnet18")
    return replace(dataset, spec=replace(dataset.spec, features=backbone.width)), embedded(backbone, dataset.train)


def main(data: str, *methods: str) -> None:
    draws, even = [training_rows(data, seed) for seed in SEEDS], training_rows(data, 12, agreement="0.5,0.5")[1]
    for method, setting in product(methods or METHODS, SETTINGS):
        groups = []
        for (dataset, rows), fold in product(draws, range(FOLDS)):
            plan, held = Plan.of(Recipe("pets", method, fold, setting)), even[even.subject % FOLDS == fold]
            rest = Dataset(dataset.spec, rows[rows.subject % FOLDS != fold], held, dataset.test[:1])
            trainer = Trainer(plan, rest, torch.device("cpu"))
            while not trainer.done:
                trainer.advance()
            groups.append([group["accuracy"] for group in measure(trainer.model(), held)["groups"]])
        print(f"{method:15} {setting}  worst group {torch.tensor(groups).mean(0).min():.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
