"""A clinician's way from a download to a named map, and left on the left."""

import base64
import gzip
import io
import re

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import made_up
from benchmarks.browser import free_port, opened, served, settle, visit
from lacim_core.domains.brains.registration import template
from support import wait_until

RED = "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, 320, 320).data.filter((_, at) => at % 4 == 0)]"


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_from_raw_heads_through_a_restart_to_a_download_that_names_the_scan(browser_at_hand, shared, tmp_path):
    folder, home, port = made_up.loni_download(tmp_path / "download", 15), tmp_path / "served", free_port()
    for number, name in ((13, "IXI012-HH-1211_2mm.nii.gz"), (14, "IXI465-HH-2176_2mm.mgz")):  # the oldest, with skulls
        raw = nib.load(shared / "data/brain/native" / name)
        nib.save(
            nib.Nifti1Image(raw.get_fdata(dtype=np.float32), raw.affine), next(folder.rglob(f"*_I{7000 + number}.nii"))
        )
    with opened(height=1200) as page:
        with served(home, port=port) as address:
            page.goto(f"{address}/data?dataset=mri")
            page.get_by_text("On this machine").click()
            page.get_by_role("textbox", name="The full path of").fill(str(folder))
            page.get_by_role("button", name="Use it").click()
            expect(page.get_by_text("15 scans of 15 subjects, read as LONI")).to_be_visible()
            page.get_by_text("Every scan: find").click()
            page.get_by_role("textbox", name="Find").fill("9013")
            page.get_by_role("textbox", name="Find").press("Enter")
            settle(page)
            page.get_by_test_id("stDataFrame").last.scroll_into_view_if_needed()
            expect(page.get_by_test_id("stDataFrame").last.locator("td")).to_contain_text(
                ["991_S_9013", "bl", "2099-02-01"]
            )
            order = page.locator("figcaption").all_inner_texts()
            page.get_by_text("Exclude", exact=True).nth(5).click()
            expect(page.get_by_text("excluded by you: 1")).to_be_visible()
            settle(page)
            assert page.locator("figcaption").all_inner_texts() == order
            page.goto(f"{address}/train?dataset=mri&steps=3&methods=erm,lacim-ds")
            page.get_by_role("button", name="Start training").click()
            wait_until(lambda: len(list(home.glob("runs/*/model.json"))) == 2)
        with served(home, port=port):
            page.goto(f"{address}/data?dataset=mri")
            expect(page.get_by_text(f"Excluded: {order[5].splitlines()[0]}")).to_be_visible()
            visit(page, "Saliency")
            page.get_by_text("Atlas: Allen").click()
            for index, name in enumerate(("allen_atlas_0p5mm.nii.gz", "allen_atlas_labels.tsv")):
                page.locator("input[type=file]").nth(index).set_input_files(shared / "data/brain/atlas" / name)
                expect(page.get_by_test_id("stFileChip")).to_have_count(index + 1)
            page.wait_for_load_state("networkidle")
            page.get_by_role("button", name="Use this atlas").click()
            expect(page.get_by_text("Atlas: allen_atlas")).to_be_visible()
            page.reload()
            for axis, mm in zip("xyz", ("-26", "-14", "-20"), strict=True):
                page.locator(f".viewer [name={axis}]").fill(mm)
                page.locator(f".viewer [name={axis}]").press("Enter")
            expect(page.locator(".place")).to_contain_text(re.compile(r"x -26 \(left\), y -14.*left Hi"))
            settle(page)
            coronal = page.locator(".planes canvas").nth(1)
            coronal.hover()
            page.mouse.wheel(0, -100)
            expect(page.locator(".place")).to_contain_text("y -13")
            coronal.click()
            settle(page)
            before = page.locator(".place").inner_text()
            page.keyboard.press("ArrowRight")  # The focus has outlived the page's run.
            expect(page.locator(".place")).not_to_have_text(before)
            page.get_by_role("button", name="Peak of").last.click()
            settle(page)
            at = re.search(r"saliency.at=(-?\d+)", page.url)[1]
            expect(page.locator(".place")).to_contain_text(re.compile(rf"x {at}\b.* mm · \w"))
            code = page.get_by_text(re.compile(r"^Scan \w{8}$")).inner_text().split()[1]
            name, content = downloaded(page, "Map of B")
            assert re.fullmatch(rf"scan-{code}_(NC|MCI|AD)_B-LaCIM-ds-as-published_grad-cam.nii.gz", name)
            assert nib.Nifti1Image.from_bytes(gzip.decompress(content)).get_fdata().any()
            report = downloaded(page, "Report")[1].decode()
            assert report.count("data:image/png") == 2 and code in report and "_S_9" not in report + page.url
    assert not any(b"_S_9" in path.read_bytes() for path in [*home.glob("*.log"), *home.glob("runs/*/*")])


