"""Pass images through a frozen backbone, each only once."""

import hashlib
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from lacim_core.data.samples import DataSpec, Samples
from lacim_core.methods.batching import chunk_size, in_chunks
from lacim_core.networks import surroundings
from lacim_core.networks.describing import Backbone
from lacim_core.system import progress
from lacim_core.system.cache import Cache, cache_folder, place_code

_RECENT = 4096
_BETWEEN_REPORTS, _SMALL_AT_ONCE = 32, 8  # pictures
_recent: OrderedDict[tuple[str, torch.device, bytes], Tensor] = OrderedDict()
_lock = Lock()


def spec_on(backbone: Backbone, spec: DataSpec) -> DataSpec:
    parts = backbone.parts if backbone.in_parts else 0
    return replace(spec, features=backbone.width, parts=parts, backbone=(backbone.revision, backbone.digest))


def features(backbone: Backbone, x: Tensor) -> Tensor:
    """No answer depends on its batch. Models that share a backbone share the work."""
    x = x.detach().cpu()
    keys = [(backbone.identity, backbone.mean.device, _digest(image)) for image in x]
    found = {key: row for key in keys if (row := _recent.get(key)) is not None}
    if missing := {key: index for index, key in enumerate(keys) if key not in found}:
        made = _passed(backbone, x[list(missing.values())])
        found |= (new := {key: row.clone() for key, row in zip(missing, made, strict=True)})
        with _lock:
            _recent.update(new)
            while len(_recent) > _RECENT:
                _recent.popitem(last=False)
    return torch.stack([found[key] for key in keys])


def embedded(backbone: Backbone, samples: Samples, data: Path | None = None) -> Samples:
    """The samples with features in place of images."""
    rows = with_surroundings(backbone, samples, data)
    return replace(rows, x=rows.x[:, : backbone.width].contiguous())


def with_surroundings(backbone: Backbone, samples: Samples, data: Path | None = None) -> Samples:
    """`embedded`, with one more part if the subject can be painted out: what is left, from a pass of its own.

    They are kept on disk under the pixels that they came from, in a file for `data`, which is deleted along with it.
    The files of other data are consulted too, since two tables may list the same pictures.
    """
    if len(samples.shape) == 1:
        return samples
    more = surroundings.width(backbone, samples.shape)
    stem, width = f"features-{backbone.identity}{'+alone' if more else ''}", backbone.width + more
    own = Cache(cache_folder() / f"{stem}-{place_code(data) if data else 'built-in'}.sqlite")
    own.reserve(4 * len(samples) * width)
    others: list[Cache] | None = None
    rows = torch.empty(len(samples), width)
    for start in range(0, len(samples), _BETWEEN_REPORTS):
        x = samples[start : start + _BETWEEN_REPORTS].loaded().x
        keys = [_digest(image) for image in x]
        found = {key: value for key in keys if (value := own.get(key))}
        if missing := {key: index for index, key in enumerate(keys) if key not in found}:
            if others is None:
                others = [Cache(path) for path in cache_folder().glob(f"{stem}-*.sqlite") if path != own.path]
            new = {key: value for cache in others for key in missing if (value := cache.get(key))}
            if unseen := {key: index for key, index in missing.items() if key not in new}:
                made = (_passed_twice if more else _passed)(backbone, x[list(unseen.values())])
                new |= {key: row.numpy().tobytes() for key, row in zip(unseen, made, strict=True)}
            own.put(new)
            found |= new
        stacked = np.stack([np.frombuffer(found[key], np.float32) for key in keys])
        rows[start : start + len(x)] = torch.from_numpy(stacked)
        if len(x) < len(samples):  # One batch is a step of some other work, which reports for itself.
            progress.report("Passing images through the backbone", start + len(x), len(samples))
    return replace(samples, x=rows, store=None, mask=None)


def _passed(backbone: Backbone, x: Tensor) -> Tensor:
    device = backbone.mean.device
    return in_chunks(lambda chunk: (backbone(chunk.to(device)),), x, _at_once(x, device))[0]


def _passed_twice(backbone: Backbone, x: Tensor) -> Tensor:
    def first(chunk: Tensor) -> tuple[Tensor, Tensor]:
        patches = backbone.patches(chunk.to(device))
        return patches.parts(), surroundings.painted_out(chunk.to(device), patches)

    def second(chunk: Tensor) -> tuple[Tensor]:
        return (backbone(chunk.to(device))[:, : backbone.width // backbone.parts],)

    device = backbone.mean.device
    parts, emptied = in_chunks(first, x, _at_once(x, device))
    return torch.cat([parts, *in_chunks(second, emptied, _SMALL_AT_ONCE)], 1)


def _at_once(x: Tensor, device: torch.device) -> int:
    return 1 if device.type == "cpu" else chunk_size(x.shape[1:], device)


def _digest(image: Tensor) -> bytes:
    return hashlib.sha256(image.contiguous().numpy().data).digest()[:20]
