"""The gallery, the scatter plots, a slow connection and the saved page."""

import asyncio
import re
import shutil
import threading
from contextlib import contextmanager, suppress

from playwright.sync_api import expect

import lacim_core as lacim
from benchmarks.browser import free_port, settle, visit
from lacim_core.models.plan import Plan
from lacim_core.training.run import Run

SELECTED = ".thumbnails [aria-pressed=true]"


def test_a_picture_chosen_in_the_gallery_is_the_one_on_every_page(page):
    page.get_by_role("button", name="See where A fails").click()
    tile = page.locator(".thumbnails button").nth(3)
    expect(tile).to_have_accessible_name(re.compile("A is wrong.*B is right"))
    key = tile.get_attribute("data-key")
    tile.click()
    for title in ("Swaps", "Saliency", "S and Z"):
        expect(page.get_by_text(f"Test image {key}", exact=True)).to_be_visible()
        visit(page, title)
        expect(page.locator(SELECTED)).to_have_attribute("data-key", key)
    page.locator(SELECTED).press("ArrowRight")
    expect(page.get_by_text(f"Test image {key}", exact=True)).to_have_count(0)


def test_s_and_z_share_a_hover_a_click_and_a_lasso(page):
    page.set_viewport_size({"width": 1366, "height": 1300})
    visit(page, "S and Z")
    s, z = page.locator(".plot").all()
    before = [plot.locator(".ring").get_attribute("cx") for plot in (s, z)]
    box = s.locator(".point").nth(21).bounding_box()
    page.mouse.move(*(middle := (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)))
    expect(page.get_by_role("tooltip")).to_contain_text("Test image")
    name = page.get_by_role("tooltip").inner_text().splitlines()[-1]
    page.mouse.click(*middle)
    expect(page.get_by_text(name, exact=True)).to_be_visible()
    settle(page)
    assert all(plot.locator(".ring").get_attribute("cx") != was for plot, was in zip((s, z), before, strict=True))
    box = s.bounding_box()
    for number, (x, y) in enumerate(((0.01, 0.01), (0.5, 0.01), (0.5, 0.99), (0.01, 0.99))):
        page.mouse.move(box["x"] + box["width"] * x, box["y"] + box["height"] * y, steps=3)
        page.mouse.down() if not number else None
    page.mouse.up()
    expect(page.locator(".tile figcaption")).to_have_count(24)
    assert 8 <= sum("red" in caption for caption in page.locator(".tile figcaption").all_inner_texts()) <= 16
    count = int(page.get_by_role("button", name="Lasso:").inner_text().split()[-1])
    expect(z.locator(".point:not(.dim)")).to_have_count(count)
    visit(page, "Saliency")
    page.reload()
    expect(page.get_by_text(f"{count} of all 2,000")).to_be_visible()


@contextmanager
def delayed(port, seconds):
    """A relay on loopback to our own server, which holds everything back in both directions."""

    async def carry(reader, writer):
        with suppress(ConnectionError):
            while chunk := await reader.read(1 << 20):
                loop.call_later(seconds, writer.write, chunk)
        loop.call_later(seconds + 0.01, writer.close)

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    loop, own = asyncio.new_event_loop(), free_port()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    listener = asyncio.run_coroutine_threadsafe(asyncio.start_server(relay, "127.0.0.1", own), loop).result()
    try:
        yield f"http://127.0.0.1:{own}"
    finally:
        loop.call_soon_threadsafe(listener.close)


def test_the_run_selector_holds_still_over_a_slow_connection(tab, server):
    runs = server[1] / "runs"
    for seed in (1, 2):
        lacim.train(lacim.Recipe("simulation", "erm", seed, {"steps": 1}), runs / f"zz-{seed}")
    busy = Run.create(Plan.of(lacim.Recipe("simulation", "erm", 3)).recipe, runs / "zz-3")
    with busy.lock(), delayed(int(server[0].rpartition(":")[2]), 0.3) as address:
        tab.goto(f"{address}/train?dataset=simulation&run=zz-3", timeout=120_000)
        selector = tab.get_by_role("combobox", name="Run", exact=True)
        expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
        for seed in (1, 3, 2):
            selector.click()
            tab.get_by_role("option", name=f"seed {seed}").click()
            for _ in range(25):
                tab.wait_for_timeout(120)
                assert f"seed {seed}" in selector.input_value()
            expect(tab.locator("strong", has_text=f"seed {seed}")).to_be_visible()
        tab.get_by_role("button", name="Open in Compare").click()
        expect(tab.get_by_role("heading", name="By environment")).to_be_visible()
        expect(tab).to_have_url(re.compile("a=zz-2"))
        tab.close()
    for run in runs.glob("zz-*"):
        Run(run).delete()


def test_a_saved_page_has_its_font_and_no_icon_names(page, tmp_path):
    visit(page, "Compare")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as HTML").click()
    download.value.save_as(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())
    assert not re.search(r"\b(keyboard_arrow\w+|expand_more|info|help)\b", page.inner_text("body"))
    assert page.evaluate("document.fonts.ready.then((fonts) => [...fonts].some((font) => font.status === 'loaded'))")
    assert (
        page.evaluate("[...document.querySelectorAll('.legend [clip-path]')].map((e) => getComputedStyle(e).clipPath)")[
            0
        ]
        == "none"
    )


def test_a_click_that_runs_the_page_alone_still_gets_a_plain_message(blank, server):
    lacim.load("digits-erm").save(folder := server[1] / "runs/soon-gone")
    blank.goto(f"{server[0]}/saliency?a=soon-gone")
    expect(blank.locator(SELECTED)).to_be_visible()
    settle(blank)
    shutil.rmtree(folder)
    blank.get_by_role("button", name="Another").click()
    expect(blank.get_by_test_id("stAlert")).to_contain_text("there is no model named")
