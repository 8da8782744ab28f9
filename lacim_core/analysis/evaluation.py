"""A model's result: the JSON that `lacim train` prints and `model.json` keeps."""

from collections.abc import Callable
from typing import Any

import torch

from lacim_core.analysis import interventions, latents, recovery
from lacim_core.analysis.metrics import headline, measure_of, summarise
from lacim_core.datasets.base import ContextSource, Dataset, Samples
from lacim_core.model import Model

# Search costs as much as fifty training passes, and probes and swaps gain little from more.
SEARCH_SUBJECTS = 250
ANALYSIS_ROWS = 2000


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
    if dataset.validation.truth is not None and model.has_latents:
        result["latents"] = recovery.scores(model, dataset.validation)
    if isinstance(model.source, ContextSource):
        result |= _context_measures(model, dataset)
    if model.has_latents:
        result["search"] = measure_search(model, dataset.test.first_subjects(SEARCH_SUBJECTS), check)
    return result


def measure(model: Model, samples: Samples) -> dict[str, Any]:
    return summarise(model.over(samples, model.logits), samples, model.spec)


def measure_search(model: Model, samples: Samples, check: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """The search's summary, its score after each step, and the encoder's score on the same inputs."""
    histories = []
    for x in samples.x.split(128):
        check()
        histories.append(model.search(x).logits)
    outputs = torch.cat(histories)
    return summarise(outputs[:, -1], samples, model.spec) | {
        "by_step": [round(headline(measure_of(step, samples)), 5) for step in outputs.unbind(1)],
        "encoder": measure_of(model.logits(samples.x), samples),
    }


def _context_measures(model: Model, dataset: Dataset) -> dict[str, Any]:
    test = dataset.test.first_subjects(ANALYSIS_ROWS // len(model.spec.contexts))
    train = dataset.train[:: len(dataset.train) // ANALYSIS_ROWS + 1]
    units = {
        f"label_unit_{space}": latents.label_unit(values, train.y)
        for space, values in latents.latent_spaces(model, train.x).items()
    }
    swaps = interventions.swap_scores(model, test) if model.has_latents else {}
    return {
        "latents": latents.probe_scores(model, test) | units,
        "interventions": interventions.flip_rate(model, test) | swaps,
    }
