"""Frozen pretrained image networks, through timm or transformers. Their weights are never part of a saved model."""

import hashlib
import inspect
import math
import os
import re
import threading
from collections.abc import Sequence
from copy import deepcopy
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lacim_core.errors import InputError
from lacim_core.networks import hub
from lacim_core.networks.hub import FOLDER_VARIABLE as FOLDER_VARIABLE
from lacim_core.networks.hub import MissingBackbone as MissingBackbone
from lacim_core.system.devices import CPU, is_out_of_memory
from lacim_core.system.storage import read_json
from lacim_core.system.transfer import layout

DEFAULT, FALLBACK = "dinov2-small", "resnet18"
FALLBACK_NOTE = (
    "The backbone is ResNet-18. DINOv2-small, which is stronger, is not on this machine and could not be fetched."
)
# Short names are pinned to one set of weights, since timm's own default for a name may change.
ALIASES = {DEFAULT: "facebook/dinov2-small", FALLBACK: "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}
_TIMM_NAME = r"[a-z][a-z0-9_]{2,60}(\.[a-z0-9_]{1,60})?"
_HUB_NAME = r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}"
NAME = r"[^\0\n]{1,1000}"  # either of those, or a folder
_NO_CAM = "Grad-CAM finds no layer of maps in this backbone: choose another saliency method"
_LOADING = threading.Lock()


class Backbone(nn.Module):
    """(N, 3, H, W) in 0-1 to (N, width), each row with mean 0 and variance 1. This one is timm's."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, network: Any) -> None:
        super().__init__()
        self.name, self.network, settings = name, network, network.pretrained_cfg
        self.width: int = getattr(network, "head_hidden_size", network.num_features)
        self.fixed_size = settings["input_size"][1:] if settings.get("fixed_input_size") else None
        self.tap = nn.Identity()  # The last maps pass through it as (N, C, H, W), for Grad-CAM to read.
        self._expect(settings["mean"], settings["std"])

    def _expect(self, mean: Sequence[float], spread: Sequence[float]) -> None:
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(spread).view(3, 1, 1))

    @cached_property
    def has_cam_layer(self) -> bool:
        with torch.no_grad():
            blank = self.mean.new_zeros(1, *self.network.pretrained_cfg["input_size"])
            return _are_maps(self.network.forward_features(blank))

    @property
    def cam_layer(self) -> nn.Module:
        if not self.has_cam_layer:
            raise InputError(_NO_CAM)
        return self.tap

    def cam_layer_for(self, x: Tensor) -> nn.Module:
        """The layer whose maps Grad-CAM reads, for a (3, H, W) picture."""
        return self.cam_layer

    def standardised(self, x: Tensor) -> Tensor:
        if self.fixed_size:
            x = functional.interpolate(x, self.fixed_size, mode="bilinear")
        return ((x - self.mean) / self.spread).contiguous(memory_format=layout(x.device))

    def forward(self, x: Tensor) -> Tensor:
        try:
            return functional.layer_norm(self._pooled(x), (self.width,))
        except (RuntimeError, AssertionError) as error:  # Each architecture refuses a size in its own way.
            if is_out_of_memory(error) or not re.search("size|small|divisible", str(error)):
                raise
            raise InputError(
                f"the backbone {self.name} cannot take pictures of {x.shape[-1]} × {x.shape[-2]} px: "
                "set a larger image_size, or choose another network"
            ) from error

    def _pooled(self, x: Tensor) -> Tensor:
        maps = self.network.forward_features(self.standardised(x))
        if _are_maps(maps):
            channels = -1 if getattr(self.network, "output_fmt", "NCHW") == "NHWC" else 1
            maps = self.tap(maps.movedim(channels, 1)).movedim(1, channels)
        return self.network.forward_head(maps)


def _are_maps(features: object) -> bool:
    return isinstance(features, Tensor) and features.dim() == 4


class _Tapped(nn.Module):
    """A transformer's last block, whose patches first pass through `tap` as (N, C, H, W), for Grad-CAM to read."""

    def __init__(self, block: nn.Module, grid: tuple[int, ...]) -> None:
        super().__init__()
        self.tap, self.block, self.grid = nn.Identity(), block, grid

    def forward(self, tokens: Tensor, *arguments: Any, **named: Any) -> Any:
        others, patches = tokens.split([tokens.shape[1] - math.prod(self.grid), math.prod(self.grid)], 1)
        tapped = self.tap(patches.mT.unflatten(2, self.grid)).flatten(2).mT
        return self.block(torch.cat([others, tapped], 1), *arguments, **named)


class TransformersBackbone(Backbone):
    """Runs at the picture's own size, rounded to whole patches. It gives the class token, or else the mean."""

    def __init__(self, name: str, network: Any, preprocessor: dict[str, Any]) -> None:
        nn.Module.__init__(self)
        self.name, self.network, self.fixed_size = name, getattr(network, "vision_model", network), None
        self.patch: int = getattr(self.network.config, "patch_size", 1)
        self.has_class_token = any(re.search("cls_token|class_embedding", key) for key in self.network.state_dict())
        resizes = "interpolate_pos_encoding" in inspect.signature(self.network.forward).parameters
        self.arguments = {"interpolate_pos_encoding": True} if resizes else {}
        if preprocessor.get("do_normalize", True):
            self._expect(preprocessor["image_mean"], preprocessor["image_std"])
        else:
            self._expect([0.0] * 3, [1.0] * 3)
        self.tap = nn.Identity()
        with torch.no_grad():
            self.width = self._pooled(torch.zeros(1, 3, 64, 64)).shape[1]

    @cached_property
    def has_cam_layer(self) -> bool:
        return self.has_class_token or self.gives_maps

    def cam_layer_for(self, x: Tensor) -> nn.Module:
        """It changes a transformer's last block, so call it on a copy."""
        if not self.has_cam_layer:
            raise InputError(_NO_CAM)
        if self.gives_maps:
            return self.tap
        blocks = max((part for part in self.network.modules() if isinstance(part, nn.ModuleList)), key=len)
        blocks[-1] = tapped = _Tapped(blocks[-1], self._patches(x))
        return tapped.tap

    def _patches(self, x: Tensor) -> tuple[int, ...]:
        return tuple(max(round(side / self.patch), 1) for side in x.shape[-2:])

    def _pooled(self, x: Tensor) -> Tensor:
        sides = tuple(count * self.patch for count in self._patches(x))
        if sides != x.shape[2:]:
            x = functional.interpolate(x, sides, mode="bilinear")
        hidden = self.network(pixel_values=self.standardised(x), **self.arguments).last_hidden_state
        self.gives_maps = hidden.dim() == 4
        if self.gives_maps:
            return self.tap(hidden).mean((2, 3))
        return hidden[:, 0] if self.has_class_token else hidden.mean(1)


