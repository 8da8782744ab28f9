"""A model's result: the JSON that `lacim train` prints and `model.json` keeps."""

import math
from collections.abc import Callable
from typing import Any, Protocol, cast, runtime_checkable

import torch

from lacim_core.analysis import interventions, latents, saliency
from lacim_core.analysis.metrics import headline, measure_of, summarise, with_absent
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import Samples
from lacim_core.data.store import batch_rows
from lacim_core.models.model import Model
from lacim_core.models.results import Result

# Search costs as much as fifty training passes, and probes and swaps gain little from more.
SEARCH_SUBJECTS = 250
ANALYSIS_ROWS = 2000
_SEARCH_VALUES = 1_200_000  # so large inputs are searched for fewer subjects
_SALIENCY_ROWS = 40
_OF_ITS_DATA = ("classes", "sides", "usual", "test_sides")  # of a rule
_OF_TRAINING = ("seconds", "device", "augmentation", "penalty", "forecast")


@runtime_checkable
class Measures(Protocol):
    """A source that adds measures of its own to a model's result."""

    def measures(self, model: Model, dataset: Dataset) -> Result: ...


def evaluate(
    model: Model,
    dataset: Dataset,
    check: Callable[[], None] = lambda: None,
    pictures: Samples | None = None,
    on_test: Callable[[dict[str, Any]], None] | None = None,
) -> Result:
    """Measure a model. `check` is called between the slow parts, and may raise to stop.

    `pictures` is the test set in pixels, if the dataset holds a backbone's features. `on_test` is given the test
    scores before the slower measures begin.
    """
    recipe = model.recipe
    result: Result = {
        "dataset": recipe.dataset,
        "method": recipe.method,
        "title": model.plan.title,
        "seed": recipe.seed,
        "selection": model.plan.method_options.selection,
        "validation": _validation(model, dataset),
        "test": with_absent(measure(model, dataset.test), model.spec.classes),
    }
    if on_test:
        on_test(result["test"])
    check()
    if model.spec.classes:
        result |= _context_measures(model, dataset)
    check()
    if (pictures := pictures or dataset.test).store and pictures.store.masked:
        result["saliency"] = saliency.on_subject(model, pictures[:_SALIENCY_ROWS].loaded())
    if isinstance(model.source, Measures):
        result |= model.source.measures(model, dataset)
    if model.has_latents:
        subjects = min(SEARCH_SUBJECTS, max(24, _SEARCH_VALUES // math.prod(model.spec.network_shape)))
        result["search"] = measure_search(model, in_memory(model, dataset.test.first_subjects(subjects)), check)
    if notes := list(filter(None, (dataset.caveat, _absent(result["test"]), *dataset.notes))):
        result["notes"] = notes
    return result


def _validation(model: Model, dataset: Dataset) -> dict[str, Any]:
    """A solved head may have been fitted to the validation rows. Its result then has their left-out scores."""
    if dataset.is_only_test or model.result.get("validation", {}).get("left_out"):
        return model.result["validation"]
    return summarise(model.over(dataset.validation, model.logits), dataset.validation, dataset.spec)


def _absent(test: dict[str, Any]) -> str:
    absent = " and no ".join(test.get("absent_classes", ())[:10])
    return absent and f"The test set has no {absent}, so its scores do not cover every class."


def of_training(result: Result) -> Result:
    """The part of a result that stays true when the model is measured on other data."""
    kept = cast(Result, {key: value for key, value in result.items() if key in _OF_TRAINING})
    if shortcut := result.get("shortcut"):
        rules = [{key: value for key, value in rule.items() if key not in _OF_ITS_DATA} for rule in shortcut["rules"]]
        kept["shortcut"] = shortcut | {"rules": rules}
    return kept


def in_memory(model: Model, samples: Samples) -> Samples:
    """The first rows, as many as an analysis needs and memory holds, in the form that the networks take."""
    per_subject = len(model.spec.contexts) if model.source.crossed else 1
    most = min(ANALYSIS_ROWS, 8 * batch_rows(model.spec.network_shape))
    return model.embedded(samples[: most - most % per_subject]).loaded()


def measure(model: Model, samples: Samples) -> dict[str, Any]:
    return summarise(model.over(samples, model.logits), samples, model.spec)


def measure_search(model: Model, samples: Samples, check: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """The search's summary, its score after each step, and the encoder's score on the same inputs."""
    histories = []
    for x in samples.x.split(128):
        check()
        histories.append(model.search(x).logits)
    outputs, encoder = torch.cat(histories), summarise(model.logits(samples.x), samples, model.spec)
    return summarise(outputs[:, -1], samples, model.spec) | {
        "by_step": [round(headline(measure_of(step, samples)), 5) for step in outputs.unbind(1)],
        "encoder": {key: value for key, value in encoder.items() if not isinstance(value, list) or "interval" in key},
    }


def _context_measures(model: Model, dataset: Dataset) -> Result:
    test = in_memory(model, dataset.test)
    train = test if dataset.is_only_test else in_memory(model, dataset.train.spread(ANALYSIS_ROWS))
    units = {
        f"label_unit_{space}": latents.label_unit(values, train.y)
        for space, values in latents.latent_spaces(model, train.x).items()
    }
    changes = {}
    if model.has_latents and test.context is not None and len(test.context.unique()) > 1:
        changes = interventions.swap_scores(model, test)
    if not model.source.crossed:
        return {"latents": latents.probe_scores(model, test, balance=True) | units, "interventions": changes}
    paired = dataset.test.store or model.spec.features or not model.source.swaps_exactly
    changes |= (interventions.paired_flip_rate if paired else interventions.flip_rate)(model, test)
    return {"latents": latents.probe_scores(model, test) | units, "interventions": changes}
