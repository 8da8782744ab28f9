"""Start the app on loopback and open it in Chromium. The browser tests use this too."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakSet

from playwright.sync_api import BrowserContext, Page, TimeoutError, WebSocket, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

LACIM_APP = ("lacim_core", "app")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_unanswered: WeakSet[Page] = WeakSet()  # They have asked their server to run the script, and it has not finished.


def chromium() -> str | None:
    """`LACIM_CHROMIUM`, or a Chromium or Chrome on the PATH. The headless shell is the lightest, having no window."""
    usual = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    names = (os.environ.get("LACIM_CHROMIUM"), *usual)
    return next((path for name in names if name and (path := shutil.which(name))), None)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def served(
    home: Path,
    environment: Mapping[str, str] | None = None,
    flags: Sequence[str] = (),
    port: int = 0,
    command: Sequence[str] = LACIM_APP,
) -> Iterator[str]:
    """Run `command` from inside `home`, on loopback whatever the flags, and give its address."""
    port = port or free_port()
    home.mkdir(parents=True, exist_ok=True)
    words = [sys.executable, "-m", *command, f"--server.port={port}", "--server.headless=true"]
    words += [*flags, "--server.address=127.0.0.1"] if flags else []
    with (home / "server.log").open("ab") as log:
        variables = {**os.environ, "LACIM_HOME": str(home), **(environment or {})}
        server = subprocess.Popen(words, cwd=home, env=variables, stdout=log, stderr=log)
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        else:
            raise RuntimeError(f"the app did not start: {(home / 'server.log').read_text()}")
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


@contextmanager
def launched(width: int = 1366, height: int = 900) -> Iterator[BrowserContext]:
    """Its pages share one cache, so only the first loads Streamlit's scripts."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=_FLAGS)
        context = browser.new_context(viewport={"width": width, "height": height})
        context.set_default_timeout(90_000)
        context.on("page", lambda page: page.on("websocket", lambda link: _follow(page, link)))
        yield context
        browser.close()


@contextmanager
def opened(width: int = 1366, height: int = 900) -> Iterator[Page]:
    with launched(width, height) as context:
        yield context.new_page()


def _follow(page: Page, link: WebSocket) -> None:
    """A page looks idle until its server replies, which a busy one does late. Its messages tell the two apart."""

    def sent(frame: bytes | str) -> None:
        message = BackMsg.FromString(frame) if isinstance(frame, bytes) else BackMsg()
        if message.HasField("rerun_script") and not message.rerun_script.is_auto_rerun:
            _unanswered.add(page)

    def received(frame: bytes | str) -> None:
        message = ForwardMsg.FromString(frame) if isinstance(frame, bytes) else ForwardMsg()
        if message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
            _unanswered.discard(page)

    link.on("framesent", sent)
    link.on("framereceived", received)


def settle(page: Page) -> None:
    """Wait until the page's script has finished and its old elements are gone."""
    page.wait_for_timeout(200)
    patience = time.monotonic() + 30  # A click in a fragment that has just gone is never answered.
    while page in _unanswered and time.monotonic() < patience:
        page.wait_for_timeout(50)
    page.wait_for_timeout(100)
    page.wait_for_selector("[data-test-script-state=notRunning]")
    page.wait_for_function("!document.querySelector('[data-stale=true], [data-testid=stSkeleton]')")


def await_uploads(page: Page) -> None:
    """A file's chip is shown before the file has arrived, and the page may still move under the next click."""
    page.wait_for_selector("[data-testid=stFileChip]")
    page.wait_for_function("!document.querySelector('[data-testid=stFileChipIconSpinner]')")
    settle(page)


def choose(page: Page, label: str, option: str | re.Pattern[str], typed: str = "") -> None:
    """Pick from a list. It closes when the page moves under it, as when a picture arrives, so it is opened anew."""
    box = page.get_by_role("combobox", name=label).first
    for tries_left in reversed(range(10)):
        box.click()
        if typed:
            box.fill(typed)
        try:
            page.get_by_role("option", name=option).first.click(timeout=5000)
            return
        except TimeoutError:
            if not tries_left:
                raise
            box.blur()


def visit(page: Page, title: str) -> None:
    menu = page.locator(".st-key-menu")
    menu.get_by_text("Advanced").wait_for()
    link = menu.get_by_role("link").filter(has=page.get_by_text(re.compile(f"^{title}")))
    if not link.is_visible():
        menu.get_by_text("Advanced").click()
    link.click()
    page.wait_for_selector(f"h1:has-text('{title}')")
    settle(page)
