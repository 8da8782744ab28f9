import io
import json
import os
import shutil
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

import lacim_core as lacim
import made_up
from lacim_core.data import store
from lacim_core.models.plan import Plan
from lacim_core.readers import archives
from lacim_core.readers.layouts import list_pictures
from lacim_core.workspace import uploads


def built(data, **options):
    return Plan.of(lacim.Recipe("images", "erm", options={"image_size": 32} | options, data=data)).dataset()


def zipped(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a/cat/1.png", "b/dog/1.png", "b/cat/9.png"], ("cat", "a", "", "")),
        (["Animal/cat/on_snow/1.png", "Animal/dog/On Grass/1.png"], ("cat", "", "on snow", "")),
        (["train/autumn/cat/1.png", "train/dim/dog/1.png"], ("cat", "", "autumn", "")),
        (["test/cat/1.png", "train/dog/1.png"], ("cat", "", "", "test")),
        (["007/1.png", "NA/1.png"], ("007", "", "", "")),
    ],
)
def test_layouts_are_recognised(tmp_path, names, expected):
    for name in names:
        made_up.animal(tmp_path / "set" / name, 0, "snow", 0)
    first = list_pictures(tmp_path / "set").files[0]
    assert (first.label, first.environment, first.context, first.split) == expected


def test_waterbirds_and_a_manifest_from_windows(tmp_path):
    made_up.animal(tmp_path / "set/001.Gull/a.jpg", 0, "snow", 0)
    (tmp_path / "set/metadata.csv").write_text(
        "img_id,img_filename,y,split,place,place_filename\n1,001.Gull/a.jpg,1,2,0,x\n"
    )
    (item,) = list_pictures(tmp_path / "set").files
    assert (item.label, item.context, item.split) == ("waterbird", "land", "test")
    (path := tmp_path / "set/list.csv").write_text(
        "\ufeffMy birds;;\nPATH;Label;ds_age\nC:\\me\\set\\001.gull\\A.JPG;007;1,5\nabsent.jpg;x;2\n", "utf-8"
    )
    listing = list_pictures(path)
    assert [(item.label, *item.attributes.values()) for item in listing.files] == [("007", 1.5)] and len(
        listing.skipped
    ) == 1


def test_the_shared_manifest_keeps_its_text(shared):
    case = json.loads((shared / "inputs/expected.json").read_text())["tables/image_manifest.csv"]
    items = list_pictures(shared / "inputs/tables/image_manifest.csv").files
    assert sorted(item.label for item in items) == sorted(case["labels"])
    assert [item.environment for item in items] == case["environments"]


def test_the_audit_reports_bad_files_copies_and_empty_cells_and_no_copy_leaks(pictures, tmp_path, lacim_command):
    folder = shutil.copytree(pictures, tmp_path / "set")
    (folder / "farm/cat/broken.jpg").write_bytes(b"%PDF-1.7")
    (folder / "farm/cat/._0.png").write_bytes(b"litter")
    (folder / ".DS_Store").write_bytes(b"litter")
    shutil.copy(folder / "zoo/cat/0.png", folder / "farm/cat/copy.png")
    shutil.rmtree(folder / "park/dog")
    audit, _ = lacim_command("inspect", folder, "--json")
    assert audit["images"] == 41 and audit["environments"] == {"farm": 17, "park": 8, "zoo": 16}
    assert audit["skipped"] == [{"file": "farm/cat/broken.jpg", "error": "is a PDF, not an image"}]
    assert audit["empty_cells"] == [{"environment": "park", "label": "dog"}]
    assert (audit["duplicates"][0]["files"], audit["duplicates"][0]["splits"]) == (
        ["farm/cat/copy.png", "zoo/cat/0.png"],
        ["left out", "test"],
    )
    assert "copies: farm/cat/copy.png" in lacim_command("inspect", folder)[0]


def test_the_test_environment_can_be_chosen_and_a_zip_reads_like_its_folder(pictures, tmp_path):
    assert built(pictures).spec.environments == ("farm", "park")
    archive = shutil.make_archive(tmp_path / "set", "zip", pictures)
    assert built(archive, test_environment="farm").spec.environments == ("park", "zoo")
    with pytest.raises(lacim.InputError, match="did you mean farm"):
        built(pictures, test_environment="fram")


