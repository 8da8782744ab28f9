"""Tune every method alike: `python -m benchmarks.tuning SETTING [METHOD...]`.

Each method gets four runs on one seed: its start, then the other learning rate, the other weight decay, and the other
value of its own main option, one after the other. A change is kept if it raises the worst group's accuracy on
validation data by more than the noise. No test input is ever scored here. The winners are copied into
`lacim_core/methods/tuned.py`.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import torch

from lacim_core.config.recipe import Recipe
from lacim_core.methods import METHODS
from lacim_core.models.plan import Plan
from lacim_core.training.loop import Trainer

SEED = 100  # none of the seeds that results are reported on
NOISE = 0.03  # the standard error of an accuracy near 70% on a group of 200 digits
Axes = dict[str, tuple[float, float]]

OPTIMISER: Axes = {"learning_rate": (0.005, 0.002), "weight_decay": (0.3, 0.01)}
OWN: dict[str, Axes] = {
    **{name: {"s_dim": (16, 64)} for name in ("erm", "erm-ds", "sda")},
    **{name: {"balance": (0.5, 0.25)} for name in ("erm-adjusted", "lacim-anchored")},
    **{name: {"penalty_weight": (10, 100)} for name in ("irm", "vrex", "lacim-rex")},
    **{name: {"penalty_weight": (0.1, 1)} for name in ("dann", "mmd-aae")},
    **{name: {"label_weight": (300, 3000)} for name in ("lacim-d", "lacim-ds", "lacim-pooled", "diva", "svae")},
    "linear": {"penalty": (0, 0.003)},
    "groupdro": {"group_rate": (0.01, 0.1)},
    "cnbb": {"evenness": (1, 0.01)},
}
SETTINGS = {"digits": Recipe("digits", options={"agreement": "0.99,0.95"})}


def worst_group(recipe: Recipe) -> float:
    plan = Plan.of(recipe)
    trainer = Trainer(plan, plan.dataset(), torch.device("cpu"))
    while not trainer.done:
        trainer.advance()
    return trainer.history[-1]["worst-group"]


def tune(recipe: Recipe) -> str:
    torch.set_num_threads(1)
    axes, defaults = OPTIMISER | OWN[recipe.method], Plan.of(recipe).recipe.options
    chosen = {name: defaults[name] if defaults[name] in values else values[0] for name, values in axes.items()}

    def score(options: dict[str, Any]) -> float:
        return worst_group(replace(recipe, options={**recipe.options, **options}))

    best = score(chosen)
    log = [f"start {best:.1%}"]
    for name, values in axes.items():
        other = chosen | {name: values[values[0] == chosen[name]]}
        log.append(f"{name}={other[name]} {(value := score(other)):.1%}")
        if value > best + NOISE:
            chosen, best = other, value
    return f"{recipe.method}: {chosen}  ({', '.join(log)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setting", choices=SETTINGS)
    parser.add_argument("methods", nargs="*", help="default: all")
    arguments = parser.parse_args()
    recipes = [replace(SETTINGS[arguments.setting], method=name, seed=SEED) for name in arguments.methods or METHODS]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for line in pool.map(tune, recipes):
            print(line, flush=True)


if __name__ == "__main__":
    main()
