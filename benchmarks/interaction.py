"""The time from an input in Chromium until the page's script has finished and been drawn. Target: under 300 ms.

The baseline is the first, cold, use of the same control.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from playwright.sync_api import Page

from benchmarks.browser import opened, served, settle, visit

REPEATS = 7
# Timed inside the page, from the key or button coming up to the frame after the script ends.
_STOPWATCH = """() => { window.lap = new Promise((finish) => {
    const app = document.querySelector('[data-test-script-state]');
    let started;
    for (const name of ['keyup', 'pointerup'])
        addEventListener(name, () => { started ??= performance.now() }, {capture: true, once: true});
    const watch = new MutationObserver((changes) => {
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
    return lambda page, turn: (
        page.get_by_test_id("stMain").get_by_text(names[turn % len(names)], exact=True).first.click()
    )


ACTIONS: list[tuple[str, str, Action]] = [
    ("Start", "move the slider", drag("Test images")),
    ("Environments", "move the test prior", drag("Test images")),
    ("Intervene", "another image", another),
    ("Saliency", "another image", another),
    ("Saliency", "occlusion or integrated gradients", pick("Occlusion", "Integrated gradients")),
    ("Latents", "mark by label or colour", pick("Label", "Colour")),
    ("Your image", "change the colour", pick("red", "green")),
]


def main() -> int:
    slowest = 0.0
    with tempfile.TemporaryDirectory() as home, served(Path(home)) as address, opened() as page:
        page.goto(address)
        page.wait_for_selector(".js-plotly-plot .scatterlayer .point")
        for title, words, act in ACTIONS:
            if title != "Start":
                visit(page, title)
            times = []
            for turn in range(REPEATS + 1):
                settle(page)
                page.evaluate(_STOPWATCH)
                act(page, turn)
                times.append(page.evaluate("Promise.race([lap, new Promise((_, fail) => setTimeout(fail, 10000))])"))
            slowest = max(slowest, median(times[1:]))
            print(f"{title}, {words}: first {times[0]:.0f} ms; warm {median(times[1:]):.0f} ms", flush=True)
    return 0 if slowest < 300 else 1


if __name__ == "__main__":
    raise SystemExit(main())
