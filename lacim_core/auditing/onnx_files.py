"""An ONNX classifier of pictures: what its file says of its inputs and outputs, and what it may cost to run."""

import ast
import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from lacim_core.errors import InputError
from lacim_core.models.export import METADATA
from lacim_core.readers.damage import refused_as
from lacim_core.system.storage import read_json

MAX_BYTES = 1_000_000_000  # with its weights
MAX_VALUES = 100_000_000  # in any one tensor that it makes
MAX_BATCH = 512
_AT_ONCE = 16
_HIDDEN_BATCHES = (1, 2, 4, 8, 10, 32, 64)  # that an export may have fixed inside its graph
_TYPES = {1: np.float32, 2: np.uint8, 10: np.float16, 11: np.float64}  # by ONNX's codes
_NAMES = ("names", "classes", "class_names", "labels", "id2label")
# ONNX's own metadata for pictures, each with the mean and std that give it from pixels in 0-1.
_RANGES = {
    "nominalrange_0_255": ([0.0], [1 / 255]),
    "normalized_0_1": ([0.0], [1.0]),
    "normalized_1_1": ([0.5], [0.5]),
    "nominalrange_16_235": ([-16 / 219], [1 / 219]),
}


class Network:
    """Call it with (N, 3, side, side) normalised pictures, however many and in whatever form its graph takes them."""

    def __init__(self, path: Path, size: int | None) -> None:
        import onnx

        with _reading(path):
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB")
            model = onnx.load(path, format="protobuf", load_external_data=False)
            if not model.graph.node:
                raise ValueError("it has no graph")
            self.path = path
            fixed_batch = self._read_input(model, size)
            self._read_metadata({entry.key.casefold(): entry.value for entry in model.metadata_props})
            largest = self._check_cost(model, fixed_batch or 1)
            self._session = _session(model, path)
        usual = max(min(_AT_ONCE, MAX_VALUES // largest), 1)
        self._batch, self._padded = fixed_batch or usual, bool(fixed_batch)
        # A graph that claims to take any batch may still reshape to the one that it was exported with.
        if not fixed_batch and not all(map(self._takes, {usual, min(usual, 3)})):
            batches = (batch for batch in (*_HIDDEN_BATCHES, usual) if batch * largest <= MAX_VALUES)
            self._batch, self._padded = next(filter(self._takes, batches), usual), True

    def __call__(self, x: Tensor) -> np.ndarray:
        x = x.mean(1, keepdim=True) if self._grey else x
        values = (x.movedim(1, -1) if self._channels_last else x).detach().numpy()
        values = (np.rint(values).clip(0, 255) if self.takes_bytes else values).astype(self._type)
        parts = [values[start : start + self._batch] for start in range(0, len(values), self._batch)]
        return np.concatenate([self._run(part, self._batch if self._padded else len(part)) for part in parts])

    def _run(self, part: np.ndarray, batch: int) -> np.ndarray:
        outputs = self._session.run(None, {self._input: np.resize(part, (batch, *part.shape[1:]))})
        scores = next((own for own in outputs if isinstance(own, np.ndarray) and own.dtype.kind == "f"), outputs[0])
        scores = scores.reshape(1, -1) if batch == 1 else scores
        if scores.shape[:1] != (batch,):
            raise ValueError(f"it gave {scores.shape} values")
        return scores[: len(part)].astype(np.float32)

    def _takes(self, batch: int) -> bool:
        with suppress(Exception):  # The runtime's errors share no base class.
            return len(self._run(np.zeros((batch, *self._shape), self._type), batch)) == batch
        return False

    def _read_input(self, model: Any, size: int | None) -> int | None:
        """Returns the size of its batch, if that is fixed."""
        weights = {own.name for own in model.graph.initializer}
        inputs = [own for own in model.graph.input if own.name not in weights]
        tensor = inputs[0].type.tensor_type if len(inputs) == 1 else None
        if tensor is None or len(tensor.shape.dim) != 4 or tensor.elem_type not in _TYPES:
            raise InputError(f"{self.path} must take one input: a batch of pictures, as floats or bytes")
        self._input, self._type, self.takes_bytes = inputs[0].name, _TYPES[tensor.elem_type], tensor.elem_type == 2
        shape = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
        self._channels_last = shape[1] not in (1, 3) and shape[3] in (1, 3)
        channels, sides = (shape[3], shape[1:3]) if self._channels_last else (shape[1], shape[2:])
        if len(wanted := {*sides, size} - {None}) != 1:
            said = " × ".join(str(side or "any size") for side in sides)
            remedy = "that is not a square of the size given" if any(sides) else "give its size"
            raise InputError(f"{self.path} takes pictures of {said}: {remedy}")
        if (shape[0] or 1) > MAX_BATCH:
            raise InputError(
                f"{self.path} takes a batch of {shape[0]:,}, and the limit is {MAX_BATCH}: export it for one"
            )
        self.side, self._grey = int(wanted.pop() or 0), channels == 1
        depth = 1 if self._grey else 3
        self._shape = (self.side, self.side, depth) if self._channels_last else (depth, self.side, self.side)
        return shape[0]

    def _read_metadata(self, metadata: Mapping[str, str]) -> None:
        try:
            ours = json.loads(metadata.get(METADATA, "{}"))
            self.classes = _listed(ours.get("classes")) or next(
                filter(None, map(_listed, map(metadata.get, _NAMES))), ()
            )
        except (ValueError, AttributeError) as error:
            raise InputError(f"{self.path} is damaged: its {METADATA} metadata is not a JSON object") from error
        self.bgr = metadata.get("image.bitmappixelformat", "").casefold().startswith("bgr")
        pixels = "nominalrange_0_255" if self.takes_bytes else metadata.get("image.nominalpixelrange", "").casefold()
        self.normalisation = (ours["mean"], ours["std"]) if {"mean", "std"} <= ours.keys() else _RANGES.get(pixels)
        self.crop = 0.0 if ours else _declared_crop(metadata, self.path.parent)
        if _is_ultralytics(metadata):
            self.normalisation = self.normalisation or _RANGES["normalized_0_1"]

    def _check_cost(self, model: Any, batch: int) -> int:
        """The most values in a tensor for one batch, from the graph's shapes and before anything is allocated."""
        import onnx

        stored = sum(
            math.prod(own.dims) * onnx.helper.tensor_dtype_to_np_dtype(own.data_type).itemsize
            for own in model.graph.initializer
        )
        if stored + sum(8 * math.prod(own.dims) for own in model.graph.sparse_initializer) > MAX_BYTES:
            raise InputError(f"{self.path} has weights beyond the limit of {MAX_BYTES // 10**9} GB")
        outline = onnx.ModelProto(
            ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions
        )
        outline.graph.node.extend(model.graph.node)
        small = [own for own in model.graph.initializer if math.prod(own.dims) <= 64 and not own.external_data]
        outline.graph.initializer.extend(small)
        names = {own.name for own in small}
        typed = [(own.name, own.data_type, own.dims) for own in model.graph.initializer if own.name not in names]
        typed.append((self._input, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(self._type)), (batch, *self._shape)))
        outline.graph.input.extend(
            onnx.helper.make_tensor_value_info(name, kind, list(dims)) for name, kind, dims in typed
        )
        inferred = onnx.shape_inference.infer_shapes(outline, data_prop=True).graph.value_info
        sizes = [math.prod(max(axis.dim_value, 1) for axis in own.type.tensor_type.shape.dim) for own in inferred]
        if (largest := max([batch * math.prod(self._shape), *sizes])) > MAX_VALUES:
            raise InputError(f"{self.path} makes a tensor of {largest:,} values, and the limit is {MAX_VALUES:,}")
        return largest


def _is_ultralytics(metadata: Mapping[str, str]) -> bool:
    return "ultralytics" in metadata.get("author", "").casefold() and metadata.get("task") == "classify"


def _declared_crop(metadata: Mapping[str, str], folder: Path) -> float | None:
    """The centre square's share of the shorter side: 0 for no crop, and None if nothing says.

    Ultralytics always crops. timm and transformers say so in the settings that they save beside a model.
    """
    if _is_ultralytics(metadata):
        return 1.0
    stated: dict[str, Any] = {}
    for name in ("config.json", "preprocessor_config.json"):
        with suppress(InputError):
            document = read_json(folder / name)
            stated |= document | (own if isinstance(own := document.get("pretrained_cfg"), dict) else {})
    match stated | dict(metadata):
        case {"crop_mode": "squash"} | {"do_center_crop": False}:
            return 0.0
        case {"do_center_crop": True, "size": size, "crop_size": crop} if _length(size) and _length(crop):
            return min(_length(crop) / _length(size), 1.0)
        case {"crop_pct": share} if re.fullmatch(r"0?\.\d*[1-9]\d*|1(\.0*)?", str(share)):
            return float(share)
    return None


def _length(size: Any) -> int:
    side = size.get("shortest_edge") or size.get("height") if isinstance(size, dict) else size
    return side if isinstance(side, int) and side > 0 else 0


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with refused_as(f"{path} is damaged or is not ONNX"):
        try:
            yield
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}") from error


