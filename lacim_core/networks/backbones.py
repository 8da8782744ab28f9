"""Frozen pretrained image networks, through timm. Their weights are never part of a saved model."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.errors import InputError

# Short names are pinned to one set of weights, since timm's own default for a name may change.
ALIASES = {"resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}
NAME = r"[a-z][a-z0-9_]{2,60}(\.[a-z0-9_]{1,60})?"
FOLDER_VARIABLE = "LACIM_BACKBONES"
_LOADING = threading.Lock()


class MissingBackbone(InputError):
    """The weights are not on this machine and cannot be fetched."""


class Backbone(nn.Module):
    """(N, 3, H, W) in 0-1 to (N, width), each row with mean 0 and variance 1."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, network: Any) -> None:
        super().__init__()
        self.name, self.network, settings = name, network, network.pretrained_cfg
        self.width: int = getattr(network, "head_hidden_size", network.num_features)
        self.fixed_size = settings["input_size"][1:] if settings.get("fixed_input_size") else None
        self.register_buffer("mean", torch.tensor(settings["mean"]).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(settings["std"]).view(3, 1, 1))

    @property
    def cam_layer(self) -> nn.Module:
        if self.fixed_size:
            raise InputError(f"Grad-CAM needs a convolutional network, and {self.name} is not one")
        return self.network.get_submodule(self.network.feature_info[-1]["module"])

    def standardised(self, x: Tensor) -> Tensor:
        if self.fixed_size:
            x = functional.interpolate(x, self.fixed_size, mode="bilinear")
        return ((x - self.mean) / self.spread).contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(self.network(self.standardised(x)), (self.width,))


def load(name: str) -> Backbone:
    """From the folder in `LACIM_BACKBONES`, else from the Hugging Face cache, else by a download."""
    with _LOADING:
        return _load(ALIASES.get(name, name))


@cache
def _load(name: str) -> Backbone:
    import timm

    if not timm.is_model(name.partition(".")[0]):
        raise InputError(f"option network: {name!r} is not compact, paper or a model of timm's, such as resnet18")
    try:
        settings = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise InputError(f"option network: timm has no weights named {name}") from error
    if settings is None or not settings.hf_hub_id:
        raise InputError(f"option network: timm has no pretrained weights for {name}")
    path = _weights(settings.hf_hub_id)
    try:
        with torch.random.fork_rng(devices=[]):
            network = timm.create_model(name, True, pretrained_cfg_overlay={"file": str(path)}, num_classes=0)
    except Exception as error:  # safetensors and torch share no base class for a file that does not fit.
        raise InputError(f"{path} is damaged or is not {name}: fetch it again") from error
    backbone = Backbone(name, network).requires_grad_(False).eval()
    return backbone.to(memory_format=torch.channels_last)


def _weights(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    file_name = f"{repository.partition('/')[2]}.safetensors"
    if (folder := os.environ.get(FOLDER_VARIABLE)) and (path := Path(folder, file_name)).is_file():
        return path
    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors"), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # The hub's client raises its transport's errors as well as its own.
        raise MissingBackbone(
            f"the pretrained network {repository} is not on this machine and could not be downloaded. Connect once, or "
            f"save its model.safetensors from Hugging Face as {file_name} in a folder named by {FOLDER_VARIABLE}. "
            "Stored results, the drawn datasets and network=compact work without it"
        ) from error
