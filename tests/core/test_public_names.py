"""Every public name has an example that runs."""

import dataclasses
import doctest
import inspect
from pathlib import Path

import numpy as np
import pytest
import torch

import lacim_core as lacim
import made_up
from lacim_core.data import SOURCES
from lacim_core.methods import METHODS

OF_MODELS = ("predict", "prepare", "logits", "features", "encode", "decode", "swap", "search", "quick_search", "save")
OF_MODELS += ("explain", "swap_scene", "scatter")
PUBLIC = {name: getattr(lacim, name) for name in lacim.__all__}
PUBLIC |= {f"Model.{name}": getattr(lacim.Model, name) for name in OF_MODELS}
PUBLIC["Dataset.from_arrays"] = lacim.Dataset.from_arrays


@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_runs(name, tmp_path, pictures, digits, monkeypatch, request):
    for registry in (METHODS, SOURCES):
        monkeypatch.setattr(registry, "data", dict(registry))
    given = {
        "lacim": lacim,
        "np": np,
        "torch": torch,
        "dataclasses": dataclasses,
        "folder": tmp_path,
        "__name__": "notebook",
    }
    given |= {"model": lacim.load("digits-lacim-d-learned"), "pictures": pictures, "x": digits.test.x[:4]}
    given["digit"] = digits.test[digits.test.y == 1].x[0]
    if name == "read_volume":
        given["scan"] = made_up.scan(tmp_path / "head.nii", 0)
    if name == "audit":
        request.getfixturevalue("backbone")
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), given, name, None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


@pytest.mark.slow
def test_the_worked_example_runs():
    page = (Path(__file__).parents[2] / "docs/example.md").read_text("utf-8")
    names = {}
    for block in page.split("```python\n")[1:]:
        exec(block.partition("```")[0], names)
    assert names["model"].result["shortcut"]["status"] == "found" and names["model"].result["test"]["accuracy"] > 0.9
    assert names["swapped"][0, 2].mean() > 2 * names["swapped"][0, 0].mean()


def test_the_plug_in_dataset_of_the_docs_runs(monkeypatch):
    monkeypatch.setattr(SOURCES, "data", dict(SOURCES))
    page, names = (Path(__file__).parents[2] / "docs/reference.md").read_text("utf-8"), {"__name__": __name__}
    exec(page.partition("### Plug-ins")[2].partition("```python\n")[2].partition("```")[0], names)
    assert names["model"].result["test"]["count"] == 50 and names["model"].result["test"]["accuracy"] > 0.9