def recorded_name(name: str) -> str:
    """As a recipe keeps it: a name as it is, and a folder by its absolute path."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if name in ALIASES or (re.fullmatch(f"{_TIMM_NAME}|{_HUB_NAME}", name) and not (path / hub.CONFIG).is_file()):
        return name
    if not path.is_absolute() and not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a long name
        raise InputError(
            f"option network: {name[:80]!r} is not compact, paper, {', '.join(ALIASES)}, a name on Hugging Face "
            "or a folder"
        )
    return str(path.absolute())


@cache
def at_hand() -> str:
    """The default backbone, unless it cannot be fetched and the fallback is on this machine."""
    if hub.on_disk(ALIASES[DEFAULT], hub.WEIGHTS) or not hub.on_disk(f"timm/{ALIASES[FALLBACK]}", hub.WEIGHTS):
        return DEFAULT
    return DEFAULT if hub.can_fetch(ALIASES[DEFAULT]) else FALLBACK


def load(name: str, device: torch.device = CPU) -> Backbone:
    """By a short name, a name of timm's or of Hugging Face's, or a folder. Only safetensors are read, and no code."""
    with _LOADING:
        backbone = _load(ALIASES.get(name, name).removeprefix("timm/"))
        return backbone if device == CPU else _placed(backbone, device)


@cache
def _placed(backbone: Backbone, device: torch.device) -> Backbone:
    return deepcopy(backbone).to(device, memory_format=layout(device))  # type: ignore[call-overload]


@cache
def _load(name: str) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        if re.fullmatch(_HUB_NAME, name):
            hub.fetch(name, hub.CONFIG), hub.fetch(name, hub.PREPROCESSOR)
            backbone = _from_folder(name.replace("/", "--"), hub.fetch(name, hub.WEIGHTS).parent)
        elif (folder := Path(name)).is_absolute() or (folder / hub.CONFIG).is_file():
            backbone = _from_folder("", folder)
        else:
            backbone = _from_timm(name)
    return backbone.requires_grad_(False).eval().to(memory_format=torch.channels_last)


def check_name(name: str) -> None:
    """Refuse a slip in a name of timm's, without fetching anything."""
    if name not in ALIASES and re.fullmatch(_TIMM_NAME, name):
        _timm_repository(name)


def _timm_repository(name: str) -> str:
    import timm

    if not timm.is_model(name.partition(".")[0]):
        raise InputError(f"option network: {name!r} is not compact, paper or a model of timm's, such as resnet18")
    try:
        settings = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise InputError(f"option network: timm has no weights named {name}") from error
    if settings is None or not settings.hf_hub_id:
        raise InputError(f"option network: timm has no pretrained weights for {name}")
    return settings.hf_hub_id


def _read_from(weights: Path) -> dict[str, object]:
    """Left to itself, an older timm reads some ViTs' weights as NumPy files, whatever they are."""
    return {"file": str(weights), "custom_load": False}


def _from_timm(name: str) -> Backbone:
    import timm

    path = hub.fetch(_timm_repository(name), hub.WEIGHTS)
    try:
        network = timm.create_model(name, True, pretrained_cfg_overlay=_read_from(path), num_classes=0)
    except Exception as error:  # safetensors and torch share no base class for a file that does not fit.
        raise InputError(f"{path} is damaged or is not {name}: fetch it again") from error
    return Backbone(name, network)


def _from_folder(name: str, folder: Path) -> Backbone:
    """Features are cached under the backbone's name, so a user's folder is named by the weights that it holds."""
    if not (weights := folder / hub.WEIGHTS).is_file():
        raise MissingBackbone(f"option network: {folder} is not a model's folder: it has no {hub.WEIGHTS}")
    if not name:
        with weights.open("rb") as file:
            name = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    config = read_json(folder / hub.CONFIG)
    try:
        if "architecture" in config:
            import timm

            overlay = config.get("pretrained_cfg", {}) | _read_from(weights)
            return Backbone(name, timm.create_model(config["architecture"], True, None, overlay, num_classes=0))
        return TransformersBackbone(name, _pretrained(folder), read_json(folder / hub.PREPROCESSOR))
    except InputError:
        raise
    except Exception as error:  # Each architecture fails in its own way.
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{folder} is damaged, or holds no network that takes images alone ({cause})") from error


def _pretrained(folder: Path) -> nn.Module:
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # It would list the weights of a classifier that is not used.
    network, report = transformers.AutoModel.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    if missing := sorted(key for key in report["missing_keys"] if not re.search("pooler|num_batches|mask_token", key)):
        raise InputError(f"{folder / hub.WEIGHTS} does not fit its {hub.CONFIG}: it lacks {missing[0]}")
    return network