@pytest.mark.slow
def test_contexts_without_environments_are_sampled_by_the_priors(tmp_path):
    for number in range(320):
        species, scene = number % 2, ("snow", "grass")[number // 2 % 2]
        made_up.animal(
            tmp_path / "set" / ("cat", "dog")[species] / f"on {scene}" / f"{number}.png", species, scene, number
        )
    dataset = built(tmp_path / "set", agreement="0.9,0.6")
    usual = (dataset.train.context == dataset.train.y).float()
    assert [float(usual[dataset.train.environment == e].mean()) for e in (0, 1)] == pytest.approx([0.9, 0.6], abs=0.04)
    test = dataset.test
    assert float((test.weight * (test.context == test.y)).sum() / test.weight.sum()) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("name", ["../out.png", "/tmp/out.png", "a/../../out.png", "C:\\out.png", "..\\out.png"])
def test_a_zip_cannot_write_outside_its_folder(tmp_path, name):
    with pytest.raises(lacim.InputError, match="outside"):
        archives.unpack(zipped({"fine.png": b"x", name: b"x"}), "set.zip", tmp_path / "inner")
    assert not list(tmp_path.rglob("*.png"))


def test_an_upload_is_kept_whole_or_not_at_all_and_only_for_its_owner(home, in_a_classroom):
    with pytest.raises(lacim.InputError, match="past the limit"):
        uploads.store(
            "ann", "images", [("a.png", io.BytesIO(b"x")), ("big.zip", zipped({"zeros": bytes(201_000_000)}))]
        )
    assert not list((home / "uploads/ann").iterdir())
    upload = uploads.store("ann", "images", [("set/cat/a.png", io.BytesIO(b"x")), ("set/.DS_Store", io.BytesIO(b"x"))])
    assert [path.name for path in upload.data.rglob("*.*")] == ["a.png"]
    assert (uploads.listed("ann", "images"), uploads.listed("bob", "images")) == ([upload], [])


def test_an_uploaded_manifest_cannot_reach_other_files(pictures):
    manifest = f"path,label\n{pictures / 'farm/cat/0.png'},cat\n".encode()
    listing = list_pictures(uploads.store("ann", "images", [("manifest.csv", io.BytesIO(manifest))]).data)
    assert not listing.files and "not among the files given" in str(listing.skipped)


@pytest.mark.slow
def test_train_predict_explain_and_swap_on_a_backbone(pictures, backbone, tmp_path, lacim_command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(pictures, tmp_path / "set")
    for place in folder.iterdir():
        (place / "cat").rename(place / "=1+1")
    result, _ = lacim_command(
        "train", "--dataset=images", "--data=set", "--set=steps=40", "--set=image_size=64", "--out=m", "--json"
    )
    assert result["validation"]["accuracy"] > 0.7 and "The test set is the environment zoo." in result["notes"]
    assert lacim_command("evaluate", "m", "--json")[0]["test"] == result["test"]
    Image.fromarray(np.random.default_rng(0).integers(256, size=(70, 90), dtype=np.uint8)).save("noise.png")
    rows, _ = lacim_command(
        "predict", "m", "set/farm/=1+1/0.png", "noise.png", "absent.png", "--out=a.csv", "--json", status=2
    )
    assert rows[0]["label"] == "=1+1" and not rows[0]["warnings"] and rows[1]["unfamiliar"]
    assert [line.split(",")[2] for line in (tmp_path / "a.csv").read_text().splitlines()[1:]] == [
        '"\'=1+1"',
        f'''"{rows[1]["label"].replace("=", "'=")}"''',
        '""',
    ]
    doubts = [line.split(",")[-1] for line in (tmp_path / "a.csv").read_text().splitlines()]
    assert doubts == ['"unsure"', '"no"', '"yes"', '""']
    lacim_command("explain", "m", "noise.png", "--with=grad-cam", "--out=map.png")
    _, said = lacim_command("swap", "m", "noise.png", "--context=set/zoo/dog/0.png", "--out=swap.png")
    assert "the mask of the subject may be wrong" in said and Image.open("swap.png").width >= 90


def test_a_store_keeps_what_was_used_last_and_never_mixes_inputs_up(monkeypatch):
    def read(key):
        reads.append(key)
        return np.full((1, 2, 2), key, np.uint8)

    monkeypatch.setattr(store, "_MEMORY", 8)
    reads, keys = [], torch.tensor([1, 2, 1, 3, 1, 2])
    x, _ = store.Store((1, 2, 2), read).load(keys)
    assert torch.equal((x[:, 0, 0, 0] * 255).round().long(), keys) and reads == [1, 2, 3, 2]


def test_unpacked_copies_go_after_a_month_without_use(tmp_path):
    def unpacked(name):
        if not (path := tmp_path / f"{name}.zip").exists():
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("file.txt", name)
        return archives.unpacked(path)

    old, used = unpacked("old"), unpacked("used")
    for folder in (old, used):
        os.utime(folder, (0, 0))
    unpacked("used")
    new = unpacked("new")
    assert set(new.parent.iterdir()) == {used, new}
    assert (unpacked("old") / "file.txt").read_text() == "old"
