"""Tell one input from many, in whatever form they come."""

import os
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from lacim_core.data.samples import DataSpec
from lacim_core.errors import InputError
from lacim_core.readers.images import Picture


def _is_batch(shape: tuple[int, ...], spec: DataSpec) -> bool:
    """Arrays with one channel may come without that axis, as they may in training."""
    return len(shape) > len(spec.shape) or (bool(spec.arrays) and spec.shape[0] == 1 and shape[1:] == spec.shape[1:])


def numbered(inputs: Any, spec: DataSpec) -> Iterable[tuple[str, Any]]:
    """Accept one input as well as many. An array or tensor is a batch if it has an axis more than one input."""
    inputs = _as_array(inputs, spec)
    single = isinstance(inputs, str | os.PathLike | Image.Image | Picture)
    if single or (isinstance(inputs, np.ndarray | Tensor) and not _is_batch(tuple(inputs.shape), spec)):
        inputs = [inputs]
    return ((f"input {number}", item) for number, item in enumerate(inputs, 1))


def _as_array(inputs: Any, spec: DataSpec) -> Any:
    """A pandas table or row in the order of the training columns, or a plain list of numbers, as an array."""
    if isinstance(inputs, list | tuple) and inputs and all(isinstance(value, Real) for value in inputs):
        return np.asarray(inputs)
    if not hasattr(inputs, "iloc"):
        return inputs
    headings, values = list(map(str, inputs.axes[-1])), np.asarray(inputs)
    if not spec.columns or tuple(headings) == spec.columns:
        return values
    if missing := [name for name in spec.columns if name not in headings]:
        raise InputError(f"the table has no column {missing[0]}, which the model was trained on")
    return values[..., [headings.index(name) for name in spec.columns]]
