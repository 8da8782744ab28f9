"""Choose the encoder for real heads with no test scan: `python -m benchmarks.encoders IXI_FOLDER`.

Within each of the five folds, the plain classifier is cross-validated on that fold's training scans alone. An encoder
that wins in all five is the one that every fold would have chosen for itself.
"""

import sys
from dataclasses import replace

import torch
from sklearn.metrics import roc_auc_score

from benchmarks.tuning import SEED
from lacim_core.config.recipe import Recipe
from lacim_core.models.plan import Plan
from lacim_core.training.loop import Trainer

NETWORKS = ("compact", "voxelwise")
FOLDS, INNER_FOLDS = 5, 4


def within_training(plan: Plan) -> str:
    dataset = plan.dataset()
    rows = dataset.train[dataset.train.y.argsort(stable=True)].loaded()
    part, scores = torch.arange(len(rows)) % INNER_FOLDS, torch.zeros(len(rows))
    for held in (part == index for index in range(INNER_FOLDS)):
        trainer = Trainer(plan, replace(dataset, train=rows[~held]), torch.device("cpu"))
        while not trainer.done:
            trainer.advance()
        scores[held] = trainer.model().logits(rows.x[held]).diff()[:, 0]
    return f"accuracy {((scores > 0) == rows.y).float().mean():.1%}, AUROC {roc_auc_score(rows.y, scores):.3f}"


def main(data: str) -> None:
    for fold in (f"{fold}/{FOLDS}" for fold in range(1, FOLDS + 1)):
        for network in NETWORKS:
            recipe = Recipe("ixi", "erm", SEED, {"test_fold": fold, "network": network}, data)
            print(f"Fold {fold}, {network}: {within_training(Plan.of(recipe))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
