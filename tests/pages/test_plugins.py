"""An outside package with one method and one dataset, installed by pip."""

import json
import os
import subprocess
import sys

import pytest

from driving import app, every_page, go, named, ok
from lacim_core.data import SOURCES
from lacim_core.methods import METHODS
from lacim_core.training.run import Run
from support import wait_until
from ui.shell import pages

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "outside"
version = "1"

[project.entry-points."lacim.methods"]
shy = "outside:Shy"
broken = "outside:Missing"

[project.entry-points."lacim.datasets"]
squares = "outside:Squares"
"""
MODULE = """
from dataclasses import dataclass

import numpy as np
import torch

import lacim_core as lacim


@dataclass(frozen=True)
class ShyOptions(lacim.Options):
    shyness: float = lacim.option(0.1, "Shyness", "How small it keeps its logits.", high=1)


class Shy(lacim.Method):
    name, title, options_type = "shy", "Shy classifier", ShyOptions

    def __init__(self, spec, options):
        super().__init__(spec, options)
        self.head = torch.nn.Linear(self.encoder.width, options.s_dim)

    def features(self, x):
        return self.head(self.encoder(x))

    def losses(self, batch, step):
        logits = self(batch.x)
        return {"label": self.label_loss(logits, batch.y).mean(), "shy": self.options.shyness * logits.square().mean()}


class Squares(lacim.Source):
    name = "squares"

    def build(self, seed, data=None):
        y = np.arange(120) % 2
        x = 0.4 * np.random.default_rng(seed).random((120, 3, 12, 12)) + 0.5 * y[:, None, None, None]
        return lacim.Dataset.from_arrays(x, y, environment=np.arange(120) // 40, test_environment=2)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    (folder / "pyproject.toml").write_text(PROJECT)
    (folder / "outside").mkdir()
    (folder / "outside/__init__.py").write_text(MODULE)
    install = ["-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, *install, folder], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, (str(site), os.environ.get("PYTHONPATH")))))
    monkeypatch.syspath_prepend(site)
    for registry in (METHODS, SOURCES):
        monkeypatch.setattr(registry, "failures", {})
        len(registry)
        monkeypatch.delattr(registry, "data")


def test_the_command_line_and_a_sweep_train_them(installed, tmp_path, lacim_command):
    words = ["train", "--dataset", "squares", "--method", "shy", "--set", "shyness=0.2", "--set", "steps=40", "--json"]
    done = subprocess.run([sys.executable, "-m", "lacim_core", *words], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["test"]["accuracy"] == 1 and "broken" in done.stderr
    (path := tmp_path / "grid.toml").write_text('datasets = "squares"\nmethods = "shy"\noptions = { steps = 2 }')
    with pytest.warns(UserWarning, match="broken"):
        assert lacim_command("sweep", path, "--workers", 1, "--json")[0]["rows"][0]["seeds"] == [0]
    assert "cannot be loaded" in lacim_command("train", "--method", "broken", status=2)[1]


@pytest.mark.filterwarnings("ignore:the method broken")
def test_the_app_trains_them_in_its_worker_and_opens_every_page(installed):
    at = app(dataset="squares")
    assert "Train" in [page.title for page in pages.steps("squares")]
    every_page(at)
    go(at, "train").multiselect[0].set_value(["shy", "lacim-d"]).run()
    named(at.number_input, "Steps").set_value(3).run()
    ok(named(at.button, "Start training").click().run())
    wait_until(lambda: not any(run.state.active for run in Run.saved()))
    assert sorted((run.recipe.method, run.finished) for run in Run.saved()) == [("lacim-d", True), ("shy", True)]
    every_page(ok(at.run()))


def test_the_first_menu_is_the_one_that_the_dataset_would_give():
    assert pages.serving("digits") == [page for page in pages.PAGES if page.serves(SOURCES["digits"])]
