import json
import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import lacim_core as lacim
import made_up
from lacim_core.cli import main
from lacim_core.jobs import worker
from lacim_core.models.plan import Plan
from lacim_core.networks import backbones, words
from lacim_core.teaching import classroom
from support import missing

pytest_plugins = ["economies"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test reads or writes the user's own saved work."""
    monkeypatch.setenv("LACIM_HOME", str(tmp_path / "home"))
    monkeypatch.delenv(classroom.VARIABLE, raising=False)
    classroom.hand_down_limits()
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def seeded():
    """No test's random tensors depend on which tests ran before it."""
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def no_words(monkeypatch):
    """No test depends on whether this machine has the model for words."""
    monkeypatch.setattr(words, "is_at_hand", lambda: False)


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """AppTest leaves the app in its place, and a sweep's new processes would then run that."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("LACIM_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "inputs/expected.json").exists():
        missing("the shared data folder is not beside the checkout (or set LACIM_SHARED)")
    return folder


@pytest.fixture(scope="session")
def anchored():
    return lacim.load("digits-lacim-anchored")


@pytest.fixture(scope="session")
def erm():
    return lacim.load("digits-erm")


@pytest.fixture(scope="session")
def digits():
    return Plan.of(lacim.Recipe()).dataset()


@pytest.fixture(scope="session")
def backbone():
    try:
        return backbones.load("resnet18")
    except backbones.MissingBackbone as error:
        missing(str(error))


@pytest.fixture(scope="session")
def dinov2():
    try:
        return backbones.load("dinov2-small")
    except backbones.MissingBackbone as error:
        missing(str(error))


@pytest.fixture(scope="session")
def one_folder(tmp_path_factory, dinov2):
    return made_up.one_folder(tmp_path_factory.mktemp("one folder"))


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    return made_up.picture_folder(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="session")
def loni(tmp_path_factory):
    return made_up.loni_download(tmp_path_factory.mktemp("download"))


@pytest.fixture
def in_a_classroom(monkeypatch):
    monkeypatch.setenv(classroom.VARIABLE, "open-sesame")


@pytest.fixture
def no_worker(monkeypatch):
    monkeypatch.setattr(worker, "wake", lambda: None)


@pytest.fixture
def lacim_command(capsys):
    """Gives the output, parsed if --json is among the words, and standard error."""

    def command(*words, status=0):
        assert main(list(map(str, words))) == status
        out, errors = capsys.readouterr()
        return (json.loads(out) if "--json" in words else out), errors

    return command
