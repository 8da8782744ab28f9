"""A classifier in any of the forms that an audit takes. No file of the user's is ever unpickled."""

import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import lacim_core
from lacim_core.auditing.onnx_files import Network
from lacim_core.errors import InputError
from lacim_core.models import naming
from lacim_core.models.model import Model
from lacim_core.readers.listing import folded

MAX_SIDE = 1024
_PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".bin", ".joblib", ".pt2", ".h5", ".keras")
_USUAL_SIDE, _AT_ONCE = 224, 16
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])

Pictures = Callable[[int, float], Tensor]  # a side and a crop to a sample of the data, as (N, 3, side, side) in 0-1


@dataclass(frozen=True)
class Classifier:
    name: str
    scores: Callable[[Tensor], Tensor]  # (N, 3, side, side) in 0-1 to (N, classes)
    side: int
    classes: tuple[str, ...]
    differentiable: Callable[[Tensor], Tensor] | None = None
    model: Model | None = None  # if it is one of ours
    notes: tuple[str, ...] = ()
    crop: float | None = 0.0  # the share of the shorter side that its centre square takes; 0 squeezes, and so does None


@dataclass(frozen=True)
class Given:
    """What the user said of it."""

    classes: Sequence[str] | None = None
    size: int | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    bgr: bool = False
    crop: float | None = None


def classifier_of(thing: Any, given: Given, sample: Pictures) -> Classifier:
    if not (given.crop in (None, 0) or 0.1 <= (given.crop or 0) <= 1):
        raise InputError(f"crop: {given.crop} is neither 0 nor between 0.1 and 1")
    if isinstance(thing, str | os.PathLike):
        suffix = Path(thing).suffix.lower()
        if suffix in _PICKLES:
            raise InputError(f"{thing} could run code when it is opened: export it as ONNX, or give its predictions")
        if suffix == ".onnx":
            return _of_onnx(Path(thing), given, sample)
        return _of_model(lacim_core.load(thing, "auto"), Path(thing).name)
    if isinstance(thing, Model):
        return _of_model(thing, naming.title(thing.plan))
    if not callable(thing):
        raise InputError(f"a {type(thing).__name__} is not a classifier: give a function, a module, a model or a file")
    name = getattr(thing, "__name__", type(thing).__name__)
    if isinstance(thing, nn.Module):
        thing = deepcopy(thing).cpu().float().eval().requires_grad_(False)  # Theirs stays as it is.
    notes = [] if given.size else [f"No size was given, so pictures were resized to {_USUAL_SIDE} px."]
    notes += [] if given.mean is not None else ["No mean and std were given, so it got pixels in 0-1."]
    found = _of_function(thing, name, replace(given, size=given.size or _USUAL_SIDE), sample, notes)
    return replace(found, differentiable=found.scores) if isinstance(thing, nn.Module) else found


def _of_model(model: Model, name: str) -> Classifier:
    shape = model.spec.shape
    if len(shape) != 3 or shape[0] != 3 or shape[1] != shape[2] or not model.spec.classes:
        raise InputError(f"{name} is not a classifier of square colour pictures")
    return Classifier(name, model.logits, shape[1], model.spec.classes, model.differentiable_logits, model)


def _of_onnx(path: Path, given: Given, sample: Pictures) -> Classifier:
    network, notes = Network(path, given.size and _side(given.size)), []
    classes, mean, std = given.classes or network.classes, given.mean, given.std
    if given.classes and (own := network.classes):
        ours, theirs = ([folded(str(name)) for name in names] for names in (given.classes, own))
        if any(name in theirs and theirs[at : at + 1] != [name] for at, name in enumerate(ours)):
            classes = own
            notes.append(
                f"The file names its outputs {', '.join(own[:10])}. That order was used, and not the one given."
            )
    plain = (mean is None and std is None) or (np.array_equal(np.unique(mean or []), [0]) and set(std or []) == {1})
    if network.takes_bytes and not plain:
        raise InputError(
            f"{path} takes pixels as bytes from 0 to 255, and normalises them itself: give no mean and std"
        )
    if plain and network.normalisation:
        mean, std = network.normalisation
    elif mean is None and std is None:
        raise InputError(
            f"{path} does not say how its inputs are normalised: give the mean and std that it was trained with, for "
            "pixels in 0-1. For none, give 0 and 1; ImageNet's are 0.485,0.456,0.406 and 0.229,0.224,0.225"
        )
    notes += ["The file asks for blue, green and red in that order, and was given them so."] if network.bgr else []
    crop = network.crop if given.crop is None else given.crop
    notes += ["It declares a centre crop, and was given that part of each picture."] if crop and not given.crop else []
    return _of_function(
        network, path.name, Given(classes, network.side, mean, std, given.bgr or network.bgr, crop), sample, notes
    )


