"""Where a brain model looks, and whether its maps deserve trust."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from lacim_core.analysis import saliency
from lacim_core.data.samples import Samples
from lacim_core.domains.brains.maps import groups
from lacim_core.domains.brains.registration import quality, template
from lacim_core.models.model import Model, frozen

_DESCRIBED = 48  # scans whose mean map a result describes
_SAME = 0.99  # a correlation at which no difference can be seen


def density(values: np.ndarray, region: np.ndarray) -> float:
    """How many times denser a map is in a region than in the rest of the brain."""
    size = np.abs(values)
    return float(size[region].mean() / max(size[template.brain(len(size)) & ~region].mean(), 1e-30))


def outside_share(values: np.ndarray) -> float:
    return saliency.share_within(torch.from_numpy(values), torch.from_numpy(~template.brain(len(values))))


def where_it_looks(model: Model, samples: Samples, region: np.ndarray | None) -> dict[str, float]:
    """`region` is where the label is known to come from."""
    shown = samples[:_DESCRIBED]
    values = groups.subject_maps(model, shown).mean(0).numpy()
    found = {
        "outside_brain": outside_share(values),
        "ventricle_density": density(values, template.around_ventricles(len(values))),
        "count": len(shown),
    }
    return found if region is None else found | {"true_region_density": density(values, region)}


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two maps inside the brain."""
    return quality.correlation(first, second, template.brain(len(first)))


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
