"""The app as a wheel installs it, in Chromium."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from playwright.sync_api import expect

from benchmarks.browser import chromium, launched, served, settle
from lacim_core.system.paths import product_root
from support import missing

expect.set_options(timeout=int(os.environ.get("LACIM_PATIENCE", 120)) * 1000)
# With no GPU, each spinner is drawn sixty times a second on the cores that the server needs.
STILL = """addEventListener("DOMContentLoaded", () => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("*, ::before, ::after { animation-iteration-count: 1 !important }");
  document.adoptedStyleSheets.push(sheet);
})"""


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The wheel, built through the sdist and unpacked outside the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, product_root()], check=True, capture_output=True
    )
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


@pytest.fixture(scope="package")
def context():
    if not chromium():
        missing("Chromium is not on the PATH (or set LACIM_CHROMIUM)")
    with launched() as context:
        context.add_init_script(STILL)
        yield context


@pytest.fixture
def tab(context):
    """An empty one, with no cookies."""
    yield context.new_page()
    for page in context.pages:
        page.close()
    context.clear_cookies()


@pytest.fixture(scope="package")
def server(installed, context, tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    (hub := home / "hub").mkdir()  # Without the model for words, so that no test waits for it.
    for cached in Path(HF_HUB_CACHE).glob("models--*"):
        if "siglip" not in cached.name:
            (hub / cached.name).symlink_to(cached)
    with served(home, {"PYTHONPATH": str(installed), "HF_HUB_CACHE": str(hub)}) as address:
        yield address, home
        for run in home.glob("runs/*"):
            (run / ".cancel").touch()
    assert "Traceback" not in (home / "server.log").read_text()


@pytest.fixture
def blank(tab, server):
    """It may ask nothing of any other host, and finds none of an earlier test's data."""
    for folder in ("uploads", "bin"):
        shutil.rmtree(server[1] / folder, ignore_errors=True)
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    assert not [url for url in requests if url.startswith("http") and not url.startswith(server[0])]


@pytest.fixture
def page(blank, server):
    """On Start."""
    blank.goto(server[0])
    blank.wait_for_selector(".sketch i")
    settle(blank)
    return blank
