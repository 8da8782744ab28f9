"""Find groups of similar pictures on which a classifier fails, from their features and its errors alone.

Within each class, a ridge regression from the features to the errors ranks the pictures, each by a fit that leaves it
out. A slice is the top of that ranking. Shuffling the errors says how good a slice chance alone would give.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacim_core.auditing.report import Gallery
from lacim_core.auditing.scores import Scored
from lacim_core.data import splits
from lacim_core.data.samples import Samples
from lacim_core.data.statistics import SIGNIFICANCE
from lacim_core.models.embedding import embedded
from lacim_core.networks import backbones
from lacim_core.shortcuts.ridge import Ridge

_COMPONENTS = (4, 16, 48)
_SHUFFLES = 399
_FEWEST, _LARGEST_SHARE = 8, 0.75  # of a class
_FEWEST_IN_A_CLASS = 2 * _FEWEST
_MOST_IN_A_CLASS = 3
_NEARLY = 0.8
_SHOWN = 16  # pictures of a slice


@dataclass(frozen=True)
class Slice:
    label: int
    rows: list[int]  # the most typical first
    p_value: float  # corrected for every class and every cut that was tried


def slices_of(scored: Scored, data: Path | None, notes: list[str]) -> tuple[list[dict[str, Any]] | None, list[Gallery]]:
    """Each as JSON and in pictures, the worst first. None if they could not be looked for."""
    wrong, store, keys = scored.wrong, scored.library.store, torch.tensor(scored.rows)
    # Pictures of one subject would pass for a slice of their own.
    single = np.unique(scored.subject, return_index=True)[1]
    y = torch.from_numpy(splits.codes(scored.labels)[single])
    if y.bincount().max() < _FEWEST_IN_A_CLASS:
        notes.append(f"Slices were not looked for, since no class has {_FEWEST_IN_A_CLASS} subjects.")
        return None, []
    try:
        backbone = backbones.load(backbones.DEFAULT, in_parts=True)  # as for the forecast, so that one pass serves both
        features = embedded(backbone, Samples(keys[single], y, y, keys[single], y, store=store), data).x
    except backbones.MissingBackbone as error:
        notes.append(f"Slices were not looked for, since {error}.")
        return None, []
    slices = find_slices(features.chunk(backbone.parts, 1)[0], y, torch.from_numpy(wrong[single]))
    taken = {int(single[row]) for one in slices for row in one.rows}
    found = []
    for one in slices:
        own = single[one.rows]
        label = scored.labels[own[0]]
        rest = [index for index, other in enumerate(scored.labels) if other == label and index not in taken]
        about = {
            "label": label,
            **scored.score(own),
            "rest_accuracy": float(1 - wrong[rest].mean()),
            "p_value": one.p_value,
            "mostly": _mostly(scored.columns, own, rest),
            "files": [scored.files[index].name for index in own],
        }
        shown = own[:: max(len(own) // _SHOWN, 1)][:_SHOWN]
        found.append((about, Gallery(list(store.load(keys[shown])[0]), list(map(scored.caption, shown)))))
    found.sort(key=lambda pair: pair[0]["accuracy"])
    return [about for about, _ in found], [gallery for _, gallery in found]


def _mostly(columns: dict[str, list[str]], own: np.ndarray, rest: list[int]) -> dict[str, Any] | None:
    """The recorded value that most sets a slice apart from the rest of its class, if one does."""
    options = []
    for name, cells in columns.items():
        inside, outside = np.array(cells)[own], np.array(cells)[rest]
        for value in np.unique(inside):
            share = float((inside == value).mean())
            options.append(
                (share - float((outside == value).mean()), {"by": name, "value": str(value), "share": share})
            )
    gap, best = max(options, key=lambda option: option[0], default=(0, None))
    return best if gap >= 0.4 else None


def find_slices(features: Tensor, y: Tensor, wrong: Tensor) -> list[Slice]:
    """`features` is (N, D), and `y` and `wrong` are (N,)."""
    generator, found = torch.Generator().manual_seed(0), []
    left = {label: (y == label).nonzero()[:, 0] for label in y.unique().tolist()}
    chance = None
    for _ in range(_MOST_IN_A_CLASS):
        tried = {
            label: _best(features[rows], wrong[rows].float(), generator)
            for label, rows in left.items()
            if len(rows) >= _FEWEST_IN_A_CLASS and wrong[rows].any()
        }
        if not tried:
            break
        chance = torch.stack([gains[1:] for gains, _ in tried.values()]).amax(0) if chance is None else chance
        earlier, left = left, {}
        for label, (gains, top) in tried.items():
            if (p_value := (1 + int((chance >= gains[0]).sum())) / (1 + _SHUFFLES)) <= SIGNIFICANCE:
                rows = earlier[label]
                found.append(Slice(label, rows[top].tolist(), p_value))
                left[label] = rows[~torch.isin(rows, rows[top])]
    return found


def _best(features: Tensor, wrong: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """The best slice's log-likelihood ratio, for the true errors and then for each shuffle; and the true one's rows."""
    count = len(wrong)
    errors = torch.stack([wrong, *(wrong[torch.randperm(count, generator=generator)] for _ in range(_SHUFFLES))], 1)
    centred, ridge = errors - wrong.mean(), Ridge(features, torch.ones(count), max(_COMPONENTS))
    sizes, total = torch.arange(1.0, count + 1)[:, None], wrong.sum()
    allowed = (sizes >= _FEWEST) & (sizes <= _LARGEST_SHARE * count)
    gains, tops = [], []
    for components in _COMPONENTS:
        axes, variances = ridge.rotated[:, :components], ridge.variances[:components]
        shrunk = axes / (variances + variances.mean() + 1e-6) / count
        held_out = shrunk @ (axes.T @ centred) - (shrunk * axes).sum(1, keepdim=True) * centred
        order = held_out.argsort(dim=0, descending=True, stable=True)
        inside = errors.gather(0, order).cumsum(0)
        gain = _fit(inside, sizes) + _fit(total - inside, count - sizes) - _fit(total, sizes[-1])
        gain = torch.where(allowed & (inside / sizes > total / count), gain, 0)
        gains.append(gain.amax(0))
        # The shortest cut that is nearly as good: a longer one reaches for stray errors, and takes unlike pictures too.
        cut = int((gain[:, 0] >= _NEARLY * gain[:, 0].max()).long().argmax())
        tops.append(order[: cut + 1, 0])
    table = torch.stack(gains)
    return table.amax(0), tops[int(table[:, 0].argmax())]


def _fit(errors: Tensor, size: Tensor) -> Tensor:
    """The log-likelihood of so many errors, at their own rate."""
    rate = errors / size.clamp_min(1)
    return torch.xlogy(errors, rate) + torch.xlogy(size - errors, 1 - rate)
