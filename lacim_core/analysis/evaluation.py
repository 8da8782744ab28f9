"""A model's result: the JSON that `lacim train` prints and `model.json` keeps."""

from collections.abc import Callable
from typing import Any

import torch

from lacim_core.analysis import interventions, latents
from lacim_core.analysis.metrics import score, summarise
from lacim_core.datasets.base import Dataset, Samples
from lacim_core.model import Model

# Search costs as much as fifty training passes, and probes and swaps gain little from more.
SEARCH_SUBJECTS = 250
ANALYSIS_SUBJECTS = 1000


def evaluate(model: Model, dataset: Dataset, check: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """Measure a model. `check` is called between the slow parts, and may raise to stop."""
    recipe = model.recipe
    result: dict[str, Any] = {
        "dataset": recipe.dataset,
        "method": recipe.method,
        "seed": recipe.seed,
        "selection": model.plan.method_options.selection,
        "validation": measure(model, dataset.validation),
        "test": measure(model, dataset.test),
    }
    check()
    test, train = dataset.test.first_subjects(ANALYSIS_SUBJECTS), dataset.train[:: len(dataset.train) // 2000 + 1]
    result["latents"] = latents.probe_scores(model, test) | {
        f"label_unit_{space}": latents.label_unit(values, train.y)
        for space, values in latents.latent_spaces(model, train.x).items()
    }
    check()
    result["interventions"] = interventions.flip_rate(model, test)
    if model.has_latents:
        result["interventions"] |= interventions.swap_scores(model, test)
        result["search"] = measure_search(model, dataset.test.first_subjects(SEARCH_SUBJECTS), check)
    return result


def measure(model: Model, samples: Samples) -> dict[str, Any]:
    return summarise(model.logits(samples.x).argmax(1), samples, model.spec)


def measure_search(model: Model, samples: Samples, check: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """The search's summary, its accuracy after each step, and the encoder's score on the same images."""
    histories = []
    for x in samples.x.split(128):
        check()
        histories.append(model.search(x).logits.argmax(2))
    predicted = torch.cat(histories)
    return summarise(predicted[:, -1], samples, model.spec) | {
        "accuracy_by_step": [round(score(step == samples.y, samples)["accuracy"], 5) for step in predicted.T],
        "encoder": score(model.logits(samples.x).argmax(1) == samples.y, samples),
    }
