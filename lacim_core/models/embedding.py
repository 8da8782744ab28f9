"""Pass images through a frozen backbone, each only once."""

import hashlib
from collections import OrderedDict
from copy import deepcopy
from dataclasses import replace
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.networks.backbones import Backbone
from lacim_core.system import progress
from lacim_core.system.cache import Cache, cache_folder

_RECENT = 4096
_recent: OrderedDict[tuple[str, bytes], Tensor] = OrderedDict()
_lock = Lock()


def features(backbone: Backbone, x: Tensor) -> Tensor:
    """One image at a time, so that no answer depends on its batch. Models that share a backbone share the work."""
    rows = []
    for image in x.detach():
        key = backbone.name, _digest(image)
        if (row := _recent.get(key)) is None:
            row = backbone(image[None])[0]
            with _lock:
                _recent[key] = row
                if len(_recent) > _RECENT:
                    _recent.popitem(last=False)
        rows.append(row)
    return torch.stack(rows)


def embedded(backbone: Backbone, samples: Samples, device: torch.device | None = None) -> Samples:
    """The samples with features in place of images. They are cached on disk by the pixels that they came from."""
    if len(samples.shape) == 1:
        return samples
    if device is not None and device.type != "cpu":
        backbone = deepcopy(backbone).to(device)
    cache, rows = Cache(cache_folder() / f"features-{backbone.name}.sqlite"), torch.empty(len(samples), backbone.width)
    done = 0
    for x in samples.batches():
        keys = [_digest(image) for image in x]
        found = {key: value for key in keys if (value := cache.get(key)) is not None}
        if missing := [index for index, key in enumerate(keys) if key not in found]:
            made = torch.cat([backbone(part.to(backbone.mean.device)).cpu() for part in x[missing].split(16)])
            new = {keys[index]: row.numpy().tobytes() for index, row in zip(missing, made, strict=True)}
            cache.put(new)
            found |= new
        rows[done : done + len(x)] = torch.from_numpy(np.stack([np.frombuffer(found[key], np.float32) for key in keys]))
        done += len(x)
        progress.report("Passing images through the backbone", done, len(samples))
    return replace(samples, x=rows, store=None, mask=None)


def _digest(image: Tensor) -> bytes:
    return hashlib.sha256(image.contiguous().numpy().data).digest()[:20]
