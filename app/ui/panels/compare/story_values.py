"""What Start says of a pair of models."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lacim_core.data.priors import usual_context
from lacim_core.errors import InputError
from lacim_core.models.model import Model
from ui.panels.compare import prior_curve
from ui.panels.compare.story import Story
from ui.shell import data
from ui.widgets import pictures, text


def of(sides: Sequence[data.Side]) -> Story:
    model = sides[0].model
    source, spec, word = model.context_source, model.spec, model.source.context_word
    try:
        examples, problem = _examples(sides), ""
    except InputError as error:
        examples, problem = {}, str(error)
    scores = [f"{text.plain(side.short)} scores **{side.model.result['test']['accuracy']:.0%}**" for side in sides]
    lead = (
        f"The task is to tell {_task(model)} by {source.subject_word}. The {word} is a **context**: it should not "
        f"matter. But {_usual_share(model):.0%} of the training {source.input_word}s had their class's usual {word} "
        f"({text.plain(spec.contexts[0])} for {spec.classes[0]}), and a context that goes with the label is a "
        f"shortcut. In a test where {source.priors.test_agreement.mean():.0%} have it, {text.listed(scores)}."
    )
    if source.can("anatomy"):
        lead += " **These brains are synthetic**, so nothing here is a clinical finding."
    return {
        "dataset": model.recipe.dataset,
        "models": [side.name for side in sides],
        "title": f"An example: {source.title.lower()}",
        "lead": lead,
        "subject": source.subject_word,
        "curves": prior_curve.curves(sides),
        "has_palette": source.can("handwriting") and word == "colour" and len(spec.classes) == 2,
        "examples": examples,
        "no_examples": problem,
    }


def _task(model: Model) -> str:
    first, *others = model.spec.classes
    if len(others) > 2:
        return f"{len(others) + 1} classes apart"
    return f"{'the digits ' if model.source.can('handwriting') else ''}{first} from {text.listed(others)}"


def _examples(sides: Sequence[data.Side]) -> dict[str, str]:
    model, found = sides[0].model, {}
    test, spec, word = data.gallery(model), model.spec, model.source.context_word
    assert test.context is not None
    usual = usual_context(test.y, len(spec.contexts))
    for title, context in (
        (f"With the usual {word}", usual),
        (f"Exceptions, with another {word}", (usual + 1) % len(spec.contexts)),
    ):
        rows = test[(test.context == context).nonzero()[:4, 0]].loaded()
        hits = [(side.model.logits(rows.x).argmax(1) == rows.y).tolist() for side in sides]
        names = [caption.replace("\n", ", ") for caption in pictures.captions(rows, spec)]
        marks = [list(zip("AB", pair, strict=True)) for pair in zip(*hits, strict=True)]
        found[title] = pictures.judged(rows.x, names, marks, 72)
    return found


def _usual_share(model: Model) -> float:
    """Of its training images, so that a large environment counts for more than a small one."""
    priors = model.context_source.priors
    sizes = list(priors.size) if all(priors.size) else [1] * len(priors.size)
    if any(priors.size) and not all(priors.size):
        with suppress(InputError):
            sizes = data.built(model.plan).train.environment.bincount().tolist()
    return float(np.average(priors.agreement.mean(1), weights=sizes))
