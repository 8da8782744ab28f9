"""Follow the guides in Chromium, and take their pictures: `python -m benchmarks.screenshots DATA [GUIDE ...]`.

DATA holds `oxford-iiit-pet` and `brain/ixi`. The guides are teachers, researchers (with the audit) and clinicians.
"""

import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Locator, Page

from benchmarks.browser import choose, opened, served, settle, visit
from lacim_core.system.paths import product_root

DOCS = product_root() / "docs"
_WIDTH, _HEIGHT, _SIDEBAR = 1280, 1400, 300
_PASSCODE = "for-the-pictures"


def take(page: Page, name: str, height: int, start: Locator | None = None) -> None:
    """The top of the window, or the page without its sidebar from `start` down. A palette keeps the file small."""
    settle(page)
    page.mouse.move(_WIDTH - 10, 400)
    page.wait_for_timeout(2500)
    if start:
        start.evaluate("element => element.scrollIntoView()")
    box = start.bounding_box() if start else None
    left, top = (_SIDEBAR + 10, max(int(box["y"]) - 12, 0)) if box else (0, 0)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB").crop((left, top, _WIDTH, top + height))
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(DOCS / f"{name}.png", optimize=True)


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name).first.click()
    settle(page)


def give(page: Page, folder: Path) -> None:
    page.get_by_text("On this machine").click()
    page.get_by_role("textbox", name="The full path of").fill(str(folder))
    press(page, "Use it")


def pick(page: Page, label: str, option: str) -> None:
    choose(page, label, re.compile(f"^{option}$"))
    settle(page)


def train(page: Page) -> None:
    press(page, "Train a plain model and LaCIM")
    page.get_by_text("B: LaCIM").first.wait_for()
    page.get_by_role("button", name="Make a report", disabled=False).first.wait_for()


def teachers(page: Page, data: Path, scratch: Path) -> None:
    page.get_by_role("textbox", name="Classroom passcode").fill(_PASSCODE)
    press(page, "Enter")
    page.get_by_text("Change the dataset or models").wait_for()
    take(page, "start", 900)
    press(page, "Take the first lesson")
    page.get_by_text("Over 90%").click()
    take(page, "lesson-guess", 520)
    press(page, "Lock in my guess")
    take(page, "lesson-try", 890, page.get_by_text("2. Try it"))


def researchers(page: Page, data: Path, scratch: Path) -> None:
    subprocess.run([sys.executable, DOCS / "cats.py", scratch / "photos", data], check=True)
    page.get_by_text("Change the dataset or models").wait_for()
    press(page, "Use my pictures")
    give(page, scratch / "photos")
    press(page, "Look for shortcuts")
    press(page, "No, ignore it")
    page.get_by_role("button", name="Change my answer").wait_for()
    take(page, "shortcuts", 855)
    train(page)
    take(page, "compare", 900)
    visit(page, "Swaps")
    take(page, "swaps", 790)
    visit(page, "Audit")
    page.get_by_text("One of your models").click()
    settle(page)
    pick(page, "Model", "Plain model")
    take(page, "audit-form", 200, page.get_by_text("A table of predictions"))
    press(page, "Audit it")
    take(page, "audit-report", 660, page.get_by_text("Audit of "))


def clinicians(page: Page, data: Path, scratch: Path) -> None:
    page.get_by_text("Change the dataset or models").wait_for()
    press(page, "Open brain scans")
    visit(page, "Data")
    give(page, data / "brain/ixi")
    pick(page, "Label", "age")
    pick(page, "Scanner effect", "added")
    press(page, "Look for shortcuts")
    take(page, "scanners", 965)
    train(page)
    take(page, "brain-compare", 900)
    visit(page, "Saliency")
    take(page, "brain-map", 1000)


def main(data: str, *names: str) -> None:
    for guide in (teachers, researchers, clinicians):
        if names and guide.__name__ not in names:
            continue
        environment = {"LACIM_PASSCODE": _PASSCODE} if guide is teachers else {}
        with (
            tempfile.TemporaryDirectory() as scratch,
            served(Path(scratch, "home"), environment) as address,
            opened(_WIDTH, _HEIGHT) as page,
        ):
            page.set_default_timeout(300_000)
            page.goto(address)
            guide(page, Path(data).resolve(), Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
