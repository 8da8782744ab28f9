"""A student's way through the app, and a machine that stops under them."""

import psutil
import safetensors.torch
import torch
from playwright.sync_api import expect

import lacim_core as lacim
from benchmarks.browser import served, settle, visit
from lacim_core.training.run import Run, State
from support import wait_until

FLAGS = ["--classroom", "--passcode=open-sesame"]


def test_the_wheel_runs_a_lesson_and_saves_it_as_a_page_that_needs_nothing_else(page, tmp_path):
    page.get_by_role("button", name="Take the first lesson").click()
    page.get_by_text("Under 15%").click()
    for _ in range(3):
        settle(page)
        page.keyboard.press("ArrowRight")
    expect(page.get_by_role("radio", name="Over 90%")).to_be_checked()
    page.get_by_role("button", name="Lock in my guess").click()
    page.get_by_role("button", name="Explain it").click()
    expect(page.get_by_text("The answer is")).to_be_visible()
    page.wait_for_selector(".sketch i")
    settle(page)
    figures = page.get_by_test_id("stMetricValue").all_inner_texts()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as HTML").click()
    download.value.save_as(saved := tmp_path / "lesson.html")
    other = page.context.browser.new_page()
    other.goto(page.url)
    expect(other.get_by_test_id("stMetricValue")).to_have_text(figures)
    requests = []
    other.on("request", lambda request: requests.append(request.url))
    other.goto(saved.as_uri())
    expect(other.get_by_test_id("stMetricValue")).to_have_text(figures)
    expect(other.locator(".sketch i").first).to_be_attached()
    assert not [url for url in requests if url.startswith("http")] and "<script" not in saved.read_text("utf-8")


def test_killing_the_server_and_the_worker_in_mid_run_loses_nothing(tab, home):
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with served(home, threads, FLAGS) as address:
        tab.goto(f"{address}/train?dataset=simulation")
        tab.get_by_label("Classroom passcode").fill("open-sesame")
        tab.get_by_role("button", name="Enter").click()
        tab.get_by_text("Options", exact=True).click()
        tab.get_by_role("spinbutton", name="Steps").fill("400")
        tab.keyboard.press("Enter")
        settle(tab)
        tab.get_by_role("button", name="Start training").dblclick(delay=80)  # which must start each only once
        wait_until(
            lambda: sorted((run.finished, bool(run.history)) for run in Run.saved()) == [(False, True), (True, True)]
        )
        for process in psutil.Process().children(recursive=True):
            if "lacim_core.jobs.worker" in process.cmdline() and process.environ()["LACIM_HOME"] == str(home):
                process.parent().kill()
                process.kill()
    finished, cut = sorted(Run.saved(), key=lambda run: not run.finished)
    before = (finished.folder / "weights.safetensors").read_bytes()
    wait_until(lambda: cut.state is State.QUEUED)
    assert not (cut.folder / "weights.safetensors").exists()
    with served(home, threads, FLAGS) as address:
        tab.goto(f"{address}/compare?dataset=simulation")  # The cookie admits it, and any page wakes the queue.
        wait_until(lambda: cut.finished)
        visit(tab, "Train")
        expect(tab.get_by_role("button", name="Open in Compare")).to_be_visible()
    assert (finished.folder / "weights.safetensors").read_bytes() == before
    resumed, whole = safetensors.torch.load_file(cut.folder / "weights.safetensors"), lacim.train(cut.recipe)
    assert all(torch.equal(value, resumed[name]) for name, value in whole.method.state_dict().items())


def test_a_saved_page_with_a_gallery_keeps_each_pictures_size(page, tmp_path):
    visit(page, "Saliency")
    widths = "() => [...document.querySelectorAll('img[alt^=\"Map of\"]')].map((image) => image.width)"
    shown = page.evaluate(widths)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as HTML").click()
    download.value.save_as(saved := tmp_path / "saliency.html")
    other = page.context.browser.new_page(viewport=page.viewport_size)
    other.goto(saved.as_uri())
    assert min(shown) > 64 and other.evaluate(widths) == shown
    assert other.locator(".thumbnails img").first.bounding_box()["width"] == 64
