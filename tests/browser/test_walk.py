"""The whole loop in Chromium, against the app as a wheel installs it."""

import re
import subprocess
import sys

from playwright.sync_api import expect

from benchmarks.browser import settle, visit


def test_the_wheel_brings_its_own_models_and_binds_to_loopback(installed, server):
    listed = subprocess.check_output([sys.executable, "-m", "lacim_core", "models", "--json"], cwd=installed, text=True)
    assert str(installed / "lacim_core/_bundled/pretrained/digits-erm") in listed
    assert f"started on {server[0].removeprefix('http://')}" in (server[1] / "server.log").read_text()


def test_from_start_through_training_to_the_maps(page, server):
    plain = page.get_by_test_id("stMetricValue").first
    before = plain.inner_text()
    page.get_by_role("slider").press("End")
    expect(plain).not_to_have_text(before)

    visit(page, "Environments")
    page.get_by_role("spinbutton", name=re.compile("in green.*environment 2")).fill("70")
    page.get_by_role("button", name="Train on these").click()  # with no Enter

    page.get_by_text("Options", exact=True).click()
    steps = page.get_by_role("spinbutton", name="Steps")
    steps.fill("-1")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("Mend the settings first")).to_be_visible()
    steps.fill("30")
    steps.press("Enter")
    settle(page)
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.reload()
    expect(page.get_by_text("our addition): finished")).to_be_visible()
    settle(page)
    page.get_by_text("Curves and details").click()
    page.get_by_text("As a command").click()
    expect(page.get_by_text("--set agreement=1,0.7:0.98 --set steps=30")).to_be_visible()
    expect(page.get_by_alt_text("Validation images above their reconstructions")).to_be_visible()
    expect(page.get_by_text("Shortcut found.")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Open in Compare").click()
    expect(page.get_by_role("heading", name="By group")).to_be_visible()
    trained = max(server[1].glob("runs/*lacim-d*")).name
    page.wait_for_url(lambda url: f"b={trained}" in url)
    expect(page.get_by_text("not a fair race")).to_have_count(0)

    visit(page, "Swaps")
    expect(page.locator(".swap-grid img")).to_have_count(6 + 4 * 7)
    expect(page.locator(".swap-grid tr").nth(1).locator("figcaption")).to_contain_text(["S", *["green", "red"] * 3])

    visit(page, "Saliency")
    maps = page.locator("img[alt^='Map of']")
    before = maps.last.get_attribute("src")
    page.get_by_text("Settings").click()
    page.get_by_text("Gradient", exact=True).click()
    expect(maps.last).not_to_have_attribute("src", before)
    expect(maps).to_have_count(2)


def test_a_drawn_seven_is_read_and_a_files_name_stays_text(page):
    visit(page, "Try a picture")
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 70, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 190, box["y"] + 50, steps=4)
    page.mouse.move(box["x"] + 110, box["y"] + 220, steps=4)
    page.mouse.up()
    expect(page.get_by_test_id("stMetricValue").last).to_contain_text("5-9")

    page.get_by_text("Upload", exact=True).click()
    name = "**a** [b](c) :red[d] $e$ <i>f :smile: www.example.org.png"
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "image/png", "buffer": b"%PDF-1.7"})
    alert = page.get_by_test_id("stAlert")
    expect(alert).to_contain_text("is a PDF")
    assert alert.inner_text().replace("\u2060", "").strip() == f"{name} is a PDF, not an image"
    assert alert.locator("a, strong, i").count() == 0
