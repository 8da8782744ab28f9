"""How a model's own library scales a picture for it and pools its output, read from the library itself."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from lacim_core.errors import InputError

# Their classifiers read the class token, or with none the mean of the patches, and pass over any pooler.
_UNPOOLED = {"vit", "deit", "vit_mae", "vit_msn", "ijepa", "poolformer", "segformer"}
_PLAIN_PROCESSORS = ("BitImageProcessor", "ViTImageProcessor")
_PROBES = ((0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255), (60, 120, 180))


class Scaling(NamedTuple):
    """For pixels in 0-1, in the order in which the network takes its channels."""

    mean: Sequence[float]
    spread: Sequence[float]
    blue_first: bool = False


def stated_scaling(preprocessor: dict[str, Any]) -> Scaling:
    if not preprocessor.get("do_normalize", True):
        return Scaling([0.0] * 3, [1.0] * 3)
    return Scaling(preprocessor["image_mean"], preprocessor["image_std"])


def scaling(folder: Path, preprocessor: dict[str, Any]) -> Scaling:
    """Measured on flat colours, since some processors scale twice or swap channels, whatever their mean says."""
    is_usual = preprocessor.get("do_rescale", True) and np.isclose(preprocessor.get("rescale_factor", 1 / 255), 1 / 255)
    if is_usual and preprocessor.get("image_processor_type") in _PLAIN_PROCESSORS:  # It saves seconds of imports.
        return stated_scaling(preprocessor)
    import transformers

    try:
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    except ValueError:
        if preprocessor.keys() - {"image_mean", "image_std", "do_normalize", "size"}:
            raise
        return stated_scaling(preprocessor)  # It names no processor, and so has none to differ from.
    pixels = processor([Image.new("RGB", (64, 64), colour) for colour in _PROBES], return_tensors="pt")["pixel_values"]
    black, *primaries, mixed = pixels[..., pixels.shape[2] // 2, pixels.shape[3] // 2].double().numpy()
    for blue_first in (False, True):
        order = slice(None, None, -1 if blue_first else 1)
        slopes = np.diagonal((np.array(primaries) - black)[order])
        if slopes.all() and np.allclose(black + slopes * np.array(_PROBES[-1])[order] / 255, mixed, atol=1e-3):
            return Scaling((-black / slopes).round(6).tolist(), (1 / slopes).round(6).tolist(), blue_first)
    raise InputError(f"{folder} prepares its pictures in a way that is not followed here: choose another network")


def is_pooled(network: Any) -> bool:
    """Whether its description of a picture is its `pooler_output`."""
    has_text_pooler = any(
        re.match(r"pooler\.dense", key) for key in network.state_dict()
    )  # which no vision task trains
    return network.config.model_type not in _UNPOOLED and not has_text_pooler


def is_known_unpooled(network: Any) -> bool:
    return network.config.model_type in _UNPOOLED
