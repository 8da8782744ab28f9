"""A model's files."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import cast

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from lacim_core.data.samples import DataSpec
from lacim_core.errors import InputError
from lacim_core.methods.base import Method
from lacim_core.models.plan import Plan
from lacim_core.models.results import Result
from lacim_core.models.upgrade import stored_recipe, stored_result, stored_spec, stored_weights
from lacim_core.system.storage import (
    DATA_FILE,
    MODEL_FILE,
    WEIGHTS_FILE,
    check_format,
    read_json,
    write_bytes,
    write_json,
)

FORMAT = 1
MAX_WEIGHT_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Stored:
    plan: Plan
    spec: DataSpec
    result: Result
    tensors: dict[str, Tensor]
    record: bytes


def write(folder: Path, model: Stored) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    weights = safetensors.torch.save({name: value.cpu().contiguous() for name, value in model.tensors.items()})
    write_bytes(folder / WEIGHTS_FILE, weights)
    if model.record:
        write_bytes(folder / DATA_FILE, model.record)
    else:
        (folder / DATA_FILE).unlink(missing_ok=True)
    document = {"format": FORMAT, "recipe": model.plan.recipe.to_json(), "spec": asdict(model.spec)}
    write_json(
        folder / MODEL_FILE, document | {"result": model.result, "weights_sha256": hashlib.sha256(weights).hexdigest()}
    )


def read(folder: Path) -> tuple[Stored, Method]:
    """With its network, which has no weights yet."""
    check_format(document := read_json(path := folder / MODEL_FILE), FORMAT, path)
    recipe = stored_recipe(document.get("recipe"), path)
    try:
        plan, spec = Plan.of(recipe), DataSpec.from_json(stored_spec(document))
        digest, result = document["weights_sha256"], cast(Result, stored_result(dict(document["result"])))
        # On the meta device nothing is allocated, whatever sizes the file claims, and no random number is drawn.
        with torch.device("meta"):
            method = plan.method_type(spec, plan.method_options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(f"{path} is damaged: a field is missing or wrong ({error!r})") from error
    if hashlib.sha256(weights := _content(folder / WEIGHTS_FILE)).hexdigest() != digest:
        raise InputError(
            f"{folder / WEIGHTS_FILE} is damaged or belongs to another model: copy it again, or train the recipe again"
        )
    try:
        tensors = stored_weights(safetensors.torch.load(weights))
    except SafetensorError as error:
        raise misfit(folder) from error
    record = _content(folder / DATA_FILE) if (folder / DATA_FILE).exists() else b""
    return Stored(plan, spec, result, tensors, record), method


def misfit(folder: Path) -> InputError:
    return InputError(f"{folder / WEIGHTS_FILE} does not fit the network that {MODEL_FILE} describes")


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_WEIGHT_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_WEIGHT_BYTES // 10**9} GB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
