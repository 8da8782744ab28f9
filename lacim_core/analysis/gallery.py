"""Some models' answers to a test set, for finding the telling input."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.models.model import Model
from lacim_core.shortcuts.groups import counts


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's, each (N,)."""

    guess: Tensor
    confidence: Tensor
    right: Tensor

    @classmethod
    def of(cls, model: Model, samples: Samples) -> "Answers":
        confidence, guess = model.over(samples, model.logits).softmax(1).max(1)
        return cls(guess, confidence, guess == samples.y)


def flips(model: Model, answers: Answers) -> Tensor:
    """(N,) whether another context changes the answer, in a test set that has each subject in every context."""
    guesses = answers.guess.view(-1, count := len(model.spec.contexts))
    return (guesses != guesses[:, :1]).any(1).repeat_interleave(count)


def commonest_contexts(train: Samples, classes: int, contexts: int) -> Tensor:
    """(classes,) the context that each has most often in training."""
    assert train.context is not None
    return counts(train.context, train.y, contexts, classes).argmax(1)


def telling_first(answers: Sequence[Answers]) -> Tensor:
    """Every row. First those that only the last model gets right, then other disagreements, then shared errors.

    Within each kind those of which the models are sure come first, in the set's own order.
    """
    first, last = answers[0], answers[-1]
    kind = 4 * (last.right & ~first.right) + 2 * (first.guess != last.guess) + ~first.right
    return (2 * kind + (first.confidence.minimum(last.confidence) > 0.9)).argsort(descending=True, stable=True)


def fair_sample(rows: Collection[int], groups: Tensor, count: int) -> list[int]:
    """At most `count` of the rows, with each group in its proportion. `groups` has an entry for every row."""
    chosen = torch.tensor(sorted(rows), dtype=torch.long)
    chosen = chosen[torch.randperm(len(chosen), generator=torch.Generator().manual_seed(0))]
    chosen = chosen[groups[chosen].argsort(stable=True)]
    if len(chosen) > count:
        chosen = chosen[((torch.arange(count) + 0.5) * len(chosen) / count).long()]
    return chosen.tolist()
