"""A clinician's way from a download to a named map, and left on the left."""

import base64
import gzip
import io
import re
from urllib.parse import quote

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import made_up
from benchmarks.browser import await_uploads, free_port, served, settle, visit
from lacim_core.domains.brains.registration import template
from support import wait_until

RED = "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, 320, 320).data.filter((_, at) => at % 4 == 0)]"


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_from_raw_heads_through_a_restart_to_a_download_that_names_the_scan(tab, shared, tmp_path):
    folder, home, port = made_up.loni_download(tmp_path / "download", 15), tmp_path / "served", free_port()
    for number, name in ((13, "IXI012-HH-1211_2mm.nii.gz"), (14, "IXI465-HH-2176_2mm.mgz")):  # the oldest, with skulls
        raw = nib.load(shared / "data/brain/native" / name)
        nib.save(
            nib.Nifti1Image(raw.get_fdata(dtype=np.float32), raw.affine), next(folder.rglob(f"*_I{7000 + number}.nii"))
        )
    tab.set_viewport_size({"width": 1366, "height": 1200})
    with served(home, port=port) as address:
        tab.goto(f"{address}/data?dataset=mri")
        tab.get_by_text("On this machine").click()
        tab.get_by_role("textbox", name="The full path of").fill(str(folder))
        tab.get_by_role("button", name="Use it").click()
        expect(tab.get_by_text("15 scans of 15 subjects, read as LONI")).to_be_visible()
        tab.get_by_text("Every scan: find").click()
        tab.get_by_role("textbox", name="Find").fill("9013")
        tab.get_by_role("textbox", name="Find").press("Enter")
        settle(tab)
        tab.get_by_test_id("stDataFrame").last.scroll_into_view_if_needed()
        expect(tab.get_by_test_id("stDataFrame").last.locator("td")).to_contain_text(["991_S_9013", "bl", "2099-02-01"])
        order = tab.locator("figcaption").all_inner_texts()
        tab.get_by_text("Exclude", exact=True).nth(5).click()
        expect(tab.get_by_text("excluded by you: 1")).to_be_visible()
        settle(tab)
        assert tab.locator("figcaption").all_inner_texts() == order
        briefly = "erm.simulated_scanners=off;lacim-ds.simulated_scanners=off"
        tab.goto(f"{address}/train?dataset=mri&steps=3&methods=erm,lacim-ds&options={quote(briefly)}")
        tab.get_by_role("button", name="Start training").click()
        wait_until(lambda: len(list(home.glob("runs/*/model.json"))) == 2)
    with served(home, port=port):
        tab.goto(f"{address}/data?dataset=mri")
        expect(tab.get_by_text(f"Excluded: {order[5].splitlines()[0]}")).to_be_visible()
        visit(tab, "Saliency")
        tab.get_by_text("Atlas: Allen").click()
        for index, name in enumerate(("allen_atlas_0p5mm.nii.gz", "allen_atlas_labels.tsv")):
            tab.locator("input[type=file]").nth(index).set_input_files(shared / "data/brain/atlas" / name)
            expect(tab.get_by_test_id("stFileChip")).to_have_count(index + 1)
            await_uploads(tab)
        tab.get_by_role("button", name="Use this atlas").click()
        expect(tab.get_by_text("Atlas: allen_atlas")).to_be_visible()
        tab.reload()
        for axis, mm in zip("xyz", ("-26", "-14", "-20"), strict=True):
            tab.locator(f".viewer [name={axis}]").fill(mm)
            tab.locator(f".viewer [name={axis}]").press("Enter")
        expect(tab.locator(".place")).to_contain_text(re.compile(r"x -26 \(left\), y -14.*left Hi"))
        settle(tab)
        coronal = tab.locator(".planes canvas").nth(1)
        coronal.hover()
        tab.mouse.wheel(0, -100)
        expect(tab.locator(".place")).to_contain_text("y -13")
        coronal.click()
        settle(tab)
        before = tab.locator(".place").inner_text()
        tab.keyboard.press("ArrowRight")  # The focus has outlived the page's run.
        expect(tab.locator(".place")).not_to_have_text(before)
        tab.get_by_role("button", name="Peak of").last.click()
        settle(tab)
        at = re.search(r"saliency.at=(-?\d+)", tab.url)[1]
        expect(tab.locator(".place")).to_contain_text(re.compile(rf"x {at}\b.* mm · \w"))
        code = tab.get_by_text(re.compile(r"^Scan \w{8}$")).inner_text().split()[1]
        name, content = downloaded(tab, "Map of B")
        assert re.fullmatch(rf"scan-{code}_(NC|MCI|AD)_B-LaCIM-ds-as-published_grad-cam.nii.gz", name)
        assert nib.Nifti1Image.from_bytes(gzip.decompress(content)).get_fdata().any()
        report = downloaded(tab, "Report")[1].decode()
        assert report.count("data:image/png") == 2 and code in report and "_S_9" not in report + tab.url
    assert not any(b"_S_9" in path.read_bytes() for path in [*home.glob("*.log"), *home.glob("runs/*/*")])