def _of_function(
    function: Callable[[Tensor], Any], name: str, given: Given, sample: Pictures, notes: list[str]
) -> Classifier:
    """Normalise what goes in, and make sure that a score for each class comes out."""
    classes, side, (mean, std) = _classes(given, name), _side(given.size or 0), _normalisation(given, notes)

    def outputs(x: Tensor) -> Tensor:
        try:
            output = function(((x - mean) / std).flip(1) if given.bgr else (x - mean) / std)
            output = torch.as_tensor(getattr(output, "logits", output)).float()
        except Exception as error:  # It is the user's code.
            raise InputError(
                f"{name} failed on a batch shaped {tuple(x.shape)}: {' '.join(str(error).split())[:300]}"
            ) from error
        widths = (1, 2) if len(classes) == 2 else (len(classes),)
        if output.shape[:1] != x.shape[:1] or output.numel() // len(x) not in widths or output.isnan().any():
            raise InputError(
                f"{name} gave {tuple(output.shape)} values for {len(x)} pictures: "
                f"it must give a number for each of {len(classes)} classes"
            )
        return output.reshape(len(x), -1)

    with torch.no_grad():
        first, *rest = sample(side, given.crop or 0).split(_AT_ONCE)
        if (seen := outputs(first)).shape[1] > 1:
            return Classifier(name, outputs, side, classes, notes=tuple(notes), crop=given.crop)
        seen = torch.cat([seen, *map(outputs, rest)])
    is_chance = bool(((seen >= 0) & (seen <= 1)).all())
    notes.append(f"Its one output is taken as the {'probability' if is_chance else 'logit'} of {classes[1]}.")

    def both(x: Tensor) -> Tensor:
        second = outputs(x)
        return torch.cat([float(is_chance) - second, second], 1)

    return Classifier(name, both, side, classes, notes=tuple(notes), crop=given.crop)


def _normalisation(given: Given, notes: list[str]) -> tuple[Tensor, Tensor]:
    """For pixels in 0-1. No mean of those is above 1, so a larger one is for pixels in 0-255."""
    if (given.mean is None) != (given.std is None):
        raise InputError("give both mean and std, or neither")
    mean, std = (
        np.ravel([usual] if own is None else own).astype(float) for own, usual in ((given.mean, 0), (given.std, 1))
    )
    if {len(mean), len(std)} - {1, 3} or not (std > 0).all() or not np.isfinite([*mean, *std]).all():
        raise InputError("mean and std each take one number or three, and std must be above 0")
    if max(*mean, *std) > 2:
        if ((mean > 0) & (mean < 1)).any() or (std < 1).any():
            raise InputError("one of mean and std is for pixels in 0-255, and the other for 0-1: give both for 0-1")
        mean, std = mean / 255, std / 255
        notes.append("The mean and std are for pixels in 0-255, and were applied to those.")
    if np.allclose(mean, _IMAGENET_MEAN[::-1], atol=0.01):
        raise InputError(
            "the mean is ImageNet's in the order BGR: give mean and std in the order R,G,B, and say if the network "
            "takes BGR (--bgr)"
        )
    return torch.tensor(mean).float().view(-1, 1, 1), torch.tensor(std).float().view(-1, 1, 1)


def _classes(given: Given, name: str) -> tuple[str, ...]:
    classes = () if given.classes is None or isinstance(given.classes, str) else tuple(map(str, given.classes))
    if len(set(classes)) < max(len(classes), 2):
        raise InputError(f"give the classes of {name}, each once, in the order of its outputs")
    return classes


def _side(size: int) -> int:
    if not 8 <= size <= MAX_SIDE:
        raise InputError(f"size: {size} is outside 8 to {MAX_SIDE}")
    return int(size)
