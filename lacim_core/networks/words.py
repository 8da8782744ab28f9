"""SigLIP, which places pictures and phrases in one space. It names rules, and finds contexts from phrases."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lacim_core.errors import InputError
from lacim_core.networks import hub
from lacim_core.system import limits, progress
from lacim_core.system.cache import Cache, cache_folder, cache_for
from lacim_core.system.devices import choose_device

REPOSITORY, DOWNLOAD_MB = "google/siglip-base-patch16-224", 815
_FILES = (hub.CONFIG, "tokenizer.json", hub.WEIGHTS)
_SIDE, _TOKENS = 160, 64


def is_at_hand() -> bool:
    return all(hub.on_disk(REPOSITORY, name) for name in _FILES)


def fetch() -> None:
    if is_at_hand():
        return
    if not limits.current().downloads:
        raise InputError("words need a large download, and downloads are turned off here")
    from huggingface_hub.constants import HF_HUB_CACHE

    blobs = Path(HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "blobs")
    pool = ThreadPoolExecutor(1)
    fetching = pool.submit(lambda: [hub.fetch(REPOSITORY, name) for name in _FILES])
    pool.shutdown(wait=False)  # It goes on if the page that asked is left.
    while wait([fetching], 0.5).not_done:  # The hub's client has no hook for progress.
        with suppress(FileNotFoundError):  # It has just been completed.
            size = sum(path.stat().st_size for path in blobs.glob("*.incomplete"))
            progress.report("Downloading the model for words (MB)", size // 10**6, DOWNLOAD_MB)
    fetching.result()


def of_pictures(x: Tensor, data: Path | None = None) -> Tensor:
    """(N, 3, H, W) in 0-1 to (N, D) of length 1. They are kept with the `data` that they came from."""

    def embed(index: int) -> Tensor:
        pixels = 2 * functional.interpolate(x[index, None].expand(1, 3, -1, -1), _SIDE, mode="bilinear") - 1
        network = _network(device := choose_device())
        return network.vision_model(pixel_values=pixels.to(device), interpolate_pos_encoding=True).pooler_output[0]

    kept = cache_for(data, "words") if data else Cache(cache_folder() / "words.sqlite")
    return _kept("Describing pictures", [picture.numpy().tobytes() for picture in x], embed, kept)


def of_phrases(phrases: Sequence[str]) -> Tensor:
    """(N, D) of length 1."""
    from tokenizers import Tokenizer

    def embed(index: int) -> Tensor:
        # It was trained on lower case, ended and padded with token 1, and reads the last place.
        tokens = tokenizer.encode(f"a photo {phrases[index].lower()}", add_special_tokens=False).ids[: _TOKENS - 1]
        padded, device = torch.tensor([tokens + [1] * (_TOKENS - len(tokens))]), choose_device()
        return _network(device).text_model(padded.to(device)).pooler_output[0]

    tokenizer, keys = Tokenizer.from_file(str(hub.fetch(REPOSITORY, _FILES[1]))), [own.encode() for own in phrases]
    return _kept("Reading phrases", keys, embed, Cache(cache_folder() / "words.sqlite"))


def _kept(what: str, contents: list[bytes], embed: Callable[[int], Tensor], kept: Cache) -> Tensor:
    rows = []
    for index, content in progress.counted(what, enumerate(contents), len(contents)):
        if (row := kept.get(key := hashlib.sha256(content).digest()[:20])) is None:
            kept.put({key: (row := functional.normalize(embed(index).cpu(), dim=0).numpy().tobytes())})
        rows.append(np.frombuffer(row, np.float32))
    return torch.from_numpy(np.stack(rows))


@cache
def _network(device: torch.device) -> Any:
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    folder = [hub.fetch(REPOSITORY, name) for name in _FILES][-1].parent
    return transformers.SiglipModel.from_pretrained(folder, use_safetensors=True).requires_grad_(False).to(device)
