"""The first screen, the Back button, dark mode and the brush."""

import re

from playwright.sync_api import expect

from benchmarks.browser import settle, visit
from support import wait_until

BRIGHTNESS = "(element, property) => +getComputedStyle(element)[property].match(/\\d+/)[0]"


def test_the_ways_in_fit_the_first_screen_and_back_takes_one_press_a_page(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    for name in ("Take the first lesson", "Use my pictures", "Open brain scans"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    visit(page, "Swaps")
    page.get_by_role("button", name="Another").click()
    settle(page)
    page.get_by_role("link", name="Next: Saliency").click()
    expect(page.locator("h1")).to_have_text("Saliency")
    for title in ("Swaps", "Right for the wrong reason"):
        settle(page)
        page.go_back()
        expect(page.locator("h1")).to_have_text(title)


def test_the_page_follows_the_systems_dark_mode(page):
    page.emulate_media(color_scheme="dark")
    page.reload()
    caption = page.locator(".tile figcaption").first
    assert (
        caption.evaluate(BRIGHTNESS, "color")
        > 200
        > 50
        > page.locator(".stApp").evaluate(BRIGHTNESS, "backgroundColor")
    )


def test_a_click_paints_and_a_stroke_after_undo_adds_to_the_correction(blank, server):
    def click(x, y):
        before = kept()
        canvas.click(position={"x": x, "y": y})
        wait_until(lambda: kept() != before)
        settle(blank)

    def kept():
        return [path.read_bytes() for path in server[1].glob("uploads/*/.pictures/*/masks/*.png")]

    def corner():
        return canvas.evaluate("(canvas) => canvas.getContext('2d').getImageData(25, 25, 1, 1).data.join()")

    blank.goto(f"{server[0]}/intervene?dataset=scenes&intervene.brush=True")
    canvas = blank.get_by_label("The picture, with the part")
    expect(canvas).to_have_attribute("width", re.compile(r"\d"))
    settle(blank)
    proposed = corner()
    click(23, 23)
    painted = corner()
    assert painted != proposed
    blank.get_by_role("button", name="Reset").click()
    blank.get_by_role("button", name="Undo").click()
    expect(blank.get_by_text("was moved to the bin")).to_be_hidden()
    settle(blank)
    click(300, 23)
    blank.reload()
    expect(canvas).to_have_attribute("width", re.compile(r"\d"))
    assert corner() == painted
