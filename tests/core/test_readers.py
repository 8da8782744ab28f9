import gzip
import io
import json
import struct

import nibabel as nib
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as some
from PIL import Image

import lacim_core as lacim
from lacim_core.readers import images
from lacim_core.readers.idx import read_idx
from lacim_core.readers.vectors import as_vector


def corpus(shared, folder, kind):
    expected = json.loads((shared / "inputs/expected.json").read_text())
    found = {
        name: case for name, case in expected.items() if name.startswith(folder) and case["expect"].startswith(kind)
    }
    assert found
    return [(shared / "inputs" / name, case) for name, case in found.items()]


def encoded(kind, size=(12, 9)):
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)).save(buffer, kind)
    return buffer.getvalue()


def test_every_form_of_a_picture_reads_as_its_reference(shared):
    for path, case in corpus(shared, "images", "same as"):
        picture = images.read_picture(path)
        reference = np.asarray(Image.open(shared / "inputs" / case["expect"].removeprefix("same as ")).convert("RGB"))
        assert np.abs(np.asarray(picture.image, float) - reference).mean() <= case["tolerance"], path.name
        assert bool(picture.warnings) == ("say so" in case.get("note", "")), path.name


@pytest.mark.parametrize(("folder", "read"), [("images", lacim.read_image), ("volumes", lacim.read_volume)])
def test_refusals_name_the_file_and_the_cause(shared, folder, read):
    words = {"not an image (PDF)": "PDF", "not an image (text)": "text", "truncated file": "truncated"}
    for path, case in corpus(shared, folder, "refuse"):
        cause = case["expect"].removeprefix("refuse: ")
        with pytest.raises(lacim.InputError) as refusal:
            read(path)
        assert str(refusal.value).startswith(str(path))
        assert words.get(cause, cause.split(" (")[0]) in str(refusal.value).removeprefix(str(path))


@pytest.mark.filterwarnings("ignore:.*Analyze")
def test_every_form_of_a_volume_keeps_its_marker_on_the_left(shared):
    for path, case in corpus(shared, "volumes", "marker"):
        volume = lacim.read_volume(path)
        marker = nib.affines.apply_affine(volume.affine, np.argwhere(volume.get_fdata() > 700).mean(0))
        assert np.linalg.norm(marker - case["marker_world_mm"]) <= case["tolerance_mm"], path.name
        if "same_as" in case:
            reference = nib.load(shared / "inputs" / case["same_as"]).get_fdata()
            assert np.abs(nib.as_closest_canonical(volume).get_fdata() - reference).max() <= case["tolerance"], (
                path.name
            )


def test_an_analyze_pair_opens_by_either_file_and_warns_of_left_and_right(shared):
    with pytest.warns(UserWarning, match="left and right"):
        assert lacim.read_volume(shared / "inputs/volumes/analyze.img").shape == (32, 38, 32)


def test_heic_without_a_decoder_is_named(shared, monkeypatch):
    monkeypatch.setattr(images, "_readable_formats", lambda: ("PNG", "JPEG"))
    with pytest.raises(lacim.InputError, match="HEIC photo"):
        lacim.read_image(shared / "inputs/images/phone.heic")


@pytest.mark.parametrize("read", [lacim.read_image, lacim.read_volume, read_idx])
def test_a_missing_file_or_a_folder_is_refused(read, tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(lacim.InputError, match=path.name):
            read(path)


@pytest.mark.filterwarnings("ignore")
@given(
    some.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP"]),
    some.integers(0, 400),
    some.binary(max_size=6),
    some.booleans(),
)
def test_a_damaged_picture_is_read_or_refused_and_nothing_else(kind, at, junk, cut):
    content = encoded(kind)
    try:
        picture = images.decode_picture(content[:at] + junk + (b"" if cut else content[at + len(junk) :]), "mine.png")
    except lacim.InputError as error:
        assert str(error).startswith("mine.png ") and "\n" not in str(error)
    else:
        assert picture.image.mode == "RGB"


@pytest.mark.filterwarnings("ignore")
@given(some.integers(0, 360), some.binary(min_size=1, max_size=4))
def test_a_damaged_volume_is_read_or_refused_and_nothing_else(tmp_path_factory, at, junk):
    content = nib.Nifti1Image(np.arange(64, dtype=np.float32).reshape(4, 4, 4), np.eye(4)).to_bytes()
    path = tmp_path_factory.getbasetemp() / "damaged.nii"
    path.write_bytes(content[:at] + junk + content[at + len(junk) :])
    try:
        volume = lacim.read_volume(path)
    except lacim.InputError as error:
        assert "damaged.nii" in str(error)
    else:
        assert volume.ndim == 3 and np.isfinite(volume.get_fdata()).all()


def test_arrays_and_tensors_of_either_layout_and_scale_are_one_picture():
    pixels = np.asarray(Image.open(io.BytesIO(encoded("PNG"))))
    for form in (
        pixels,
        pixels / 255,
        torch.tensor(pixels).permute(2, 0, 1),
        torch.tensor(pixels).permute(2, 0, 1) / 255,
    ):
        assert np.array_equal(images.as_picture(form, "input").image, pixels)
    for wrong in (np.zeros(5), np.full((8, 8), np.nan), np.full((8, 8), -1), np.zeros((8, 8, 7)), None):
        with pytest.raises(lacim.InputError, match="input"):
            images.as_picture(wrong, "input")


@given(some.lists(some.integers(1, 5), min_size=1, max_size=3), some.booleans())
def test_idx_round_trip_and_truncation(tmp_path_factory, shape, zipped):
    values, path = np.random.default_rng(0).integers(0, 256, shape, np.uint8), tmp_path_factory.getbasetemp() / "idx"
    content = bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape) + values.tobytes()
    path.write_bytes(gzip.compress(content) if zipped else content)
    assert np.array_equal(read_idx(path), values)
    path.write_bytes(content[:-1])
    with pytest.raises(lacim.InputError, match="truncated"):
        read_idx(path)


def test_idx_size_is_checked_before_reading(tmp_path):
    (tmp_path / "huge").write_bytes(b"\0\0\x08\x03" + struct.pack(">3I", 10**6, 10**6, 28))
    with pytest.raises(lacim.InputError, match="claims"):
        read_idx(tmp_path / "huge")


@pytest.mark.parametrize("content", ["[1, 2]", "[1, 2, NaN]", '{"a": 1}', "1,2,3", '[1, 2, "x"]', ""])
def test_a_bad_vector_file_is_refused(tmp_path, content):
    (tmp_path / "v.json").write_text(content)
    with pytest.raises(lacim.InputError, match=r"v\.json is not a list of 3 numbers"):
        as_vector(tmp_path / "v.json", 3, "input")