def _session(model: Any, path: Path) -> Any:
    import onnx
    import onnxruntime

    beside = {entry.value for own in model.graph.initializer for entry in own.external_data if entry.key == "location"}
    if lacking := sorted(name for name in beside if not (path.parent / name).is_file()):
        raise InputError(f"{path} keeps its weights in {lacking[0][:200]}, which must come with it")
    onnx.load_external_data_for_model(model, str(path.parent))  # It takes none from outside that folder.
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Sizes that are worked out as it runs escape `_check_cost`. An arena with a limit stops those.
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    with suppress(RuntimeError):  # There is one for the process.
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_mem": 2 * MAX_BYTES}))
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    # Folding would make its tensors outside the arena. Without it, moving transposes breaks a cubic Resize.
    unwanted = ["ConstantFolding", "TransposeOptimizer", "TransposeOptimizer_CPUExecutionProvider"]
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=unwanted
    )


def _listed(names: Any) -> tuple[str, ...]:
    """Classes as exporters write them: a list or a map from numbers, in JSON or Python, or names between commas."""
    if isinstance(names, str) and len(names) < 10**6:
        try:
            names = ast.literal_eval(names)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            names = [name.strip() for name in names.strip().split("\n" if "\n" in names.strip() else ",")]
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number)) for number in range(len(names))]
    return tuple(map(str, names)) if isinstance(names, list | tuple) and len(names) > 1 and None not in names else ()
