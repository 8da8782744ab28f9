"""The two models' contexts, and what real swaps do to them, worked out once for all visitors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor

from lacim_core.analysis.contexts import Contexts
from lacim_core.models.model import Model
from ui.shell import data, locations
from ui.shell.data import Side

_known: "WeakKeyDictionary[Model, dict[int, Contexts]]" = WeakKeyDictionary()
_measured: "WeakKeyDictionary[Contexts, dict[str, Any]]" = WeakKeyDictionary()


def of(sides: Sequence[Side]) -> Contexts:
    models, dataset = [side.model for side in sides], data.trained_on(sides[0].model)
    kept, partner = _known.setdefault(models[0], {}), data.BY_CONTENT[Model](models[-1])
    if partner not in kept or kept[partner].dataset is not dataset:
        held = locations.holding(models[0].plan)
        kept[partner] = replace(Contexts.of(models, dataset), masks=held.masks if held else None)
    return kept[partner]


def has_flips(sides: Sequence[Side]) -> bool:
    return _measured.get(known := of(sides), {}).get("masks") == _corrected(known)


def flips(sides: Sequence[Side]) -> Tensor:
    """(sides, the contexts' sample)."""
    if not has_flips(sides):
        with locations.progress_shown():
            _measured.setdefault(of(sides), {})["flips"] = of(sides).flips([side.model for side in sides])
            _measured[of(sides)]["masks"] = _corrected(of(sides))
    return _measured[of(sides)]["flips"]


def _corrected(known: Contexts) -> list[tuple[str, int]]:
    """It changes whenever a mask does."""
    return sorted((path.name, path.stat().st_mtime_ns) for path in known.masks.glob("*.png")) if known.masks else []


def groups(sides: Sequence[Side]) -> list[dict[str, Any]]:
    """Each model's test summary, by class and side."""
    if "groups" not in (kept := _measured.setdefault(known := of(sides), {})) or kept["groups"][0] != known.names:
        with locations.progress_shown():
            kept["groups"] = known.names, [known.groups(side.model) for side in sides]
    return kept["groups"][1]
