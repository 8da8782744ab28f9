"""A researcher's and a clinician's way through the app."""

import re

from playwright.sync_api import expect

import made_up
from benchmarks.browser import await_uploads, served, settle, visit


def upload_and_audit(page, address, dataset, folder):
    page.goto(f"{address}/data?dataset={dataset}")
    page.locator("input[type=file]").set_input_files(folder)
    await_uploads(page)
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
    expect(page.get_by_text(re.compile(r"our addition\): finished"))).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Open in Compare").click()
    expect(page.get_by_role("heading", name=re.compile("By (group|environment)"))).to_be_visible()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def test_a_folder_is_uploaded_audited_and_trained_on_and_a_photos_scene_is_swapped(blank, server, backbone, tmp_path):
    folder = made_up.picture_folder(tmp_path / "animals")
    (folder / "farm/cat/broken.jpg").write_bytes(b"%PDF-1.7")
    upload_and_audit(blank, server[0], "images", folder)
    expect(blank.get_by_text("48 pictures").first).to_be_visible()
    expect(blank.get_by_text("Skipped: 1", exact=True)).to_be_visible()
    blank.reload()
    expect(blank.get_by_text("Ready:")).to_be_visible()

    train(blank, 40)
    visit(blank, "Try a picture")
    blank.locator("input[type=file]").first.set_input_files(made_up.animal(tmp_path / "dog.jpg", 1, "grass", 900, 256))
    expect(blank.get_by_text("Until you add your own")).to_have_count(0)
    settle(blank)
    moved = blank.locator(".scenes img").nth(1)
    first = moved.get_attribute("src")
    blank.get_by_role("button", name="Other backgrounds").click()
    expect(moved).not_to_have_attribute("src", first)
    blank.get_by_text("Correct the mask").click()
    settle(blank)
    proposed = moved.get_attribute("src")
    blank.get_by_label("The picture, with the part").click(position={"x": 30, "y": 30})
    expect(moved).not_to_have_attribute("src", proposed)
    corrected = moved.get_attribute("src")
    blank.reload()
    expect(moved).to_have_attribute("src", corrected)
    address = blank.url
    visit(blank, "Swaps")
    expect(blank.get_by_text("cut out by your corrected mask")).to_be_visible()
    blank.goto(address)
    expect(moved).to_have_attribute("src", corrected)
    settle(blank)
    blank.get_by_role("button", name="Reset").click()
    expect(moved).to_have_attribute("src", proposed)


def test_a_folder_leads_to_a_cured_model_its_report_and_a_second_round_that_outlasts_a_restart(
    page, server, installed, one_folder, tmp_path
):
    page.get_by_role("button", name="Use my pictures").click()
    page.wait_for_selector("h1:has-text('Data')")
    settle(page)
    page.locator("input[type=file]").first.set_input_files(one_folder)
    await_uploads(page)
    page.get_by_role("button", name="Use these files").click()
    expect(page.get_by_text("Ready: 8")).to_be_visible()
    page.get_by_role("button", name="Look for shortcuts").click()
    expect(page.get_by_text("The background goes with the label").first).to_be_visible()
    page.get_by_role("button", name="No, ignore it").first.click()
    expect(page.get_by_text("so LaCIM is trained to ignore it")).to_be_visible()
    page.get_by_role("button", name="Train a plain model and LaCIM").click()
    expect(page.get_by_role("heading", name="In the test set")).to_be_visible()
    settle(page)

    page.get_by_role("button", name="Make a report").click()
    (saved := tmp_path / "report.html").write_bytes(downloaded(page, "Save the report"))
    reader = page.context.browser.new_page(offline=True)
    reader.goto(saved.as_uri())
    expect(reader.locator(".conclusion")).to_contain_text("On pictures like yours")
    assert reader.evaluate("[...document.images].every((image) => image.naturalWidth > 0)") and reader.pdf()
    reader.close()

    visit(page, "Improve and hand over")
    page.get_by_role("radio", name="Label new pictures").click()
    pool = [made_up.animal(tmp_path / f"new-{n}.png", n % 2, ("snow", "grass")[n // 2 % 2], 700 + n) for n in range(22)]
    page.locator("input[type=file]").set_input_files(pool)
    await_uploads(page)
    page.get_by_role("button", name="Rank them").click()
    for left in range(22, 2, -1):
        expect(page.get_by_text(f"{left} pictures are waiting")).to_be_visible()
        settle(page)
        species = int(re.search(r"new-(\d+)", page.locator(".tiles").first.inner_text())[1]) % 2
        if left % 2:
            page.keyboard.press("12"[species])
        else:
            page.get_by_role("button", name=re.compile(f"^{('cat', 'dog')[species]}")).click()
    expect(page.get_by_text("decided on: 20")).to_be_visible()
    page.get_by_role("button", name="Train again with my labels").click()
    expect(page.get_by_text("Now, with 144 pictures")).to_be_visible()
    with served(server[1], {"PYTHONPATH": str(installed)}) as restarted:
        later = page.context.browser.new_page()
        later.goto(f"{restarted}/improve")
        for words in ("Before, with 124 pictures", "Now, with 144 pictures", "decided on: 20"):
            expect(later.get_by_text(words)).to_be_visible()
        later.close()

    visit(page, "Shortcuts")
    page.get_by_text("I know the context").click()
    page.get_by_role("textbox", name="The contexts").fill("snow, grass")
    page.keyboard.press("Enter")
    page.locator(".thumbnails button").first.click()
    expect(page.get_by_role("textbox", name="The contexts")).to_have_value("snow, grass")
    expect(page.get_by_text("snow: 1. Tag 5 more")).to_be_visible()
    page.get_by_text("Draw round them").click()
    (plot := page.locator(".plot").last).scroll_into_view_if_needed()
    settle(page)
    box = plot.bounding_box()
    for number, (x, y) in enumerate(((0.01, 0.01), (0.5, 0.01), (0.5, 0.99), (0.01, 0.99))):
        page.mouse.move(box["x"] + box["width"] * x, box["y"] + box["height"] * y, steps=3)
        page.mouse.down() if not number else None
    page.mouse.up()
    expect(page.get_by_text(re.compile("recorded or tagged|could not be spread")).first).to_be_visible()
