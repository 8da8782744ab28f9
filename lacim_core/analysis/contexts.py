"""A dataset's contexts, recorded or found, and what real swaps between them do to some models."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from lacim_core.analysis.gallery import fair_sample
from lacim_core.analysis.metrics import score, summarise
from lacim_core.analysis.scenes import Cutout
from lacim_core.analysis.survey import Survey
from lacim_core.data.dataset import Dataset
from lacim_core.data.pixels import as_tensor
from lacim_core.data.samples import NOT_RECORDED, Samples
from lacim_core.errors import InputError
from lacim_core.models import held_out
from lacim_core.models.model import Model
from lacim_core.models.results import rules_of
from lacim_core.readers.images import read_picture
from lacim_core.shortcuts.forecast import Forecast, shares_shortcut
from lacim_core.shortcuts.groups import counts
from lacim_core.shortcuts.rules import usual_contexts
from lacim_core.system import progress
from lacim_core.system.cache import Cache, cache_for

MOST_SWAPPED = 100  # test pictures, each of which must first be cut out
MOST_CONTEXTS, DONORS = 4, 4
_EXAMPLES = 12
_LARGEST_DONOR = 0.3  # share of its picture that a donor's subject may take, if there is a choice


@dataclass(frozen=True, eq=False)
class Contexts:
    dataset: Dataset
    names: list[str]
    examples: list[list[int]]  # each context's training rows
    usual: list[int]  # each class's context
    test: Tensor | None  # (N,) each test row's context. It is None if the contexts only stand for the classes
    kept: Cache | None  # of masks
    rule: str = ""  # the id of the rule, if they were found and not recorded
    masks: Path | None = None  # the folder of those that the user has corrected, by their files' codes
    _scenes: dict[tuple[int, int], Image.Image] = field(default_factory=dict)

    @classmethod
    def of(cls, models: Sequence[Model], dataset: Dataset) -> "Contexts":
        """The recorded context, or the last model's rule, or for want of both each class's own background."""
        train, spec, data = dataset.train, dataset.spec, models[-1].plan.data
        kept = cache_for(data, "masks") if data and dataset.inventory else None
        recorded = [index for index, name in enumerate(spec.contexts) if name != NOT_RECORDED]
        ruled = next(((model, rule) for model in reversed(models) if (rule := _leading_rule(model))), None)
        partly = NOT_RECORDED in spec.contexts
        if train.context is not None and len(recorded) > 1 and not (ruled and partly):
            usual = usual_contexts(train.context, train.y, len(spec.contexts)).tolist()
            examples = _first(train.context, spec.contexts)
            return cls(dataset, list(spec.contexts), examples, usual, dataset.test.context, kept)
        if ruled and (found := _by_rule(*ruled, dataset)):
            names, rule = [own["name"] for own in ruled[1]["sides"]], ruled[1]
            return cls(dataset, names, found[0], rule["usual"], found[1], kept, rule["id"])
        names = [f"{name} background" for name in spec.classes]
        return cls(dataset, names, _first(train.y, spec.classes), list(range(len(names))), None, kept)

    def shares_shortcut(self, forecast: Forecast) -> bool:
        """Whether about as few test rows are exceptions as in the training set that the forecast came from."""
        if self.test is None:
            return True
        sizes: dict[str, list[int]] = defaultdict(list)
        for group in forecast["groups"]:
            sizes[group["label"]].append(group["count"])
        trained = sum(map(max, sizes.values())) / max(sum(map(sum, sizes.values())), 1)
        y = self.dataset.test.y
        if self.rule:
            usual = torch.tensor(self.usual)[y.clamp_max(len(self.usual) - 1)]
            tested = (self.test == usual).float().mean()
        else:
            tested = counts(self.test, y, len(self.names)).amax(1).sum() / len(self.test)
        return shares_shortcut(trained, float(tested), len(self.test), len(self.names))

    @cached_property
    def shown(self) -> list[int]:
        """The contexts that subjects are put in."""
        return [context for context, rows in enumerate(self.examples) if rows][:MOST_CONTEXTS]

    def original(self, rows: Samples, row: int) -> Any:
        """Its file, if it has one, and otherwise its pixels."""
        paths = self.dataset.inventory.paths if self.dataset.inventory else ()
        return paths[int(rows.x[row])] if paths else rows[[row]].loaded().x[0]

    def cutout(self, rows: Samples, row: int) -> Cutout:
        painted, inventory = None, self.dataset.inventory
        if self.masks and inventory and (path := self.masks / f"{inventory.of(rows[[row]])[0].code}.png").exists():
            painted = read_picture(path).image
        return Cutout.of(self.original(rows, row), self.kept, painted)

    def scene(self, context: int, turn: int = 0) -> Image.Image:
        """A training picture's surroundings. Each `turn` takes one with a small subject, from a few of its own."""
        if (key := (context, turn % DONORS)) not in self._scenes:
            tried = []
            for row in self.examples[context][key[1] :: DONORS] or self.examples[context][:1]:
                mask = (donor := self.cutout(self.dataset.train, row)).mask
                tried.append((bool(mask.doubt) + float(mask.values.mean()), donor))
                if tried[-1][0] < _LARGEST_DONOR:
                    break
            self._scenes[key] = min(tried, key=lambda own: own[0])[1].scene()
        return self._scenes[key]

    def swaps(self, subject: Cutout, turn: int = 0) -> list[Image.Image]:
        return [subject.into(self.scene(context, turn)) for context in self.shown]

    def sample(self) -> list[int]:
        """The test rows that are swapped for a rate."""
        test = self.dataset.test
        groups = test.y * len(self.names) + (0 if self.test is None else self.test)
        return fair_sample(range(len(test)), groups, MOST_SWAPPED)

    def flips(self, models: Sequence[Model]) -> Tensor:
        """(models, sample) whether the answer depends on the context that the subject is put in."""
        found, rows = [], self.sample()
        for turn, row in progress.counted("Swapping surroundings", enumerate(rows), len(rows)):
            pictures = self.swaps(self.cutout(self.dataset.test, row), turn)
            answers = (model.over(_as_rows(pictures, model), model.logits).argmax(1) for model in models)
            found.append([len(own.unique()) > 1 for own in answers])
        return torch.tensor(found).T

    def flip_rate(self, flips: Tensor) -> dict[str, Any]:
        """One model's row of `flips`, as a score."""
        return score(flips, self.dataset.test[self.sample()], weighted=False)

    def groups(self, model: Model) -> dict[str, Any]:
        """The model's test summary, with a group for each class and context."""
        test = replace(self.dataset.test, context=self.test)
        return summarise(model.over(test, model.logits), test, replace(model.spec, contexts=tuple(self.names)))

    def mean_z(self, model: Model, context: int) -> Tensor:
        return model.encode(model.embedded(self.dataset.train[self.examples[context]]).loaded().x)[1].mean(0)


