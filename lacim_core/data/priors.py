"""Environments made by sampling contexts from editable priors, P(context | label)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from lacim_core.config.options import option
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.data.store import Store
from lacim_core.errors import InputError

MAX_ENVIRONMENTS = 16
MIN_SIZE = 20
PAIRED = ((0, 0), (1, 1), (0, 1), (1, 0))  # the joint contexts of two shortcuts, as the context of each
Label = TypeVar("Label", int, Tensor, np.ndarray)


@dataclass(frozen=True)
class PriorOptions:
    agreement: tuple[tuple[float, ...], ...] = option(
        ((1.0,), (0.98,)),
        "Agreement",
        "How often a class has its usual context, for each environment. Write 0.9:0.8 for one rate per class.",
        high=1,
        separators=",:",
    )
    size: tuple[int, ...] = option(
        (0,),
        "Size",
        "Training images, for all environments or for each. 0 takes an equal share of those left.",
        kind=int,
        high=10_000_000,
        separators=",",
    )
    label_noise: tuple[float, ...] = option(
        (0.0,),
        "Label noise",
        "Share of wrong labels, for all environments or for each. The test set gets their mean, except with "
        "waterbirds and images, where only training labels change.",
        high=0.5,
        separators=",",
    )
    test_agreement: tuple[float, ...] = option(
        (0.1,), "Test agreement", "The agreement in the test set.", high=1, separators=":"
    )


@dataclass(frozen=True)
class Priors:
    """`PriorOptions` spelled out for every environment and class."""

    agreement: np.ndarray  # (environments, classes)
    size: tuple[int, ...]
    label_noise: tuple[float, ...]
    test_agreement: np.ndarray  # (classes,)
    first_class_share: tuple[float, ...] = ()  # for each environment; without it, classes come as they fall
    paired: bool = False  # whether there are two shortcuts, each of which follows the agreement on its own

    @classmethod
    def of(cls, options: PriorOptions, classes: int) -> "Priors":
        count = len(options.agreement)
        if not 1 <= count <= MAX_ENVIRONMENTS:
            raise InputError(f"option agreement: give 1 to {MAX_ENVIRONMENTS} environments, not {count}")
        if any(0 < size < MIN_SIZE for size in options.size):
            raise InputError(f"option size: an environment needs at least {MIN_SIZE} images")
        return cls(
            np.array([_spread(rates, classes, "agreement", "class") for rates in options.agreement]),
            _spread(options.size, count, "size", "environment"),
            _spread(options.label_noise, count, "label_noise", "environment"),
            np.array(_spread(options.test_agreement, classes, "test_agreement", "class")),
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"Environment {number}" for number in range(1, len(self.agreement) + 1))

    def table(self, agreement: Sequence[float] | np.ndarray, contexts: int) -> np.ndarray:
        """P(context | label) as (classes, contexts), at one rate for each class."""
        if self.paired:
            return context_table(agreement, 2)[:, np.array(PAIRED)].prod(2)
        return context_table(agreement, contexts)

    def sizes(self, available: int) -> list[int]:
        """Each environment's size. No image is used twice, so together they cannot exceed `available`."""
        sharing = self.size.count(0)
        needed = sum(self.size) + sharing * MIN_SIZE
        if needed <= available:
            return [size or (available - sum(self.size)) // sharing for size in self.size]
        if any(self.size):
            raise InputError(f"option size: the environments need {needed:,} images and there are {available:,}")
        raise InputError(
            f"there is too little data to be dealt into {sharing} environments with a shortcut: each needs "
            f"{MIN_SIZE} to train on, and there are {available:,} in all"
        )

    def attributes(self, classes: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
        """The names and (environments, A) values of d_s: the agreement, per class if the classes ever differ."""
        if self.first_class_share:  # as in the paper's Table 7: the first class's share of each context
            first = np.array(self.first_class_share)[:, None]
            usual, other_usual = self.agreement[:, :1], self.agreement[:, 1:]
            own, others = first * np.hstack([usual, 1 - usual]), (1 - first) * np.hstack([1 - other_usual, other_usual])
            names = f"share of {classes[0]} in its usual context", f"share of {classes[0]} in the other context"
            return names, own / (own + others).clip(1e-9)
        if (self.agreement == self.agreement[:, :1]).all():
            return ("agreement",), self.agreement[:, :1]
        return tuple(f"agreement of {name}" for name in classes), self.agreement

    def spec(self, shape: tuple[int, ...], classes: tuple[str, ...], contexts: tuple[str, ...]) -> DataSpec:
        names, ds = self.attributes(classes)
        return DataSpec(shape, classes, contexts, self.names, names, tuple(map(tuple, ds.tolist())))


def _spread(values: tuple, count: int, name: str, unit: str) -> tuple:
    if len(values) not in (1, count):
        raise InputError(f"option {name}: give one value, or one for each {unit} ({count}), not {len(values)}")
    return values * (count // len(values))


def usual_context(label: Label, contexts: int) -> Label:
    return label % contexts


def context_table(agreement: Sequence[float] | np.ndarray, contexts: int) -> np.ndarray:
    """P(context | label) as (classes, contexts). What the usual context leaves is shared by the others."""
    table = np.empty((len(agreement), contexts))
    for label, rate in enumerate(agreement):
        table[label] = (1 - rate) / (contexts - 1)
        table[label, usual_context(label, contexts)] = rate
    return table


def draw_contexts(y: Tensor, table: np.ndarray, generator: torch.Generator) -> Tensor:
    """A context for each label, in the table's exact proportions: rare groups do not vary in size by chance."""
    context = torch.empty_like(y)
    for label, shares in enumerate(table):
        rows = _shuffled_rows(y == label, generator)
        edges = torch.from_numpy(shares.cumsum()[:-1] * len(rows)).round().long()
        context[rows] = torch.bucketize(torch.arange(len(rows)), edges, right=True)
    return context


def flip_labels(y: Tensor, share: float, classes: int, generator: torch.Generator) -> Tensor:
    """Give exactly `share` of each class another label."""
    noisy = y.clone()
    for label in range(classes):
        rows = _shuffled_rows(y == label, generator)
        rows = rows[: round(share * len(rows))]
        noisy[rows] = (label + torch.randint(1, classes, rows.shape, generator=generator)) % classes
    return noisy


def _shuffled_rows(mask: Tensor, generator: torch.Generator) -> Tensor:
    rows = mask.nonzero()[:, 0]
    return rows[torch.randperm(len(rows), generator=generator)]


@dataclass(frozen=True)
class Sampler:
    """Builds environments from subjects that can be rendered in any context."""

    labels: Tensor  # the true class of every subject
    render: Callable[[Tensor, Tensor, torch.Generator], Tensor]  # (subjects, contexts) to images, or to a store's keys
    classes: Sequence[str]
    contexts: int
    priors: Priors
    store: Store | None = None

    def splits(self, train: Tensor, validation: Tensor, test: Tensor, seed: int) -> list[Samples]:
        generator = torch.Generator().manual_seed(seed)
        return [self._train(train, generator), self._validation(validation, generator), self.test(test)]

    def _train(self, subjects: Tensor, generator: torch.Generator) -> Samples:
        """Each subject once, in a context drawn from its environment's prior."""
        sizes = self.priors.sizes(len(subjects))
        parts = []
        for index, share in enumerate(self._dealt(subjects[torch.randperm(len(subjects), generator=generator)], sizes)):
            y = flip_labels(self.labels[share], self.priors.label_noise[index], len(self.classes), generator)
            context = draw_contexts(y, self.priors.table(self.priors.agreement[index], self.contexts), generator)
            parts.append(self._samples(share, y, context, torch.ones(len(y)), index, generator))
        return Samples.join(parts)

    def _dealt(self, shuffled: Tensor, sizes: list[int]) -> Sequence[Tensor]:
        if not self.priors.first_class_share:
            return shuffled[: sum(sizes)].split(sizes)
        firsts = [round(share * size) for share, size in zip(self.priors.first_class_share, sizes, strict=True)]
        wanted = np.array([firsts, np.subtract(sizes, firsts)])
        pools = shuffled[self.labels[shuffled] == 0], shuffled[self.labels[shuffled] != 0]
        # If one class runs short, every environment shrinks alike and keeps its shares.
        fit = min(1.0, *(len(pool) / max(counts.sum(), 1) for pool, counts in zip(pools, wanted, strict=True)))
        counts = (wanted * fit).astype(int).tolist()
        parts = [pool[: sum(own)].split(own) for pool, own in zip(pools, counts, strict=True)]
        return [torch.cat(pair) for pair in zip(*parts, strict=True)]

    def _validation(self, subjects: Tensor, generator: torch.Generator) -> Samples:
        """Held-out subjects dealt to the environments, in every context that their environment can produce."""
        count = len(self.priors.agreement)
        shares = subjects[torch.randperm(len(subjects), generator=generator)].tensor_split(count)
        rows = Samples.join(
            [
                self._crossed(share, self.priors.agreement[index], self.priors.label_noise[index], index, generator)
                for index, share in enumerate(shares)
            ]
        )
        return rows[rows.weight > 0]

    def test(self, subjects: Tensor) -> Samples:
        """Every subject in every context, weighted by the test prior. The same for every seed.

        Weighted, the rows give the exact mean over all draws of the contexts. Unweighted, context and label are
        independent, as probes need.
        """
        generator = torch.Generator().manual_seed(0)
        subjects = subjects[torch.randperm(len(subjects), generator=generator)]
        return self._crossed(subjects, self.priors.test_agreement, np.mean(self.priors.label_noise), -1, generator)

    def _crossed(
        self,
        subjects: Tensor,
        agreement: np.ndarray,
        noise: float | np.floating,
        index: int,
        generator: torch.Generator,
    ) -> Samples:
        y = flip_labels(self.labels[subjects], float(noise), len(self.classes), generator)
        y = y.repeat_interleave(self.contexts)
        context = torch.arange(self.contexts).repeat(len(subjects))
        weight = torch.from_numpy(self.priors.table(agreement, self.contexts))[y, context].float()
        return self._samples(subjects.repeat_interleave(self.contexts), y, context, weight, index, generator)

    def _samples(
        self, subjects: Tensor, y: Tensor, context: Tensor, weight: Tensor, index: int, generator: torch.Generator
    ) -> Samples:
        ds = None if index < 0 else torch.tensor(self.priors.attributes(self.classes)[1][index]).float()
        return Samples(
            x=self.render(subjects, context, generator),
            y=y,
            environment=torch.full_like(y, index),
            subject=subjects,
            weight=weight,
            context=context,
            ds=None if ds is None else ds.expand(len(y), -1),
            store=self.store,
        )
