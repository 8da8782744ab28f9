"""A researcher's and a clinician's way through the app."""

import re

from playwright.sync_api import expect

import made_up
from benchmarks.browser import settle, visit


def upload_and_audit(page, address, dataset, folder):
    page.goto(f"{address}/data?dataset={dataset}")
    page.locator("input[type=file]").set_input_files(folder)
    page.wait_for_selector("[data-testid=stFileChip]")
    page.wait_for_load_state("networkidle")
    expect(page.get_by_role("button", name="Use these files")).to_be_enabled()
    page.get_by_role("button", name="Use these files").click()
    expect(page.get_by_text("Ready:")).to_be_visible()
    settle(page)


def train(page, steps):
    page.get_by_role("button", name="Train on these").click()
    page.get_by_text("Options", exact=True).click()
    field = page.get_by_role("spinbutton", name="Steps")
    field.fill(str(steps))
    field.press("Enter")
    settle(page)
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text(re.compile("learned confounder.*: finished"))).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Open in Compare").click()
    expect(page.get_by_role("heading", name="By class")).to_be_visible()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def test_a_folder_is_uploaded_audited_and_trained_on_and_a_photos_scene_is_swapped(page, server, backbone, tmp_path):
    folder = made_up.picture_folder(tmp_path / "animals")
    (folder / "farm/cat/broken.jpg").write_bytes(b"%PDF-1.7")
    upload_and_audit(page, server[0], "images", folder)
    expect(page.get_by_test_id("stMetricValue")).to_have_text(["48", "2", "3", "0"])
    expect(page.get_by_text("Skipped: 1", exact=True)).to_be_visible()
    page.reload()
    expect(page.get_by_text("Ready:")).to_be_visible()
    stranger = page.context.browser.new_page()
    stranger.goto(page.url)
    expect(stranger.get_by_role("button", name="Use these files")).to_be_visible()
    expect(stranger.get_by_text("Ready:")).to_have_count(0)
    stranger.close()

    train(page, 40)
    visit(page, "Try a picture")
    page.locator("input[type=file]").first.set_input_files(made_up.animal(tmp_path / "dog.jpg", 1, "grass", 900, 256))
    expect(page.get_by_text("Until you add your own")).to_have_count(0)
    settle(page)
    moved = page.get_by_alt_text("In the new scene")
    on_snow = moved.get_attribute("src")
    page.get_by_text("beach", exact=True).first.click()
    expect(moved).not_to_have_attribute("src", on_snow)
    settle(page)
    on_beach = moved.get_attribute("src")
    page.get_by_label("The picture, with the part").click(position={"x": 30, "y": 300})
    expect(moved).not_to_have_attribute("src", on_beach)
    corrected = moved.get_attribute("src")
    page.reload()
    expect(moved).to_have_attribute("src", corrected)
    address = page.url
    visit(page, "Intervene")
    expect(page.get_by_text("cut out by your corrected mask")).to_be_visible()
    page.goto(address)
    expect(moved).to_have_attribute("src", corrected)
    settle(page)
    page.get_by_role("button", name="Reset").click()
    expect(moved).to_have_attribute("src", on_beach)
