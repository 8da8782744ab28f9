"""Small files that ask for gigabytes or minutes. Each must be read or refused within 2 s and 1 GB beyond start-up.

`python -m benchmarks.costly_files [FOLDER_OF_MORE]` reads each in a process of its own, whose memory is capped (Linux).
"""

import io
import json
import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime  # noqa: F401 - part of start-up
import openpyxl
import psutil
import torch
from onnx import helper, numpy_helper
from PIL import Image

from lacim_core.auditing.classifiers import Given, classifier_of
from lacim_core.errors import InputError
from lacim_core.readers.layouts import list_pictures
from lacim_core.readers.text import read_toml

MOST_SECONDS, MOST_BYTES = 2, 10**9


def classifier(batch: int | str, side: int, *extra: onnx.NodeProto) -> bytes:
    """Its scores are the means of the three channels, plus the `offset` that `extra` nodes make."""
    nodes = [helper.make_node("ReduceMean", ["x"], ["mean" if extra else "y"], axes=[2, 3], keepdims=0), *extra]
    nodes += [helper.make_node("Add", ["mean", "offset"], ["y"])] if extra else []
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("x", (batch, 3, side, side)), ("y", (batch, 3)))
    )
    graph = helper.make_graph(nodes, "costly", [x], [y])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]).SerializeToString()


def large_constant(hidden: bool) -> bytes:
    """With `hidden`, its size is only known once the graph runs."""
    sides = helper.make_node("Constant", [], ["sides"], value=numpy_helper.from_array(np.array([50_000, 50_000])))
    unknown = [
        helper.make_node("ReduceMax", ["mean"], ["top"], keepdims=0),
        helper.make_node("Cast", ["top"], ["whole"], to=onnx.TensorProto.INT64),
        helper.make_node("Add", ["sides", "whole"], ["shape"]),
    ]
    filled = helper.make_node("ConstantOfShape", ["shape" if hidden else "sides"], ["filled"])
    total = helper.make_node("ReduceSum", ["filled"], ["offset"], keepdims=0)
    return classifier("N", 32, sides, *(unknown if hidden else ()), filled, total)


def empty_cells() -> bytes:
    book, plain, packed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["path", "label"], ["cat/1.png", "cat"]):
        book.worksheets[0].append(row)
    book.save(plain)
    with (
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            start, end, rest = source.read(name).partition(b"</sheetData>")
            target.writestr(
                name, start + (b'<row r="3">' + b"<c/>" * 25_000_000 + b"</row>" if end else b"") + end + rest
            )
    return packed.getvalue()


def table(headings: list[str], rows: int, cells: int) -> bytes:
    return "\n".join([",".join(headings), *[",".join(["cat/1.png", *["cat"] * (cells - 1)])] * rows]).encode()


FILES: dict[str, Callable[[], bytes]] = {
    "batch-of-20000.onnx": lambda: classifier(20_000, 224),
    "constant-of-50000-squared.onnx": lambda: large_constant(False),
    "constant-sized-as-it-runs.onnx": lambda: large_constant(True),
    "2000-headings-over-short-rows.csv": lambda: table(["path", "label", *map("h{}".format, range(1998))], 24_000, 2),
    "heading-1000-times.csv": lambda: table(["path", *["label"] * 1000], 200, 1001),
    "spare-heading-1000-times.csv": lambda: table(["path", "label", *["note"] * 1000], 200, 1002),
    "a-million-empty-records.json": lambda: json.dumps([{f"k{n}": "x" for n in range(200)}, *[{}] * 10**6]).encode(),
    "list-of-one-line.txt": lambda: b"cat/1.png 1 " * 2_500_000,
    "table-of-one-line.csv": lambda: b"cat/1.png,1," * 2_500_000,
    "25-million-empty-cells.xlsx": empty_cells,
}


def read(path: Path) -> str:
    """As the product would: a table lies among pictures in class folders. Returns what came of it."""
    try:
        if path.suffix == ".onnx":
            classifier_of(path, Given(["a", "b", "c"], None, [0], [1]), lambda side, _: torch.zeros(1, 3, side, side))
        elif path.suffix == ".toml":
            read_toml(path, 10**6, path)
        else:
            for label in ("cat", "dog"):
                (path.parent / label).mkdir(exist_ok=True)
                Image.new("RGB", (8, 8)).save(path.parent / label / "1.png")
            if why := list_pictures(path.parent).ignored.get(path.name):
                return f"ignored: {why}"
    except InputError as error:
        return f"refused: {str(error).replace(str(path), 'it')}"
    return "read"


def measure(path: Path) -> None:
    about = psutil.Process().memory_info()
    resource.setrlimit(resource.RLIMIT_DATA, (about.data + MOST_BYTES,) * 2)
    started, outcome = time.process_time(), read(path)
    taken, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{path.name}: {taken:.2f} s, {max(peak - about.rss, 0) / 10**6:.0f} MB; {outcome[:110]}")
    sys.exit(taken > MOST_SECONDS)


def main(more: Path | None) -> bool:
    """Returns whether any took too much."""
    failed = False
    for name, content in (FILES | {path.name: path.read_bytes for path in (more.iterdir() if more else ())}).items():
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, name)).write_bytes(content())
            (process := multiprocessing.get_context("fork").Process(target=measure, args=(path,))).start()
            process.join()
            failed |= bool(process.exitcode)
    return failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else None))
