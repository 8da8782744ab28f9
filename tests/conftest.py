import os
from pathlib import Path

import pytest
from hypothesis import settings

import lacim_core as lacim
from lacim_core.plan import Plan
from support import missing

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test reads or writes the user's own saved work."""
    monkeypatch.setenv("LACIM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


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