@pytest.mark.parametrize("webgl", [True, False])
def test_a_left_marker_lies_under_the_l_in_both_conventions(page, server, tmp_path, webgl):
    marker, head = (-38, 22, 18), 0.6 * template.tissue("t1")
    head[np.linalg.norm(template.coordinates(96).T - marker, axis=3).T < 18] = 1
    stored = nib.Nifti1Image(head, template.affine(96)).as_reoriented([[2, -1], [0, 1], [1, 1]])  # turned and mirrored
    nib.save(stored, path := tmp_path / "head_T1.nii")
    if not webgl:
        page.add_init_script(
            "const get = HTMLCanvasElement.prototype.getContext;"
            "HTMLCanvasElement.prototype.getContext = function (kind, ...more) {"
            "  return kind.includes('webgl') ? null : get.call(this, kind, ...more) }"
        )
    page.goto(
        f"{server[0]}/your_scan?dataset=brain-phantom&your_scan.at={','.join(map(str, marker))}&your_scan.opacity=0"
    )
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page.locator(".place")).to_contain_text("(left)")
    page.get_by_label("Outline the region").uncheck()
    for radiological in (False, True):
        page.get_by_label("Radiological").set_checked(radiological)
        page.wait_for_timeout(300)
        for plane in (1, 2):
            red = np.reshape(page.locator(".planes canvas").nth(plane).evaluate(RED), (320, 320))
            columns = np.nonzero(red[25:290] > 245)[1]
            assert len(columns) > 20 and (columns.min() > 160 if radiological else columns.max() < 160)
            # An R has more ink than an L.
            assert ((red[:20, :20] > 150).sum() > (red[:20, -20:] > 150).sum()) == radiological


def test_the_viewer_keeps_what_is_typed_takes_the_keyboard_and_saves_no_face(page, server, tmp_path):
    head = 0.6 * template.tissue("t1")
    head[template.depth() > 14] = 1  # in place of the scalp and the face
    nib.save(nib.Nifti1Image(head, template.affine(96)), path := tmp_path / "Ann Smith T1.nii")
    page.goto(f"{server[0]}/your_scan?dataset=brain-phantom&your_scan.opacity=0")
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page.locator(".place")).to_contain_text("MNI")
    settle(page)
    # A busy server answers the first coordinate only after the last has been typed.
    page.evaluate(
        "() => { const send = WebSocket.prototype.send; let wait = 0;"
        "WebSocket.prototype.send = function (data) { setTimeout(() => send.call(this, data), wait += 900) } }"
    )
    for axis, mm in zip("xyz", ("-26", "-14", "-20"), strict=True):
        page.locator(f".viewer [name={axis}]").fill(mm)
        page.locator(f".viewer [name={axis}]").press("Enter")
    page.wait_for_url(re.compile(r"at=-26(,|%2C)-14(,|%2C)-?\d"))
    assert "x -26 (left), y -14, z -20" in page.locator(".place").inner_text()
    page.wait_for_url(re.compile(r"at=-26(,|%2C)-14(,|%2C)-20"))
    page.locator(".planes canvas").nth(1).click()
    before = page.locator(".place").inner_text()
    page.keyboard.press("ArrowUp")
    expect(page.locator(".place")).not_to_have_text(before)
    assert np.mean(np.array(page.locator(".planes canvas").first.evaluate(RED)) > 245) > 0.1
    saved = downloaded(page, "Save as HTML")[1].decode()
    pictures = [Image.open(io.BytesIO(base64.b64decode(own))) for own in re.findall(r'png;base64,([^"]+)', saved)]
    planes = [np.array(picture.convert("L")) for picture in pictures if picture.size == (320, 320)]
    assert len(planes) == 6 and all((plane > 245).mean() < 0.02 < (plane > 60).mean() for plane in planes)
    assert "Smith" not in saved and re.search(r"Scan \w{8}", saved)
    page.reload()
    page.locator("input[type=file]").first.set_input_files({"name": "Jones.nii", "mimeType": "a/b", "buffer": b"junk"})
    expect(page.get_by_test_id("stAlert")).to_contain_text("Jones")
    assert "Jones" not in downloaded(page, "Save as HTML")[1].decode()
