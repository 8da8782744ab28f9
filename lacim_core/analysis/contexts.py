"""The sides of a dataset's context, recorded or found, and what real swaps between them do to some models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis.gallery import fair_sample
from lacim_core.analysis.metrics import score, summarise
from lacim_core.analysis.scenes import Cutout
from lacim_core.data.dataset import Dataset
from lacim_core.data.pixels import as_tensor
from lacim_core.data.samples import NOT_RECORDED, Samples
from lacim_core.methods.confounding.rules import effects, usual_sides
from lacim_core.models.model import Model
from lacim_core.system import progress
from lacim_core.system.cache import Cache, cache_for

MOST_SWAPPED = 100  # test pictures, each of which must first be cut out
MOST_SIDES, DONORS = 4, 4
_EXAMPLES, _PROBED, _PROBE_ROWS = 12, 4, 300
_LARGEST_DONOR = 0.3  # share of its picture that a donor's subject may take, if there is a choice
_CARRIED = 0.5


@dataclass(frozen=True, eq=False)
class Contexts:
    dataset: Dataset
    names: list[str]
    examples: list[list[int]]  # each side's training rows
    usual: list[int]  # each class's side
    test: Tensor | None  # (N,) each test row's side. It is None if the sides only stand for the classes
    kept: Cache | None  # of masks
    rule: str = ""  # the id of the rule, if they were found and not recorded
    _scenes: dict[tuple[int, int], Image.Image] = field(default_factory=dict)

    @classmethod
    def of(cls, models: Sequence[Model], dataset: Dataset) -> "Contexts":
        """The recorded context, or the last model's rule, or for want of both each class's own surroundings."""
        train, spec, data = dataset.train, dataset.spec, models[0].plan.data
        kept = cache_for(data, "masks") if data and dataset.inventory else None
        recorded = [index for index, name in enumerate(spec.contexts) if name != NOT_RECORDED]
        rules = [rule for model in reversed(models) for rule in model.result.get("shortcut", {}).get("rules", ())]
        rules = [rule for rule in rules if len(rule.get("test_sides", "")) == len(dataset.test) and not dataset.caveat]
        if train.context is not None and len(recorded) > 1 and not (rules and NOT_RECORDED in spec.contexts):
            usual = usual_sides(train.context, train.y, len(spec.contexts)).tolist()
            return cls(
                dataset, list(spec.contexts), _first(train.context, spec.contexts), usual, dataset.test.context, kept
            )
        if rules:
            sides, test = rules[0]["sides"], torch.tensor([int(digit, 36) for digit in rules[0]["test_sides"]])
            names, rows = [own["name"] for own in sides], [own["rows"] for own in sides]
            return cls(dataset, names, rows, rules[0]["usual"], test, kept, rules[0]["id"])
        names = [f"as for {name}" for name in spec.classes]
        return cls(dataset, names, _first(train.y, spec.classes), list(range(len(names))), None, kept)

    @cached_property
    def shown(self) -> list[int]:
        """The sides that subjects are put in."""
        return [side for side, rows in enumerate(self.examples) if rows][:MOST_SIDES]

    def original(self, rows: Samples, row: int) -> Any:
        """Its file, if it has one, and otherwise its pixels."""
        paths = self.dataset.inventory.paths if self.dataset.inventory else ()
        return paths[int(rows.x[row])] if paths else rows[[row]].loaded().x[0]

    def cutout(self, rows: Samples, row: int) -> Cutout:
        return Cutout.of(self.original(rows, row), self.kept)

    def scene(self, side: int, turn: int = 0) -> Image.Image:
        """A training picture's surroundings. Each `turn` takes one with a small subject, from a few of its own."""
        if (key := (side, turn % DONORS)) not in self._scenes:
            tried = []
            for row in self.examples[side][key[1] :: DONORS] or self.examples[side][:1]:
                mask = (donor := self.cutout(self.dataset.train, row)).mask
                tried.append((bool(mask.doubt) + float(mask.values.mean()), donor))
                if tried[-1][0] < _LARGEST_DONOR:
                    break
            self._scenes[key] = min(tried, key=lambda own: own[0])[1].scene()
        return self._scenes[key]

    def swaps(self, subject: Cutout, turn: int = 0) -> list[Image.Image]:
        return [subject.into(self.scene(side, turn)) for side in self.shown]

    def sample(self) -> list[int]:
        """The test rows that are swapped for a rate."""
        test = self.dataset.test
        groups = test.y * len(self.names) + (0 if self.test is None else self.test)
        return fair_sample(range(len(test)), groups, MOST_SWAPPED)

    def flips(self, models: Sequence[Model]) -> Tensor:
        """(models, sample) whether the answer depends on the side that the subject is put in."""
        found, rows = [], self.sample()
        for turn, row in progress.counted("Swapping surroundings", enumerate(rows), len(rows)):
            pictures = self.swaps(self.cutout(self.dataset.test, row), turn)
            answers = (model.over(_as_rows(pictures, model), model.logits).argmax(1) for model in models)
            found.append([len(own.unique()) > 1 for own in answers])
        return torch.tensor(found).T

    def flip_rate(self, flips: Tensor) -> dict[str, Any]:
        """One model's row of `flips`, as a score."""
        return score(flips, self.dataset.test[self.sample()], weighted=False)

    def can_be_cut_out(self, model: Model) -> bool:
        """Whether a swap brings the context along. A style or a colour cast stays on the subject, and it does not."""
        rows = self.dataset.test[:_PROBE_ROWS]
        if self.test is None or not model.spec.features or len(self.shown) < 2:
            return True
        pair, k = self.shown[:2], self.test[:_PROBE_ROWS]
        among = torch.isin(k, torch.tensor(pair))
        if len(k[among].unique()) < 2:
            return True
        columns = slice(model.spec.features // 3, 2 * model.spec.features // 3) if model.spec.parts > 1 else slice(None)
        first, second = effects(model.embedded(rows[among]).x[:, columns], rows.y[among], (k[among] == pair[1]).long())
        if (wanted := second - first).norm() < 1e-3:
            return True
        subjects = [self.cutout(rows, row) for row in range(min(_PROBED, len(rows)))]
        pictures = [subject.into(self.scene(side)) for subject in subjects for side in pair]
        seen = model.embedded(_as_rows(pictures, model)).x[:, columns]
        return float((seen[1::2] - seen[::2]).mean(0) @ wanted / wanted.square().sum()) > _CARRIED

    def groups(self, model: Model) -> dict[str, Any]:
        """The model's test summary, with a group for each class and side."""
        test = replace(self.dataset.test, context=self.test)
        return summarise(model.over(test, model.logits), test, replace(model.spec, contexts=tuple(self.names)))

    def mean_z(self, model: Model, side: int) -> Tensor:
        return model.encode(model.embedded(self.dataset.train[self.examples[side]]).loaded().x)[1].mean(0)


def _first(codes: Tensor, names: Sequence[str]) -> list[list[int]]:
    return [
        [] if name == NOT_RECORDED else (codes == index).nonzero()[:_EXAMPLES, 0].tolist()
        for index, name in enumerate(names)
    ]


def _as_rows(pictures: Sequence[Image.Image], model: Model) -> Samples:
    """So that their features are kept on disk."""
    blank = torch.zeros(len(pictures), dtype=torch.long)
    return Samples(torch.stack([as_tensor(own, model.spec.shape[-1]) for own in pictures]), blank, blank, blank, blank)
