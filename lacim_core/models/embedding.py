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
from lacim_core.methods.batching import chunk_size, in_chunks
from lacim_core.networks.backbones import Backbone
from lacim_core.system import progress
from lacim_core.system.cache import Cache, cache_folder

_RECENT = 4096
_recent: OrderedDict[tuple[str, torch.device, bytes], Tensor] = OrderedDict()
_lock = Lock()


def features(backbone: Backbone, x: Tensor) -> Tensor:
    """No answer depends on its batch. Models that share a backbone share the work."""
    x, device = x.detach().cpu(), backbone.mean.device
    keys = [(backbone.name, device, _digest(image)) for image in x]
    found = {key: row for key in keys if (row := _recent.get(key)) is not None}
    if missing := {key: index for index, key in enumerate(keys) if key not in found}:
        size = 1 if device.type == "cpu" else chunk_size(x.shape[1:], device)
        (made,) = in_chunks(lambda chunk: (backbone(chunk.to(device)),), x[list(missing.values())], size)
        found |= (new := {key: row.clone() for key, row in zip(missing, made, strict=True)})
        with _lock:
            _recent.update(new)
            while len(_recent) > _RECENT:
                _recent.popitem(last=False)
    return torch.stack([found[key] for key in keys])


def embedded(backbone: Backbone, samples: Samples, device: torch.device | None = None) -> Samples:
    """The samples with features in place of images. They are cached on disk by the pixels that they came from."""
    if len(samples.shape) == 1:
        return samples
    if device is not None and device.type != backbone.mean.device.type:
        backbone = deepcopy(backbone).to(device)
    cache, rows = Cache(cache_folder() / f"features-{backbone.name}.sqlite"), torch.empty(len(samples), backbone.width)
    done, size = 0, 16 if backbone.mean.is_cpu else 64
    for x in samples.batches():
        keys = [_digest(image) for image in x]
        found = {key: value for key in keys if (value := cache.get(key)) is not None}
        if missing := [index for index, key in enumerate(keys) if key not in found]:
            made = torch.cat([backbone(part.to(backbone.mean.device)).cpu() for part in x[missing].split(size)])
            new = {keys[index]: row.numpy().tobytes() for index, row in zip(missing, made, strict=True)}
            cache.put(new)
            found |= new
        rows[done : done + len(x)] = torch.from_numpy(np.stack([np.frombuffer(found[key], np.float32) for key in keys]))
        done += len(x)
        progress.report("Passing images through the backbone", done, len(samples))
    return replace(samples, x=rows, store=None, mask=None)


def _digest(image: Tensor) -> bytes:
    return hashlib.sha256(image.contiguous().numpy().data).digest()[:20]
