"""A classifier in any of the forms that an audit takes. No file of the user's is ever unpickled."""

import json
import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lacim_core.errors import InputError
from lacim_core.models import catalog
from lacim_core.models.export import METADATA
from lacim_core.models.model import Model

MAX_ONNX_BYTES = 1_000_000_000
MAX_SIDE = 1024
_PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib", ".pt2", ".h5", ".keras")
_USUAL_SIDE, _AT_ONCE = 224, 16


@dataclass(frozen=True)
class Classifier:
    name: str
    scores: Callable[[Tensor], Tensor]  # (N, 3, side, side) in 0-1 to (N, classes)
    side: int
    classes: tuple[str, ...]
    differentiable: Callable[[Tensor], Tensor] | None = None
    model: Model | None = None  # if it is one of ours
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Given:
    """What the user said of it."""

    classes: Sequence[str] | None = None
    size: int | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None


def classifier_of(thing: Any, given: Given) -> Classifier:
    if isinstance(thing, str | os.PathLike):
        suffix = Path(thing).suffix.lower()
        if suffix in _PICKLES:
            raise InputError(f"{thing} could run code when it is opened: export it as ONNX, or give its predictions")
        if suffix == ".onnx":
            return _of_onnx(Path(thing), given)
        return _of_model(catalog.load(thing, "auto"), Path(thing).name)
    if isinstance(thing, Model):
        return _of_model(thing, thing.plan.title)
    if not callable(thing):
        raise InputError(f"a {type(thing).__name__} is not a classifier: give a function, a module, a model or a file")
    name = getattr(thing, "__name__", type(thing).__name__)
    if isinstance(thing, nn.Module):
        thing = deepcopy(thing).cpu().float().eval().requires_grad_(False)  # Theirs stays as it is.
    notes = [] if given.size else [f"No size was given, so pictures were resized to {_USUAL_SIDE} px."]
    notes += [] if given.mean is not None else ["No mean and std were given, so it got pixels in 0-1."]
    scores = _checked(thing, name, given)
    differentiable = scores if isinstance(thing, nn.Module) else None
    side = _side(given.size or _USUAL_SIDE)
    return Classifier(name, scores, side, _classes(given, name), differentiable, notes=tuple(notes))


def _of_model(model: Model, name: str) -> Classifier:
    shape = model.spec.shape
    if len(shape) != 3 or shape[0] != 3 or shape[1] != shape[2] or not model.spec.classes:
        raise InputError(f"{name} is not a classifier of square colour pictures")
    return Classifier(name, model.logits, shape[1], model.spec.classes, model.differentiable_logits, model)


def _of_onnx(path: Path, given: Given) -> Classifier:
    session = _session(path)
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(shape := inputs[0].shape) != 4 or inputs[0].type != "tensor(float)":
        raise InputError(f"{path} must take one input: a batch of pictures as float32")
    last = shape[1] not in (1, 3) and shape[3] in (1, 3)
    channels, sides = (shape[3], shape[1:3]) if last else (shape[1], shape[2:])
    fixed = {side for side in sides if isinstance(side, int)}
    if len(fixed | {given.size} - {None}) != 1:
        wanted = " × ".join(map(str, sides))
        raise InputError(
            f"{path} takes pictures of {wanted}: "
            + ("that is not a square of the size given" if fixed else "give its size")
        )
    side = _side(fixed.pop() if fixed else given.size or 0)
    try:
        own = json.loads(session.get_modelmeta().custom_metadata_map.get(METADATA, "{}"))
        given = Given(
            given.classes or own.get("classes"), None, given.mean or own.get("mean"), given.std or own.get("std")
        )
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: its {METADATA} metadata is not a JSON object") from error
    if given.mean is None or given.std is None:
        raise InputError(
            f"{path} does not say how its inputs are normalised: give the mean and std that it was trained with, for "
            "pixels in 0-1. For none, give 0 and 1; ImageNet's are 0.485,0.456,0.406 and 0.229,0.224,0.225"
        )
    at_once = shape[0] if isinstance(shape[0], int) else _AT_ONCE

    def run(x: Tensor) -> np.ndarray:
        outputs = []
        for part in (x.mean(1, keepdim=True) if channels == 1 else x).detach().split(at_once):
            padded = (
                torch.cat([part, part[:1].expand(at_once - len(part), -1, -1, -1)]) if shape[0] == at_once else part
            )
            batch = np.ascontiguousarray(padded.movedim(1, -1) if last else padded)
            outputs.append(session.run(None, {inputs[0].name: batch})[0][: len(part)])
        return np.concatenate(outputs)

    return Classifier(path.name, _checked(run, path.name, given), side, _classes(given, path.name))


def _session(path: Path) -> Any:
    import onnx
    import onnxruntime

    try:
        if path.stat().st_size > MAX_ONNX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_ONNX_BYTES // 10**9} GB")
        # Weights that lie in another file are taken only from beside this one.
        content = onnx.load(path, format="protobuf").SerializeToString()
        return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except Exception as error:  # protobuf, onnx and the runtime share no base class.
        raise InputError(f"{path} is damaged or is not ONNX ({' '.join(str(error).split())[:200]})") from error


def _checked(function: Callable[[Tensor], Any], name: str, given: Given) -> Callable[[Tensor], Tensor]:
    """Normalise what goes in, and make sure that a score for each class comes out."""
    classes = _classes(given, name)
    if (given.mean is None) != (given.std is None):
        raise InputError("give both mean and std, or neither")
    mean, std = (
        torch.tensor(np.ravel(usual if values is None else values)).float().view(-1, 1, 1)
        for values, usual in ((given.mean, 0), (given.std, 1))
    )
    if {len(mean), len(std)} - {1, 3} or not (std > 0).all() or not (mean + std.mean()).isfinite().all():
        raise InputError("mean and std each take one number or three, and std must be above 0")

    def scores(x: Tensor) -> Tensor:
        try:
            output = function((x - mean) / std)
            output = torch.as_tensor(getattr(output, "logits", output)).float()
        except Exception as error:  # It is the user's code.
            raise InputError(
                f"{name} failed on a batch shaped {tuple(x.shape)}: {' '.join(str(error).split())[:300]}"
            ) from error
        if output.shape != (len(x), len(classes)) or output.isnan().any():
            raise InputError(
                f"{name} gave {tuple(output.shape)} values for {len(x)} pictures: "
                f"it must give a number for each of {len(classes)} classes"
            )
        return output

    return scores


def _classes(given: Given, name: str) -> tuple[str, ...]:
    classes = () if given.classes is None or isinstance(given.classes, str) else tuple(map(str, given.classes))
    if len(set(classes)) < max(len(classes), 2):
        raise InputError(f"give the classes of {name}, each once, in the order of its outputs")
    return classes


def _side(size: int) -> int:
    if not 8 <= size <= MAX_SIDE:
        raise InputError(f"size: {size} is outside 8 to {MAX_SIDE}")
    return int(size)
