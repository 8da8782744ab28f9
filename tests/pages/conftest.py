import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import local_script_runner

from lacim_core.shortcuts import scouts


@pytest.fixture(autouse=True)
def quick_app_test(monkeypatch):
    """AppTest searches every installed package for components, and polls its script a thousand times a second."""
    poll = local_script_runner.require_widgets_deltas

    def wait(runner, timeout):
        runner._script_thread.join(timeout)
        poll(runner, 1)

    monkeypatch.setattr(local_script_runner, "require_widgets_deltas", wait)
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def short_search_for_rules(monkeypatch):
    """How well rules are found in pixels is judged in the library's tests."""
    monkeypatch.setattr(scouts, "_SNAPSHOTS", (4, 8))
