"""The time from an input in Chromium until the page's script has finished and been drawn. Target: under 300 ms.

The baseline is the first, cold, use of the same control. Given the names of two runs of your own pictures in
LACIM_HOME, as in `python -m benchmarks.interaction PLAIN CURED`, it times the pages that show those instead.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from playwright.sync_api import Page

import lacim_core as lacim
from benchmarks.browser import opened, served, settle, visit
from lacim_core.analysis.pictures import to_image
from lacim_core.models.plan import Plan
from lacim_core.system import paths

REPEATS = 7
# Timed inside the page, from the key or button coming up to the frame after the script ends.
_STOPWATCH = """() => { window.lap = new Promise((finish) => {
    const app = document.querySelector('[data-test-script-state]');
    let started;
    const picture = () => document.querySelector('.scenes img')?.src, before = picture();
    window.shown = 0;
    for (const name of ['keyup', 'pointerup'])
        addEventListener(name, () => { started ??= performance.now() }, {capture: true, once: true});
    const watch = new MutationObserver((changes) => {
        if (picture() !== before) window.shown ||= performance.now() - started;
        // A quick fragment can end before its start is ever shown, and then only its new number tells.
        const answered = changes.some((change) => change.type === 'attributes'
            || change.target.parentElement?.closest('[data-testid=stMetricValue]'));
        if (!answered || app.dataset.testScriptState !== 'notRunning') return;
        watch.disconnect();
        requestAnimationFrame(() => setTimeout(() => finish(performance.now() - started)));
    });
    const text = {subtree: true, childList: true, characterData: true};
    watch.observe(app, {...text, attributeFilter: ['data-test-script-state']});
}) }"""
Action = Callable[[Page, int], None]


def drag(name: str) -> Action:
    def act(page: Page, turn: int) -> None:
        box = page.get_by_test_id("stSlider").filter(has_text=name).first.bounding_box()
        assert box
        page.mouse.click(box["x"] + box["width"] * (0.3 + 0.4 * (turn % 2)), box["y"] + box["height"] - 20)

    return act


def another(page: Page, turn: int) -> None:
    page.get_by_role("button", name="Another").click()


def pick(*names: str) -> Action:
    def act(page: Page, turn: int) -> None:
        main = page.get_by_test_id("stMain")
        choice = main.get_by_text(names[turn % len(names)], exact=True).first
        if not choice.is_visible():  # on the first turn, which is not counted
            main.get_by_text("Settings", exact=True).click()
        choice.click()

    return act


ACTIONS: list[tuple[str, str, Action]] = [
    ("Start", "move the slider", drag("Test images")),
    ("Environments", "move the test prior", drag("Test images")),
    ("Swaps", "another image", another),
    ("Saliency", "another image", another),
    ("Saliency", "occlusion or integrated gradients", pick("Integrated gradients", "Occlusion")),
    ("Saliency", "filter the gallery", pick("A wrong, B right", "All")),
    ("S and Z", "another image", another),
    ("S and Z", "mark by label or colour", pick("Label", "Colour")),
    ("Try a picture", "change the colour", pick("red", "green")),
]


LARGE = [action for action in ACTIONS if action[0] in ("Swaps", "Saliency") or action[2] is another]
OWN: list[tuple[str, str, Action]] = [
    ("Swaps", "another picture, with all its swaps", another),
    ("S and Z", "another picture", another),
    ("S and Z", "mark by label or background", pick("Label", "Background")),
    ("Compare", "leave the view or come back", pick("Cross-validation", "These two models")),
]


def large_set(folder: Path, home: Path) -> None:
    """Two briefly trained models of a folder with 10,000 test pictures."""
    digits = Plan.of(lacim.Recipe()).dataset().test
    for number in range(10_400):
        row, shift = number % len(digits), number // len(digits)
        place = "test" if number < 10_000 else "AB"[number // 2 % 2]
        (path := folder / place / f"class{int(digits.y[row])}" / f"{number}.png").parent.mkdir(
            parents=True, exist_ok=True
        )
        to_image(digits.x[row].roll(shift - 2, 1)).save(path)
    os.environ["LACIM_HOME"] = str(home)
    for method in ("erm", "lacim-d"):
        lacim.train(
            lacim.Recipe("images", method, options={"network": "compact", "steps": 40}, data=folder),
            home / "runs" / method,
        )


def timed(page: Page, actions: list[tuple[str, str, Action]]) -> float:
    slowest = 0.0
    for title, words, act in actions:
        if title != "Start":
            visit(page, title)
        times, pictures = [], []
        for turn in range(REPEATS + 1):
            settle(page)
            page.evaluate(_STOPWATCH)
            act(page, turn)
            times.append(page.evaluate("Promise.race([lap, new Promise((_, fail) => setTimeout(fail, 20000))])"))
            pictures.append(page.evaluate("shown"))
        slowest = max(slowest, median(times[1:]))
        early = f"; the picture itself {median(pictures[1:]):.0f} ms" if any(pictures) else ""
        each = " ".join(f"{own:.0f}" for own in times[1:])
        print(f"{title}, {words}: first {times[0]:.0f} ms; warm {median(times[1:]):.0f} ms ({each}){early}", flush=True)
    return slowest


def main(*runs: str) -> int:
    if runs:
        with served(paths.home()) as address, opened() as page:
            page.goto(f"{address}/data?dataset=images&a={runs[0]}&b={runs[1]}")
            timed(page, OWN)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        large_set(Path(folder, "set"), home := Path(folder, "home"))
        with served(home) as address, opened() as page:
            page.goto(address)
            page.wait_for_selector(".sketch i")
            slowest = timed(page, ACTIONS)
            print("With a test set of 10,000:")
            page.goto(f"{address}/data?dataset=images&a=erm&b=lacim-d")
            return 0 if max(slowest, timed(page, LARGE)) < 300 else 1


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
