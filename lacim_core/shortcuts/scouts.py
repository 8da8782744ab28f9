"""Easy rules for the label, each of which might be a shortcut. Nothing here knows what a shortcut looks like."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from lacim_core.data.samples import Samples
from lacim_core.networks.scout import Scout, shrinking, shrunk
from lacim_core.shortcuts.groups import means_within
from lacim_core.shortcuts.ridge import Ridge, own_spread, spread_of
from lacim_core.shortcuts.rules import Describe, Description, Rule
from lacim_core.system import progress

_SNAPSHOTS = (40, 200)  # steps after which the scout's filters are used
_BATCH, _RATE = 64, 0.02
_PATIENCE = 0.3  # the loss is -p^q: near 0 it is the cross-entropy, and at 1 it soonest gives up on a row
_PENALTIES = (30, 1, 0.03, 0.001)
_SETTLED_PENALTY, _MOST_REFITS = 0.03, 6
_COMPONENTS = (1, 2, 4, 8)
_COLUMNS = 4
_THUMBNAIL, _PARTS = 7, 3  # cells a side


def candidates(
    descriptions: list[Description], y: Tensor, environment: Tensor, weight: Tensor, classes: int
) -> Iterator[Rule]:
    """Fits to the label, each fitted again to its own answers until they settle.

    A fit to the label mixes the shortcut with a little of the subject, or with another shortcut. Its own answers split
    the inputs where there is a gap between them, and refitting finds that gap.
    """
    for description in descriptions:
        # Without each environment's own look, or the widest gap would be the one between them.
        values = description.values - means_within(
            description.values - means_within(description.values, y), environment
        )
        even = Ridge(values, torch.ones(len(y)), description.components)
        weighted = even if weight.min() == weight.max() else Ridge(values, weight, description.components)
        starts = [(weighted.fit(y, classes, penalty), penalty) for penalty in _PENALTIES]
        if description.components is None:
            for column in _telling(values, y, weight, classes):
                fit = Ridge(values[:, [column]], weight).fit(y, classes, 0)
                only = torch.zeros(values.shape[1], classes).index_copy(0, torch.tensor([column]), fit.weight)
                starts.append((replace(fit, weight=only), 1))
        for fit, penalty in starts:
            yield Rule.of(description, fit)
            for _ in range(_MOST_REFITS):
                k = fit.held_out.argmax(1)
                fit = even.fit(k, classes, min(penalty, _SETTLED_PENALTY))
                if torch.equal(fit.held_out.argmax(1), k):
                    break
            yield Rule.of(description, fit)


def _telling(values: Tensor, y: Tensor, weight: Tensor, classes: int) -> list[int]:
    """The few columns whose means differ most between the classes."""
    standard = (values - weight @ values / weight.sum()) / spread_of(values)
    sums = torch.zeros(classes, values.shape[1]).index_add(0, y, weight[:, None] * standard)
    between = (sums.square() / y.bincount(weight, classes).clamp_min(1e-8)[:, None]).sum(0)
    return between.argsort(descending=True)[:_COLUMNS].tolist()


def describe(train: Samples, y: Tensor, weight: Tensor, classes: int, generator: torch.Generator) -> list[Description]:
    """Images and volumes by a thumbnail and a scout's filters. Vectors by themselves and their first principal
    components. `weight` says how often the scout is shown each row."""
    return [found for stage in in_stages(train, y, weight, classes, generator) for found in stage]


def in_stages(
    train: Samples, y: Tensor, weight: Tensor, classes: int, generator: torch.Generator
) -> Iterator[list[Description]]:
    """`describe`, cheapest first. The scout trains on only if the next stage is asked for."""
    if len(train.shape) == 1:
        yield _of_vectors(train.x)
        return
    found = [Description("thumbnail", thumbnail, slice(None), train.mapped(thumbnail)[0])]
    if shrinking(train.shape) > 1:  # The scout does not see it.
        centre = (detail := train.mapped(fine_detail)[0]).mean(0)
        function = partial(_detail_about, centre)
        found.append(Description("fine detail", function, slice(None), _with_squares(detail - centre)))
    for steps, scout in zip(_SNAPSHOTS, trained_scouts(train, y, weight, classes, generator, _SNAPSHOTS), strict=True):
        values = train.mapped(function := partial(_filters, scout))[0]
        for depth, columns in enumerate(Scout.COLUMNS, 1):
            found.append(Description(f"scout, layer {depth}, {steps} steps", function, columns, values[:, columns]))
        yield found
        found = []


def plain(train: Samples) -> list[Description]:
    """Descriptions in which no label had a say: a trained scout's filters would remember some of the wrong ones."""
    if len(train.shape) == 1:
        return _of_vectors(train.x)[:1]
    scout = _new_scout(train.shape, 2, 0).requires_grad_(False).eval()
    functions: dict[str, Describe] = {"thumbnail": thumbnail, "random filters": partial(_filters, scout)}
    found = zip(functions.items(), train.mapped(*functions.values()), strict=True)
    return [Description(name, function, slice(None), values) for (name, function), values in found]


