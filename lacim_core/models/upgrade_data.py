"""Read a run's files as the release that began it did. That takes the files, so it cannot be done on loading."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lacim_core.data.dataset import Dataset
from lacim_core.data.record import Frozen
from lacim_core.errors import Ambiguous, InputError
from lacim_core.models.plan import Plan

UNRECORDED = (
    "This run kept no list of its files. If they have changed since it trained, today's test set is not the one that "
    "it held out."
)
_SPLIT_ANEW = (
    "This run kept no list of its files, and they no longer split as they did. Today's test set is not the one that it "
    "held out, and may hold what it trained on: train again before you trust a figure on it."
)
RESUMED = "It was resumed from a release that kept no list of its files, so a change to them was not checked."


def as_first_read(plan: Plan, frozen: Frozen | None = None) -> Dataset:
    """For a run that was not asked how its data is read, as when earlier releases guessed an encoding.

    The answer is the one that fits its record best, or with no record the first release's.
    """
    try:
        return plan.dataset()
    except Ambiguous as error:
        options, readings = plan.recipe.options, []
        answers = [] if error.earlier.items() <= options.items() else [error.earlier]
        answers += [own for own in error.choices.values() if frozen and all(options[n] in ("", "auto") for n in own)]
        for answer in answers:
            with suppress(InputError):
                readings.append(as_first_read(Plan.of(replace(plan.recipe, options={**options, **answer})), frozen))
                if frozen is None or Frozen.of(readings[-1]).digest == frozen.digest:
                    return readings[-1]
        if frozen is None or not readings:
            raise
        return max(readings, key=lambda dataset: len(set(dataset.spec.classes) & set(frozen.labels)))


def with_caveat(dataset: Dataset, result: Mapping[str, Any]) -> Dataset:
    """For a model that kept no list of its files. Only the sizes of its splits can be checked."""

    def is_as_large(split: str) -> bool:
        rows = getattr(dataset, split)
        return result.get(split, {}).get("count") in (None, len(rows), len(rows.subject.unique()))

    doubt = UNRECORDED if is_as_large("validation") and is_as_large("test") else _SPLIT_ANEW
    return replace(dataset, caveat=f"{doubt} {dataset.caveat}".strip())