@pytest.mark.parametrize("webgl", [True, False])
def test_a_left_marker_lies_under_the_l_in_both_conventions(blank, server, tmp_path, webgl):
    marker, head = (-38, 22, 18), 0.6 * template.tissue("t1")
    head[np.linalg.norm(template.coordinates(96).T - marker, axis=3).T < 18] = 1
    stored = nib.Nifti1Image(head, template.affine(96)).as_reoriented([[2, -1], [0, 1], [1, 1]])  # turned and mirrored
    nib.save(stored, path := tmp_path / "head_T1.nii")
    if not webgl:
        blank.add_init_script(
            "const get = HTMLCanvasElement.prototype.getContext;"
            "HTMLCanvasElement.prototype.getContext = function (kind, ...more) {"
            "  return kind.includes('webgl') ? null : get.call(this, kind, ...more) }"
        )
    blank.goto(
        f"{server[0]}/your_scan?dataset=brain-phantom&your_scan.at={','.join(map(str, marker))}&your_scan.opacity=0"
    )
    blank.locator("input[type=file]").first.set_input_files(path)
    expect(blank.locator(".place")).to_contain_text("(left)")
    blank.get_by_label("Outline the region").uncheck()
    for radiological in (False, True):
        blank.get_by_label("Radiological").set_checked(radiological)
        blank.wait_for_timeout(300)
        for plane in (1, 2):
            red = np.reshape(blank.locator(".planes canvas").nth(plane).evaluate(RED), (320, 320))
            columns = np.nonzero(red[25:290] > 245)[1]
            assert len(columns) > 20 and (columns.min() > 160 if radiological else columns.max() < 160)
            # An R has more ink than an L.
            assert ((red[:20, :20] > 150).sum() > (red[:20, -20:] > 150).sum()) == radiological


def test_the_viewer_keeps_what_is_typed_takes_the_keyboard_and_saves_no_face(blank, server, tmp_path):
    head = 0.6 * template.tissue("t1")
    head[template.depth() > 14] = 1  # in place of the scalp and the face
    nib.save(nib.Nifti1Image(head, template.affine(96)), path := tmp_path / "Ann Smith T1.nii")
    blank.goto(f"{server[0]}/your_scan?dataset=brain-phantom&your_scan.opacity=0")
    # A place that came only with the volumes would land in the middle of what is being typed.
    blank.evaluate(
        "() => { const get = fetch, held = new Promise((go) => (window.release = go));"
        "window.fetch = async (url, ...more) => (/media/.test(url) && (await held), get(url, ...more)) }"
    )
    blank.locator("input[type=file]").first.set_input_files(path)
    expect(blank.locator(".viewer [name=x]")).to_be_enabled()
    assert blank.locator(".viewer [name=x]").input_value()
    blank.evaluate("release()")
    expect(blank.locator(".place")).to_contain_text("MNI")
    settle(blank)
    # A busy server answers the first coordinate only after the last has been typed.
    blank.evaluate(
        "() => { const send = WebSocket.prototype.send; let wait = 0;"
        "WebSocket.prototype.send = function (data) { setTimeout(() => send.call(this, data), wait += 900) } }"
    )
    for axis, mm in zip("xyz", ("-26", "-14", "-20"), strict=True):
        blank.locator(f".viewer [name={axis}]").fill(mm)
        blank.locator(f".viewer [name={axis}]").press("Enter")
    blank.wait_for_url(re.compile(r"at=-26(,|%2C)-14(,|%2C)-?\d"))
    assert "x -26 (left), y -14, z -20" in blank.locator(".place").inner_text()
    blank.wait_for_url(re.compile(r"at=-26(,|%2C)-14(,|%2C)-20"))
    blank.locator(".planes canvas").nth(1).click()
    before = blank.locator(".place").inner_text()
    blank.keyboard.press("ArrowUp")
    expect(blank.locator(".place")).not_to_have_text(before)
    assert np.mean(np.array(blank.locator(".planes canvas").first.evaluate(RED)) > 245) > 0.1
    saved = downloaded(blank, "Save as HTML")[1].decode()
    pictures = [Image.open(io.BytesIO(base64.b64decode(own))) for own in re.findall(r'png;base64,([^"]+)', saved)]
    planes = [np.array(picture.convert("L")) for picture in pictures if picture.size == (320, 320)]
    assert len(planes) == 6 and all((plane > 245).mean() < 0.02 < (plane > 60).mean() for plane in planes)
    assert "Smith" not in saved and re.search(r"Scan \w{8}", saved)
    blank.reload()
    blank.locator("input[type=file]").first.set_input_files({"name": "Jones.nii", "mimeType": "a/b", "buffer": b"junk"})
    expect(blank.get_by_test_id("stAlert")).to_contain_text("Jones")
    assert "Jones" not in downloaded(blank, "Save as HTML")[1].decode()
