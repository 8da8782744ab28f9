"""Load frozen pretrained image networks, through timm or transformers. A saved model never holds their weights."""

import hashlib
import inspect
import os
import re
import threading
from copy import copy, deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lacim_core.errors import InputError
from lacim_core.networks import conventions, dinov2, hub
from lacim_core.networks.dense import quicken
from lacim_core.networks.describing import Backbone, TransformersBackbone
from lacim_core.networks.hub import MissingBackbone as MissingBackbone
from lacim_core.readers.damage import is_ours
from lacim_core.system.devices import CPU
from lacim_core.system.storage import read_json
from lacim_core.system.transfer import layout

DEFAULT = "dinov2-small"
# Short names are pinned to one set of weights, since timm's own default for a name may change.
ALIASES = {DEFAULT: "facebook/dinov2-small", "resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}
_TIMM_NAME = r"[a-z][a-z0-9_]{2,60}(\.[a-z0-9_]{1,60})?"
_HUB_NAME = r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}"
NAME = r"[^\0\n]{1,1000}"  # either of those, or a folder
_LOADING = threading.Lock()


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


def load(name: str, device: torch.device = CPU, in_parts: bool = False, pinned: tuple[str, ...] = ()) -> Backbone:
    """By a short name, a name of timm's or of Hugging Face's, or a folder. Only safetensors are read, and no code.

    `pinned` is the revision and digest that a model was trained on. That revision is fetched, and other files refused.
    A third entry says that the model's features were read plainly, by one rule for all families.
    """
    revision, digest, *plainly = pinned or ("", "")
    name = ALIASES.get(name, name).removeprefix("timm/")
    with _LOADING:
        weights = _weights(name, revision or None)
        backbone = _load(name, weights, weights.stat().st_mtime_ns, bool(plainly) or name in ALIASES.values())
        if digest and backbone.digest != digest:
            raise InputError(
                f"the backbone in {weights.parent} is not the one that this model was trained on, whose digest begins "
                f"{digest[:12]}{f' at revision {revision}' if revision else ''}: put that one back, or train again"
            )
        return _placed(backbone, device, in_parts)


@cache
def _placed(backbone: Backbone, device: torch.device, in_parts: bool) -> Backbone:
    placed = copy(backbone) if device == CPU else deepcopy(backbone).to(device, memory_format=layout(device))  # type: ignore[call-overload]
    placed.in_parts = in_parts
    return placed


def _weights(name: str, revision: str | None) -> Path:
    if re.fullmatch(_HUB_NAME, name):
        if not _is_timms(read_json(hub.fetch(name, hub.CONFIG, revision))):
            hub.fetch(name, hub.PREPROCESSOR, revision)
        return hub.fetch(name, hub.WEIGHTS, revision)
    if not _is_folder(name):
        return hub.fetch(_timm_repository(name), hub.WEIGHTS, revision)
    if not (weights := Path(name, hub.WEIGHTS)).is_file():
        raise MissingBackbone(f"option network: {name} is not a model's folder: it has no {hub.WEIGHTS}")
    return weights


def _is_folder(name: str) -> bool:
    return Path(name).is_absolute() or Path(name, hub.CONFIG).is_file()


@cache
def _load(name: str, weights: Path, modified: int, plainly: bool) -> Backbone:
    """The short names are read `plainly`, which for them is their library's way."""
    by_timm = not (re.fullmatch(_HUB_NAME, name) or _is_folder(name))
    with torch.random.fork_rng(devices=[]):
        backbone = _from_timm(name, weights) if by_timm else _from_folder(name, weights.parent, plainly)
    backbone.plainly = plainly
    with weights.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr((backbone.mean.tolist(), backbone.spread.tolist())).encode())
    digest.update(b"" if plainly else b"as its library reads it")
    backbone.digest, backbone.revision = digest.hexdigest(), hub.revision_of(weights)
    quicken(backbone)
    return backbone.requires_grad_(False).to(memory_format=torch.channels_last)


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


def _from_timm(name: str, path: Path) -> Backbone:
    import timm

    try:
        network = timm.create_model(name, True, pretrained_cfg_overlay=_read_from(path), num_classes=0)
    except Exception as error:  # safetensors and torch share no base class for a file that does not fit.
        if is_ours(error):
            raise
        raise InputError(f"{path} is damaged or is not {name}: fetch it again") from error
    return Backbone(name, network)


def _is_timms(config: dict[str, Any]) -> bool:
    return "architecture" in config


def _timm_folder(folder: Path, config: dict[str, Any], plainly: bool) -> nn.Module:
    import timm

    settings = config.get("pretrained_cfg", {})
    arguments = {} if plainly else dict(config.get("model_args", {}))
    # Those of `create_model` itself could name a pickle to load.
    if strange := sorted(arguments.keys() & inspect.signature(timm.create_model).parameters):
        raise InputError(f"{folder / hub.CONFIG} has {strange[0]} among its model_args, which is not taken")
    if not plainly:  # An older file has its settings at the top.
        settings = {key: config[key] for key in ("mean", "std", "input_size") if key in config} | settings
    if side := arguments.get("img_size"):
        settings = settings | {"input_size": (3, side, side) if isinstance(side, int) else (3, *side)}
    overlay = settings | _read_from(folder / hub.WEIGHTS)
    return timm.create_model(config["architecture"], True, None, overlay, **arguments | {"num_classes": 0})


def _from_folder(name: str, folder: Path, plainly: bool) -> Backbone:
    config = read_json(folder / hub.CONFIG)
    try:
        if _is_timms(config):
            backbone = Backbone(name, _timm_folder(folder, config, plainly))
            backbone.plainly = plainly
        else:
            is_default = name == ALIASES[DEFAULT] and dinov2.suits(config)
            network = dinov2.load(config, folder / hub.WEIGHTS) if is_default else _pretrained(folder)
            stated = read_json(folder / hub.PREPROCESSOR)
            scaling = conventions.stated_scaling(stated) if plainly else conventions.scaling(folder, stated)
            backbone = TransformersBackbone(name, network, scaling, plainly)
        assert backbone.width  # It is tried on a blank picture.
        return backbone
    except (InputError, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:  # Each architecture fails in its own way.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{folder} holds no network that can describe a picture alone, or is damaged ({cause})"
        ) from error


def _pretrained(folder: Path) -> nn.Module:
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # It would list the weights of a classifier that is not used.
    network, report = transformers.AutoModel.from_pretrained(
        folder,
        attn_implementation="eager",
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if missing := sorted(key for key in report["missing_keys"] if not re.search("pooler|num_batches|mask_token", key)):
        raise InputError(f"{folder / hub.WEIGHTS} does not fit its {hub.CONFIG}: it lacks {missing[0]}")
    return network
