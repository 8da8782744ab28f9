"""A model for other programs: its network as ONNX, or its answers with S and Z as a table."""

import json
import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lacim_core.data.record import Frozen
from lacim_core.data.samples import Samples
from lacim_core.data.source import OwnData
from lacim_core.data.splits import codes
from lacim_core.models import held_out
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.readers.listing import LEFT_OUT
from lacim_core.system.spreadsheets import Row

METADATA = "lacim"  # the key of the JSON that says how inputs are prepared


def as_onnx(model: Model, card: str = "", small: bool = False) -> bytes:
    """The one-pass network, with any backbone: `input`, a batch of what `Model.prepare` gives, to `logits`.

    The `card` goes into the file's description. A `small` one has its dense layers' weights in 8 bits.
    """
    model = model.to("cpu")
    spec, network = model.spec, nn.Sequential(*filter(None, (model.backbone, model.method)))
    network = deepcopy(network).to(memory_format=torch.contiguous_format) if len(spec.shape) == 3 else network
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, *spec.shape),),
            input_names=["input"],
            output_names=["logits"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    for part in (*proto.graph.node, *proto.graph.value_info, *proto.graph.initializer, proto.graph):
        del part.metadata_props[:]  # They hold stack traces, with the paths of this machine.
    proto = _in_8_bits(proto) if small else proto
    proto.doc_string = card
    about = {"model": model.plan.title, "shape": spec.shape, "preparation": model.source.preparation}
    about |= {"classes": spec.classes} if spec.classes else {"targets": spec.targets, "units": spec.target_units}
    proto.metadata_props.add(key=METADATA, value=json.dumps(about | {"mean": [0], "std": [1]}))
    return proto.SerializeToString()


def _in_8_bits(proto: Any) -> Any:
    """Convolutions keep their precision: they are few in a transformer, and slower in 8 bits."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    del proto.graph.value_info[:]  # The quantiser works the shapes out again, and trips over the exporter's.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "small.onnx")
            quantize_dynamic(proto, path, ["MatMul"], per_channel=True, weight_type=QuantType.QUInt8)
            return onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)


def as_table(
    model: Model, samples: Samples, names: Sequence[str], splits: Sequence[str], known: Sequence[str]
) -> Sequence[Row]:
    """A heading, then each input's answer, S and Z. `known` are the classes that `samples.y` counts in.

    A plain classifier has no Z, and its last layer stands as S.
    """
    spec, x = model.spec, model.embedded(samples)
    logits = model.over(x, model.logits)
    outputs = logits.softmax(1) if spec.classes else model.in_units(logits)
    s = model.over(x, model.features)
    z = model.over(x, lambda rows: model.encode(rows)[1]) if model.has_latents else s[:, :0]
    heading = ["path", "split", *(["label", "prediction"] if spec.classes else [])]
    heading += [f"p({name})" for name in spec.classes] or spec.targets
    heading += [f"{space}{number + 1}" for space, values in (("s", s), ("z", z)) for number in range(values.shape[1])]
    numbers, answers = torch.cat([outputs, s, z], 1), logits.argmax(1).tolist()

    def row(index: int) -> Row:
        answer = [known[int(samples.y[index])], spec.classes[answers[index]]] if spec.classes else []
        return [names[index], splits[index], *answer, *(float(f"{number:.6g}") for number in numbers[index].tolist())]

    return _Rows(heading, row, len(samples))


@dataclass(frozen=True)
class _Rows(Sequence[Row]):
    """Each row is made when it is asked for, since a table of Python's numbers is eight times the tensor."""

    heading: Row
    row: Callable[[int], Row]
    inputs: int

    def __len__(self) -> int:
        return self.inputs + 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(at := range(len(self))[index], range):
            return [self[own] for own in at]
        return self.row(at - 1) if at else self.heading


def table_of(model: Model, data: str | None = None) -> Sequence[Row]:
    """`as_table` for the model's own dataset, or for that dataset read from other `data`.

    Of the user's own files it lists every one, with the split that it had for this model, if any.
    """
    plan = Plan.of(replace(model.recipe, data=data)) if data else model.plan
    if not isinstance(source := plan.source, OwnData):
        test = (dataset := plan.dataset()).test
        return as_table(
            model, test, [f"test {n}" for n in range(len(test))], ["test"] * len(test), dataset.spec.classes
        )
    if model.frozen is None and plan.data == model.plan.data:
        frozen: Frozen | None = Frozen.of(dataset := held_out.own_dataset(model))
        inventory = dataset.inventory or source.inventory(plan.data)
    else:
        frozen, inventory = model.frozen, held_out.files_of(model, plan)
    files, known = inventory.files, sorted({file.label for file in inventory.files})
    keys, y = torch.arange(len(files)), torch.from_numpy(codes([file.label for file in files], known))
    samples = Samples(keys * inventory.variants, y, y * 0, keys, torch.ones(len(y)), store=inventory.store)
    splits = dict.fromkeys(frozen.digests, LEFT_OUT) | frozen.splits if frozen else {}
    names = [file.code if source.names_identify else file.name for file in files]
    return as_table(model, samples, names, [splits.get(file.digest, "") for file in files], known)