def unsupervised(train: Samples) -> Tensor:
    """(N, D): the `plain` descriptions side by side."""
    return torch.cat([description.values for description in plain(train)], 1)


def trained_scouts(
    train: Samples, y: Tensor, weight: Tensor, classes: int, generator: torch.Generator, snapshots: tuple[int, ...]
) -> Iterator[Scout]:
    """One scout, frozen after each number of steps. Its loss gives up on the rows that it gets wrong (Zhang and
    Sabuncu's generalised cross-entropy), so it keeps to the easiest rule."""
    scout = _new_scout(train.shape, classes, int(torch.randint(2**31, (), generator=generator)))
    optimiser = torch.optim.Adam(scout.parameters(), _RATE, fused=True)
    # All are drawn first, so that later draws are the same wherever the scout is stopped.
    size = _BATCH if len(train.shape) == 3 else _BATCH // 4
    batches = [torch.multinomial(weight, size, True, generator=generator) for _ in range(snapshots[-1])]
    for step, rows in enumerate(batches, 1):
        right = scout(train[rows].loaded().x).log_softmax(2)[:, torch.arange(len(rows)), y[rows]]
        optimiser.zero_grad()
        (-(_PATIENCE * right).exp()).mean(1).sum().backward()
        optimiser.step()
        if step % 20 == 0:
            progress.report("Looking for a shortcut", step, snapshots[-1])
        if step in snapshots:
            yield deepcopy(scout).requires_grad_(False).eval()


def _new_scout(shape: tuple[int, ...], classes: int, seed: int) -> Scout:
    """With torch's usual first weights, but from a generator of its own: the server's threads share the global one."""
    with torch.device("meta"):
        scout = Scout(shape, classes)
    scout, generator = scout.to_empty(device="cpu"), torch.Generator().manual_seed(seed)
    for layer in scout.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, math.sqrt(5), generator=generator)
            bound = layer.weight[0].numel() ** -0.5
            nn.init.uniform_(layer.bias, -bound, bound, generator)  # type: ignore[arg-type]
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            layer.reset_parameters()
    return scout


def _of_vectors(x: Tensor) -> list[Description]:
    """Each column in its own spread, since a user's may be in any units."""
    describe = partial(_first_columns, own_spread(x))
    values, counts = describe(x), [count for count in _COMPONENTS if count < x.shape[1]]
    found = [Description(f"principal components: {count}", describe, slice(None), values, count) for count in counts]
    return [Description("all values", describe, slice(None), values), *found]


def _first_columns(spread: Tensor, x: Tensor) -> Tensor:
    return x[:, : len(spread)] / spread


def thumbnail(x: Tensor) -> Tensor:
    return shrunk(x, math.ceil(max(x.shape[2:]) / _THUMBNAIL)).flatten(1)


def fine_detail(x: Tensor) -> Tensor:
    """How much neighbours differ, along each axis and in each part of an input."""
    parts = (shrunk(x.diff(dim=axis).abs(), math.ceil(max(x.shape[2:]) / _PARTS)) for axis in range(2, x.dim()))
    return torch.cat([part.flatten(1) for part in parts], 1).add(1e-3).log()


def _detail_about(centre: Tensor, x: Tensor) -> Tensor:
    return _with_squares(fine_detail(x) - centre)


def _with_squares(values: Tensor) -> Tensor:
    """Least squares on an amount alone can never pick out the middle one of three levels."""
    return torch.cat([values, values.square()], 1)


def _filters(scout: Scout, x: Tensor) -> Tensor:
    return torch.cat([torch.cat(scout.describe(part), 1) for part in x.split(128)])
