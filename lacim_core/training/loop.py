"""The one training loop. It knows no method by name and touches no file."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.analysis.evaluation import measure
from lacim_core.analysis.metrics import FEWEST_IN_A_GROUP, headline, summarise, worst_group
from lacim_core.analysis.survey import COLUMN, Survey
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.data.store import batch_rows
from lacim_core.errors import TrainingError
from lacim_core.methods.base import Contexts, Step
from lacim_core.methods.pinning import Pinned
from lacim_core.models.embedding import embedded, spec_on
from lacim_core.models.model import Model, channels_last, frozen
from lacim_core.models.plan import Plan
from lacim_core.networks.describing import Backbone
from lacim_core.shortcuts import tags
from lacim_core.system.adam import Adam
from lacim_core.system.transfer import to_device

_REPORTS = 20
_MAX_STEPS_BETWEEN_REPORTS = 500
_WARM_UP = 0.15
_MAX_RESIDENT_VALUES = 250_000_000  # 1 GB
_OPTIMISERS: dict[str, Callable[..., Adam | torch.optim.SGD]] = {
    "adamw": partial(Adam, decoupled_weight_decay=True, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}


def one_cycle(progress: float) -> float:
    """The share of the peak learning rate: a cosine up from 4% through the warm-up, then down to 0."""
    if progress < _WARM_UP:
        return 0.52 - 0.48 * math.cos(math.pi * progress / _WARM_UP)
    return 0.5 + 0.5 * math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))


def _resident(train: Samples, device: torch.device) -> Samples:
    """The whole set on an accelerator, if it is small enough. A larger one is sent a batch at a time."""
    if device.type == "cpu" or len(train) * math.prod(train.shape) > _MAX_RESIDENT_VALUES:
        return train
    return replace(train.loaded(), mask=None).to(device)


class Trainer:
    """Steps a method. Each step's random numbers and rate follow from the seed and the step's number alone,
    so the weights and the optimiser are all the state that resuming needs."""

    def __init__(self, plan: Plan, dataset: Dataset, device: torch.device) -> None:
        self.plan = plan = plan.for_data(dataset)
        self.device, self.options = device, plan.method_options
        backbone = plan.backbone(device)
        spec = spec_on(backbone, dataset.spec) if backbone else dataset.spec
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(plan.recipe.seed)
            method = plan.method_type(spec, self.options)
        if not backbone:
            method.start_from(dataset.train.spread(min(1000, 4 * batch_rows(spec.shape))).loaded().x)
        self.pixels = self.dataset = dataset
        self.train = method.adapt(dataset.train)
        if backbone:
            self._embed(backbone, spec)
        if spec.parts:
            method.start_from(self.train.x)
        self.survey = Survey(plan, dataset, backbone, torch.Generator().manual_seed(plan.recipe.seed))
        self.outcome = self.survey.outcome(self.options if method.balancer else None)
        self._pinned = None
        if self.outcome.cured and self.survey.cures and method.s_layers()[0]:
            self._pinned = Pinned(method, self.survey.cures, self.outcome.cured.head)
        else:  # Only a solved head can take a cure by degrees.
            self.outcome = self.outcome.without_head()
        method.contexts = self._contexts()
        self.train = method.fit(self.train, self.survey.generator)
        amount = self.options.feature_noise * math.sqrt(1000 / len(self.train))
        self._noise = amount * method.encoder.noise(self.train.x).to(device) if len(self.train.shape) == 1 else None
        self.method = channels_last(method.to(device))
        rates = {"lr": self.options.learning_rate, "weight_decay": self.options.weight_decay}
        self.optimiser = _OPTIMISERS[self.options.optimiser](method.parameters(), **rates)
        self.step = 0
        self.history: list[dict[str, Any]] = []
        self.best: dict[str, Tensor] = {}
        self._edges = self.train.weight.double().cumsum(0)
        self._augmented = len(spec.network_shape) > 1
        self._rows = _resident(self.train, device)
        self._terms: dict[str, list[Tensor]] = defaultdict(list)
        self._seconds = 0.0

    @property
    def done(self) -> bool:
        return self.step >= self.options.steps

    @property
    def seconds(self) -> float:
        """Time spent on steps and validation, over every sitting."""
        return self._seconds + (self.history[-1]["seconds"] if self.history else 0.0)

    def advance(self) -> bool:
        """Take one step. Returns whether it added a report to `history`."""
        started = time.perf_counter()
        self._take_step()
        between = min(math.ceil(self.options.steps / _REPORTS), _MAX_STEPS_BETWEEN_REPORTS)
        report = self._report() if self.step % between == 0 or self.done else None
        self._seconds += time.perf_counter() - started
        if report:
            self.history.append(report | {"seconds": round(self.seconds, 3)})
            self._seconds = 0.0
        return report is not None

    def model(self, last: bool = False) -> Model:
        """A copy of the selected weights, or of the last ones, on the CPU."""
        method = deepcopy(self.method).cpu()
        method.zero_grad()
        if self.best and not last:
            method.load_state_dict(self.best)
        return Model(self.plan, frozen(method))

    def current(self) -> Model:
        """The weights as they stand, valid until the next step."""
        return Model(self.plan, self.method.eval())

    @cached_property
    def left_out_validation(self) -> dict[str, Any] | None:
        """Where a solved head was fitted to the validation rows too: their scores from fits that left them out."""
        logits = self.outcome.cured.head.left_out[len(self.dataset.train) :] if self.outcome.cured else None
        if logits is None or not len(logits):
            return None
        return summarise(logits, self.dataset.validation, self.dataset.spec) | {"left_out": True}

    def _embed(self, backbone: Backbone, spec: DataSpec) -> None:
        """Put features in place of the pixels."""
        pixels, data = self.pixels, self.plan.data
        splits = [embedded(backbone, rows, data) for rows in (pixels.train, pixels.validation, pixels.test)]
        self.dataset = Dataset(spec, *splits, priors=pixels.priors, notes=pixels.notes)
        if self.train.x is pixels.train.x:
            self.train = replace(self.train, x=self.dataset.train.x, store=None, mask=None)
        else:  # The method has changed the pictures.
            self.train = embedded(backbone, self.train, data)

    def _contexts(self) -> Contexts:
        finding, train = self.outcome.finding, self.pixels.train
        ignored = [own.rule.k[: len(train)] for own in finding.used]
        known = [own.rule.k[: len(train)] for own in finding.proposals if own.basis == "scanner" and not own.decision]
        if train.context is not None and self.plan.anchor == "none":
            known.append(train.context)
        exact = [(own.id, own.rule.description.name) for own in finding.used] == [(COLUMN, tags.GIVEN)]
        return Contexts(tuple(ignored), tuple(known), exact)

    def _take_step(self) -> None:
        seed = np.random.SeedSequence([self.plan.recipe.seed, self.step]).generate_state(1)[0]
        step = Step(torch.Generator().manual_seed(int(seed)), self.step / self.options.steps)
        draws = torch.rand(self.options.batch_size, generator=step.generator, dtype=torch.float64)
        rows = to_device(torch.searchsorted(self._edges, draws * self._edges[-1]), self._rows.x.device)
        batch = replace(self._rows[rows].loaded(), mask=None).to(self.device)
        if self._augmented:
            batch = replace(batch, x=self.plan.source.augment(batch.x, step.generator))
        elif self._noise is not None and self.options.feature_noise:
            noise = to_device(torch.randn(batch.x.shape, generator=step.generator), self.device)
            batch = replace(batch, x=batch.x + self._noise * noise)
        if not self.method.training:
            self.method.train()
        terms = self.method.losses(batch, step)
        if self.options.schedule == "one-cycle":
            self.optimiser.param_groups[0]["lr"] = self.options.learning_rate * one_cycle(step.progress)
        if not self.method.solved:
            self.optimiser.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            self.optimiser.step()
            if self._pinned:
                self._pinned.restore()
        for name, value in terms.items():
            self._terms[name].append(value.detach())
        self.step += 1

    def _report(self) -> dict[str, Any]:
        losses = {name: float(torch.stack(values).mean()) for name, values in self._terms.items()}
        self._terms.clear()
        validation = self.left_out_validation or measure(self.current(), self.dataset.validation)
        # Weights can be finite and still so large that the outputs are not.
        numbers_finite = all(map(math.isfinite, [*losses.values(), headline(validation)]))
        if not numbers_finite or not all(parameter.isfinite().all() for parameter in self.method.parameters()):
            raise TrainingError(f"training diverged by step {self.step}: lower learning_rate or the loss weights")
        report: dict[str, Any] = {
            "step": self.step,
            "losses": losses,
            "environments": {environment["name"]: headline(environment) for environment in validation["environments"]},
            "worst-group": headline(worst := worst_group(validation, FEWEST_IN_A_GROUP)),
            "worst": {key: worst[key] for key in ("label", "context", "name", "count") if key in worst},
        }
        if (rule := self.options.selection) == "oracle":
            report["oracle"] = headline(measure(self.current(), self.dataset.test))
        if rule != "last" and all(report[rule] >= earlier[rule] for earlier in self.history):
            self.best = {name: value.detach().cpu().clone() for name, value in self.method.state_dict().items()}
        return report