def _leading_rule(model: Model) -> dict[str, Any] | None:
    rules = [rule for rule in rules_of(model.result) if "test_sides" in rule]
    wanted = (model.result.get("forecast") or {}).get("rule")
    return min(rules, key=lambda rule: rule["id"] != wanted, default=None)


def _by_rule(model: Model, rule: dict[str, Any], dataset: Dataset) -> tuple[list[list[int]], Tensor] | None:
    """Each context's training rows, and each test row's context: as the model saved them, or else read anew."""
    frozen, inventory = model.frozen, dataset.inventory
    contexts, examples = [int(digit, 36) for digit in rule["test_sides"]], [own["rows"] for own in rule["sides"]]
    if frozen is None or inventory is None:
        return (examples, torch.tensor(contexts)) if len(contexts) == len(dataset.test) and not dataset.caveat else None
    train, test = (
        [frozen.digests[key // frozen.variants] for key in frozen.tensors[f"{split}/x"].tolist()]
        for split in ("train", "test")
    )
    saved, today = dict(zip(test, contexts, strict=True)), [file.digest for file in inventory.of(dataset.test)]
    places = {file.digest: row for row, file in enumerate(inventory.of(dataset.train))}
    if saved.keys() >= set(today) and not dataset.is_only_test:
        rows = [[places[train[row]] for row in own if train[row] in places] for own in examples]
        return rows, torch.tensor([saved[digest] for digest in today])
    try:
        survey = Survey.of(model.plan, held_out.own_dataset(model), model.device)
        proposal = survey.outcome(model.plan.method_options).rule(rule["id"])
    except InputError:  # Its own data is not at hand.
        return None
    if proposal is None or proposal.rule.contexts != len(examples):
        return None
    k, trained = (survey.contexts_of(proposal, rows) for rows in (dataset.test, dataset.train[: 20 * _EXAMPLES]))
    return None if k.min() < 0 else (_first(trained, [own["name"] for own in rule["sides"]]), k)


def _first(codes: Tensor, names: Sequence[str]) -> list[list[int]]:
    return [
        [] if name == NOT_RECORDED else (codes == index).nonzero()[:_EXAMPLES, 0].tolist()
        for index, name in enumerate(names)
    ]


def _as_rows(pictures: Sequence[Image.Image], model: Model) -> Samples:
    """So that their features are kept on disk."""
    return Samples.unlabelled(torch.stack([as_tensor(own, model.spec.shape[-1]) for own in pictures]))
