"""Where a brain model looks, and whether its maps deserve trust."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from lacim_core.analysis import saliency
from lacim_core.data.samples import Samples
from lacim_core.domains.brains.registration import template
from lacim_core.models.model import Model, frozen

GROUP_SCANS = 24  # half of those whose mean map a result describes
_SAME = 0.99  # a correlation at which no difference can be seen


def mean_map(model: Model, samples: Samples) -> np.ndarray:
    """The mean gradient map. Each scan's is scaled to sum to 1 first, so that none outweighs the rest."""
    maps = torch.cat([saliency.gradient_maps(model, x) for x in samples.batches()])
    return (maps / maps.sum((1, 2, 3), keepdim=True).clamp_min(1e-30)).mean(0).numpy()


def density(values: np.ndarray, region: np.ndarray) -> float:
    """How many times denser a map is in a region than in the rest of the brain."""
    size = np.abs(values)
    return float(size[region].mean() / max(size[template.brain(len(size)) & ~region].mean(), 1e-30))


def outside_share(values: np.ndarray) -> float:
    return saliency.share_within(torch.from_numpy(values), torch.from_numpy(~template.brain(len(values))))


def where_it_looks(model: Model, samples: Samples, region: np.ndarray | None) -> dict[str, float]:
    """`region` is where the label is known to come from."""
    values = mean_map(model, shown := samples[: 2 * GROUP_SCANS])
    found = {
        "outside_brain": outside_share(values),
        "ventricle_density": density(values, template.around_ventricles(len(values))),
        "count": len(shown),
    }
    return found if region is None else found | {"true_region_density": density(values, region)}


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two maps inside the brain."""
    a, b = (values[template.brain(len(values))] for values in (first, second))
    return float(np.corrcoef(a, b)[0, 1]) if a.std() and b.std() else 0.0


def are_one(maps: Sequence[np.ndarray]) -> bool:
    """Whether two models give the same map, as two that share a solved fit do. That is one finding, and not two."""
    return len(maps) == 2 and agreement(*maps) >= _SAME


def randomised(model: Model) -> Model:
    """The same network with each layer's weights shuffled. A map that survives this shows the scan, not the model
    (Adebayo et al. 2018)."""
    method, generator = deepcopy(model.method), torch.Generator().manual_seed(0)
    for parameter in method.parameters():
        order = torch.randperm(parameter.numel(), generator=generator)
        parameter.data = parameter.data.flatten()[order].view(parameter.shape)
    return replace(model, method=frozen(method))
