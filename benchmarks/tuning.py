"""Choose each method's defaults: four candidates, one seed, by worst-group accuracy on validation digits.

No test image is ever scored here. The winners are copied into `lacim_core/methods/tuned.py`, and those for noisy labels
into `benchmarks/sweeps/noisy.toml`. A method with the same loss as another takes that one's winner.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import Any

import torch

from lacim_core.plan import Plan
from lacim_core.recipe import Recipe
from lacim_core.runs.loop import Trainer

SEED = 100  # none of the seeds that results are reported on
NOISE = 0.03  # the standard error of an accuracy near 70% on a group of 200 digits
Candidate = dict[str, Any]


def cross(first: list[Candidate], second: list[Candidate]) -> list[Candidate]:
    return [a | b for a, b in product(first, second)]


def each(name: str, *values: float) -> list[Candidate]:
    return [{name: value} for value in values]


RATES = each("learning_rate", 0.002, 0.005)
PLAIN = cross(RATES, each("weight_decay", 0.01, 0.3))
WEIGHTS: list[Candidate] = [{"label_weight": 300, "kl_weight": 1}, {"label_weight": 10000, "kl_weight": 100}]
BATCHES: list[Candidate] = [{"batch_size": 64, "steps": 1200}, {"batch_size": 256, "steps": 300}]

SETTINGS: dict[str, tuple[Candidate, dict[str, list[Candidate]]]] = {
    "moderate": (
        {"agreement": "0.99,0.95"},
        {
            **dict.fromkeys(("erm", "erm-adjusted"), PLAIN),
            **dict.fromkeys(("irm", "vrex"), cross(RATES, each("penalty_weight", 1, 30))),
            **dict.fromkeys(("dann", "mmd-aae"), cross(RATES, each("penalty_weight", 0.1, 1))),
            "groupdro": cross(RATES, each("group_rate", 0.01, 0.1)),
            "cnbb": cross(RATES, each("evenness", 0.01, 1)),
            **dict.fromkeys(("lacim-d", "lacim-ds", "diva"), cross(RATES, WEIGHTS)),
            "lacim-rex": cross([RATES[0] | weights for weights in WEIGHTS], each("penalty_weight", 1, 30)),
            "lacim-anchored": cross(RATES, each("balance", 0.25, 0.5)),
        },
    ),
    "noisy": (
        {"agreement": "0.9,0.8", "label_noise": 0.25, "learning_rate": 0.005},
        dict.fromkeys(("irm", "vrex", "lacim-rex"), cross(BATCHES, each("penalty_weight", 100, 10000))),
    ),
}


def worst_group(recipe: Recipe) -> float:
    torch.set_num_threads(1)
    plan = Plan.of(recipe)
    trainer = Trainer(plan, plan.dataset(), torch.device("cpu"))
    while not trainer.done:
        trainer.advance()
    return trainer.history[-1]["worst-group"]


def winner(candidates: list[Candidate], scores: list[float]) -> Candidate:
    """The best score, except that a heavy KL weight must win by more than the noise: it ruins the decoded images."""
    handicapped = [score - NOISE * (one.get("kl_weight", 0) > 1) for one, score in zip(candidates, scores, strict=True)]
    return candidates[handicapped.index(max(handicapped))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setting", choices=SETTINGS)
    parser.add_argument("methods", nargs="*", help="default: all")
    arguments = parser.parse_args()
    data, candidates = SETTINGS[arguments.setting]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for method in arguments.methods or candidates:
            recipes = [Recipe("digits", method, SEED, data | candidate) for candidate in candidates[method]]
            scores = list(pool.map(worst_group, recipes))
            best = winner(candidates[method], scores)
            print(f"{method}: {best}  ({', '.join(f'{score:.1%}' for score in scores)})", flush=True)


if __name__ == "__main__":
    main()
