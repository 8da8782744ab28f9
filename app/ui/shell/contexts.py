"""The sides of the two models' context, and what real swaps do to them, worked out once for all visitors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor

from lacim_core.analysis.contexts import Contexts
from lacim_core.models.model import Model
from ui.shell import data, decisions, locations
from ui.shell.data import Side

_known: "WeakKeyDictionary[Model, dict[int, Contexts]]" = WeakKeyDictionary()
_measured: "WeakKeyDictionary[Contexts, dict[str, Any]]" = WeakKeyDictionary()


def of(sides: Sequence[Side]) -> Contexts:
    models, dataset = [side.model for side in sides], data.trained_on(sides[0].model)
    kept, partner = _known.setdefault(models[0], {}), data.BY_CONTENT[Model](models[-1])
    if partner not in kept or kept[partner].dataset is not dataset:
        kept[partner] = Contexts.of(models, dataset)
    found = kept[partner]
    named = decisions.names(models[-1].plan, dataset, found.rule) if found.rule else None
    if named and named != found.names and len(named) == len(found.names):
        kept[partner] = replace(found, names=named)
        _measured[kept[partner]] = _measured.get(found, {})
    return kept[partner]


def can_be_cut_out(sides: Sequence[Side]) -> bool:
    if "cut" not in (kept := _measured.setdefault(known := of(sides), {})):
        kept["cut"] = known.can_be_cut_out(sides[-1].model)
    return kept["cut"]


def has_flips(sides: Sequence[Side]) -> bool:
    return "flips" in _measured.get(of(sides), {})


def flips(sides: Sequence[Side]) -> Tensor:
    """(sides, the contexts' sample)."""
    if not has_flips(sides):
        with locations.progress_shown():
            _measured.setdefault(of(sides), {})["flips"] = of(sides).flips([side.model for side in sides])
    return _measured[of(sides)]["flips"]


def groups(sides: Sequence[Side]) -> list[dict[str, Any]]:
    """Each model's test summary, by class and side."""
    if "groups" not in (kept := _measured.setdefault(known := of(sides), {})) or kept["groups"][0] != known.names:
        with locations.progress_shown():
            kept["groups"] = known.names, [known.groups(side.model) for side in sides]
    return kept["groups"][1]
