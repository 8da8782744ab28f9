"""Helpers that several test files share."""

import os
import time
from dataclasses import dataclass
from unittest import mock

import pytest
import torch

from lacim_core.config.options import build
from lacim_core.config.recipe import Recipe
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import DataSpec, Prepared, Samples
from lacim_core.data.source import Source
from lacim_core.methods import METHODS
from lacim_core.models.plan import Plan
from lacim_core.training import loop
from lacim_core.training.loop import Trainer


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@dataclass(frozen=True)
class Given(Source):
    """A source for a dataset that the test made itself."""

    dataset: Dataset

    def build(self, seed, data=None):
        return self.dataset

    def prepare(self, item, name, context=None):
        return Prepared(item, name)


def trainer_for(method, dataset, device="cpu", **options):
    method_type = METHODS[method]
    if method == "lacim-anchored":
        of_volumes = "stencil" if options.get("network") == "paper" else "scanner"
        options.setdefault("decoder", {1: "joint", 3: "stencil", 4: of_volumes}[len(dataset.spec.shape)])
    plan = Plan(Recipe("toy", method), Given(dataset), method_type, build(method_type.options_type, options))
    return Trainer(plan, dataset, torch.device(device))


def finish(trainer, reports=1):
    """Each report scores the whole validation set, which changes no weight."""
    with mock.patch.object(loop, "_REPORTS", reports):
        while not trainer.done:
            trainer.advance()
    return trainer


def assemble(draw, shape, classes, contexts, rates, size):
    """`draw(y, context, generator)` gives x. The context is the label's usual one at each environment's rate."""
    generator, parts = torch.Generator().manual_seed(0), []
    plan = [(index, rate, size) for index, rate in enumerate(rates)]
    plan += [(index, rate, max(size // 10, 24)) for index, rate in enumerate(rates)] + [(-1, 0.1, max(size // 4, 24))]
    for index, rate, count in plan:
        y = torch.arange(count) % classes
        other = torch.randint(1, contexts, (count,), generator=generator)
        context = (y + other * (torch.rand(count, generator=generator) > rate)) % contexts
        subject = torch.arange(count) + sum(map(len, parts))
        environment, ds = torch.full((count,), index), torch.full((count, 1), rate)
        parts.append(Samples(draw(y, context, generator), y, environment, subject, torch.ones(count), context, ds))
    names = [
        tuple(f"{letter}{i}" for i in range(n))
        for letter, n in zip("yke", (classes, contexts, len(rates)), strict=True)
    ]
    spec = DataSpec(shape, *names, ("rate",), tuple((rate,) for rate in rates))
    return Dataset(spec, Samples.join(parts[: len(rates)]), Samples.join(parts[len(rates) : -1]), parts[-1])


def toy(shape):
    """Three classes, contexts and environments. The label is the brightness of the first half of the input."""

    def draw(y, context, generator):
        x = 0.1 * torch.rand(len(y), *shape, generator=generator)
        half = shape[-1] // 2
        x[..., :half] += 0.4 * y.view(-1, *[1] * len(shape))
        x[..., half:] += 0.1 * context.view(-1, *[1] * len(shape))
        return x

    return assemble(draw, shape, 3, 3, (0.8, 0.5, 0.3), 60)


def two_cues(rates=(0.95, 0.8), size=4000):
    """Vectors: coordinate 0 is a cause that is right 75% of the time everywhere; coordinate 1 is the context."""

    def draw(y, context, generator):
        cause = y ^ (torch.rand(len(y), generator=generator) < 0.25).long()
        return torch.stack([cause, context], 1) * 2.0 - 1 + 0.05 * torch.randn(len(y), 2, generator=generator)

    return assemble(draw, (2,), 2, 2, rates, size)
