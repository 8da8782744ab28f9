"""Folders and tables as people bring them. Pictures are only listed here, so empty files will do."""

import csv
import json
import os
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as some
from PIL import Image

import lacim_core as lacim
from lacim_core.errors import Ambiguous
from lacim_core.readers.layouts import list_pictures


def listed(folder, names, tables=(), **options):
    for name, text in [*((name, "") for name in expanded(names)), *dict(tables).items()]:
        (folder / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "set" / name).write_text(text, "utf-8")
    return list_pictures(folder / "set", **options)


def expanded(names):
    """`a,b/x,y/1.png` is four files."""
    found = []
    for pattern in names.split():
        paths = [""]
        for part in pattern.split("/"):
            paths = [f"{path}/{choice}".lstrip("/") for path in paths for choice in part.split(",")]
        found += paths
    return found


@pytest.mark.parametrize(
    ("names", "layout"),
    [
        ("seg_train,seg_test/images/cat,dog/1.png", "split/ignore/class"),
        ("Training,Testing/cat,dog/1.png", "split/class"),
        ("cat,dog/train,test/1.png", "class/split"),
        ("train,val/site_a,site_b/cat,dog/1.png", "split/environment/class"),
        ("cat,dog/hospital_a,hospital_b/1.png", "class/environment"),
        ("patient_1,patient_2/cat,dog/1.png", "subject/class"),
        ("train/cat/A01,A02/1.png train/dog/A03,A04/1.png test/cat/A05/1.png", "split/class/subject"),
        ("cat,dog/part1,part2/1.png", "class/ignore"),
        ("2019,2020/0,1/1.png", "environment/class"),
        ("farm,zoo/with_hat,with_cap/1.png", "environment/class"),
        ("bus,car,train/1.png", "class"),
        ("raw,mask,no_mask/1.png", "class"),
        ("pred,prey/1.png", "class"),
        ("cat.0.png dog.0.png", "name"),
    ],
)
def test_a_plain_layout_is_read(tmp_path, names, layout):
    listing = listed(tmp_path, names)
    assert listing.layout == layout and len({item.label for item in listing.files}) > 1 and not listing.skipped


@pytest.mark.parametrize(
    ("names", "offered"),
    [
        ("benign/ann,bob/1.png malignant/cyd,dee/1.png", "class/subject"),
        ("a,b/c,d/e,f/1.png", "environment/class/ignore"),
        ("train/cat_1.png,cat_2.png,dog_1.png,dog_2.png test/1.png", "split/name"),
        ("benign,malignant/40X,100X/1.png", "class/environment"),
        ("patient_004_node_4,patient_005_node_1/1.png", "class"),
        ("patient1,patient2/1.png", "class"),
        ("train,test/1.png", None),
        ("imgs_1,imgs_2/1.png", None),
    ],
)
def test_an_unclear_layout_is_asked_about_and_each_answer_can_be_read(tmp_path, names, offered):
    with pytest.raises(Ambiguous) as asked:
        listed(tmp_path, names)
    layouts = [choice["layout"] for choice in asked.value.choices.values()]
    assert offered in layouts if offered else not layouts
    assert all(list_pictures(tmp_path / "set", layout).files for layout in layouts)


def test_a_lone_test_folder_is_asked_about_and_masks_are_never_pictures(tmp_path):
    with pytest.raises(Ambiguous) as asked:
        listed(tmp_path, "cat,dog,test,unlabeled/1.png cat/1_mask.png")
    as_class, listing = (list_pictures(tmp_path / "set", **choice) for choice in asked.value.choices.values())
    assert [item.label for item in as_class.files] == ["cat", "dog", "test"]
    assert [item.name for item in listing.files] == ["cat/1.png", "dog/1.png"]
    assert Counter(listing.skipped.values()) == {"it has no label": 2, "it is a mask of another picture": 1}


@given(seed=some.integers(0, 10**6), form=some.sampled_from(["whole", "bare", "stem", "windows", "parent"]))
def test_however_a_table_names_a_file_each_gets_its_own_label(tmp_path_factory, seed, form):
    rng, folder = random.Random(seed), tmp_path_factory.mktemp("named")
    labels = {f"{rng.choice(['a', 'b'])}/s{n}.png": rng.choice("xyz") for n in rng.sample(range(130), 12)}
    spell = {
        "whole": str,
        "bare": lambda name: name[2:],
        "stem": lambda name: name[2:-4].upper(),
        "windows": lambda name: f"D:\\me\\{name}".replace("/", "\\"),
        "parent": lambda name: f"set/{name}",
    }[form]
    rows = [f"{number},{spell(name)},{label}" for number, (name, label) in enumerate(labels.items())]
    table = "\n".join([f"id,{rng.choice(['path', 'Picture', 'image_id'])},Label", *rng.sample(rows, 12)])
    assert {item.name: item.label for item in listed(folder, " ".join(labels), {"t.csv": table}).files} == labels


def test_a_name_that_fits_several_files_takes_its_tables_split_or_none(tmp_path):
    table = "file,label\n1.png,cat\n2.png,dog\n"
    assert listed(tmp_path, "train,test/1.png,2.png", {"train.csv": table}).files[0].name == "train/1.png"
    listing = listed(tmp_path / "other", "a,b/1.png a/2.png", {"labels.csv": table})
    assert len(listing.files) == 1 and "could be any of 2 files" in listing.skipped["labels.csv, line 2"]


def test_a_table_beside_class_folders_is_used_asked_about_or_reported(tmp_path):
    files = "cat/1.png,2.png dog/3.png,4.png"
    assert "classes.csv" in listed(tmp_path, files, {"classes.csv": "id,label\n1,cat\n"}).ignored
    with pytest.raises(Ambiguous) as asked:
        listed(tmp_path, "", {"about.csv": "file,site,grade\n1.png,A,low\n2.png,B,high\n3.png,A,low\n4.png,B,high\n"})
    by_column, by_folder = (
        list_pictures(tmp_path / "set", **choice).files[1] for choice in asked.value.choices.values()
    )
    assert (by_column.label, by_folder.label, by_folder.environment) == ("high", "cat", "B")


def test_a_table_without_labels_still_gives_subjects_and_splits(tmp_path):
    table = {"metadata.csv": "file,patient_id,data set\n1.png,p,train\n2.png,q,test\n"}
    items = listed(tmp_path, "cat/1.png dog/2.png", table).files
    assert [(item.label, item.subject, item.split) for item in items] == [("cat", "p", "train"), ("dog", "q", "test")]
    with pytest.raises(lacim.InputError, match="the split '1' is not"):
        listed(tmp_path, "", {"metadata.csv": "file,label,split\n1.png,a,1\n2.png,b,1\n"})


def test_a_nested_copy_does_not_hide_the_set(tmp_path):
    assert len(listed(tmp_path, "train,test/a,b/1.png copy/train,test/a,b/1.png,2.png").files) == 4


def test_json_labels_are_read_and_other_json_is_named(tmp_path):
    lines = "\n".join(json.dumps({"file_name": f"{n}.png", "label": n}) for n in (0, 1))
    assert [item.label for item in listed(tmp_path, "0.png,1.png", {"metadata.jsonl": lines}).files] == ["0", "1"]
    with pytest.raises(lacim.InputError, match=r"coco\.json was ignored"):
        listed(tmp_path / "other", "images/0.png", {"coco.json": '{"images": [], "annotations": []}'})


def noisy(folder, names, size=lambda name: 20):
    rng = random.Random(0)
    for name in expanded(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("RGB", (size(name),) * 2, rng.randbytes(3 * size(name) ** 2)).save(folder / name)
    return folder


FILES = ",".join(f"{number}.png" for number in range(12))


def test_the_description_can_be_edited_and_given_back(pictures, tmp_path, lacim_command):
    before, _ = lacim_command("inspect", pictures, "--json", "--out", out := tmp_path / "edit.csv")
    assert before["origins"] == {"environment": "folder level 1", "label": "folder level 2"}
    again, _ = lacim_command("inspect", pictures, f"--set=manifest={out}", "--json")
    assert [row | {"from": "", "others": {}} for row in again["files"]] == [
        row | {"from": ""} for row in before["files"]
    ]
    rows = list(csv.reader(out.read_text("utf-8-sig").splitlines()))
    rows[1][1], rows[2][rows[0].index("split")] = "dog", "Left out"
    out.write_text("\n".join(map(";".join, rows)))
    edited, _ = lacim_command("inspect", pictures, f"--set=manifest={out}", "--json")
    assert edited["classes"] == {"cat": 22, "dog": 25} and edited["files"][0]["from"] == "edit.csv, line 2"
    assert "your edits" in lacim_command("inspect", pictures, "--out", out, status=2)[1]


def test_an_excluded_picture_is_listed_and_not_used(pictures, lacim_command):
    code = lacim_command("inspect", pictures, "--json")[0]["files"][3]["code"]
    found, _ = lacim_command("inspect", pictures, f"--set=exclude={code}", "--json")
    assert (found["images"], len(found["files"]), found["files"][3]["split"]) == (47, 48, "left out")


def test_confounds_are_told_before_training(tmp_path, shared, lacim_command):
    fair = noisy(tmp_path / "fair", f"a,b,c/cat,dog/{FILES}")
    assert lacim_command("inspect", fair, "--json")[0]["warnings"] == []
    tied = noisy(
        tmp_path / "tied", f"a,b/cat/{FILES} a,b/dog/{FILES.replace('png', 'bmp')}", lambda n: 20 + 4 * ("dog" in n)
    )
    found, _ = lacim_command("inspect", tied, "--json")
    assert {"the files' format", "the pictures' size"} <= {entry["column"] for entry in found["confounds"]}
    assert "nothing to compare" not in " ".join(found["warnings"])
    warning = lacim_command("inspect", shared / "data/ham10000", "--set=image_size=16", "--json")[0]["warnings"][0]
    assert "goes with the environment" in warning and ("17 of 417" in warning or "400 of 417" in warning)


def test_duplicates_are_counted_past_those_that_are_listed(tmp_path, lacim_command, monkeypatch):
    monkeypatch.setattr("lacim_core.domains.photos.inspection._MOST_LISTED", 3)
    folder = noisy(tmp_path / "set", f"cat,dog/{FILES}")
    for path in folder.glob("cat/*"):
        Image.open(path).point(lambda value: min(value + 2, 255)).save(path.with_name(f"near{path.name}"))
    found, _ = lacim_command("inspect", folder, "--json")
    assert (found["duplicate_count"], len(found["duplicates"])) == (12, 3)


def test_names_that_are_not_utf8_train_and_save(tmp_path, lacim_command):
    folder = noisy(tmp_path / os.fsdecode(b"s\xe9t"), f"{os.fsdecode(b'caf' + bytes([0xE9]))},dog/{FILES}")
    lacim_command(
        "train",
        "--dataset=images",
        "--data",
        folder,
        "--method=erm",
        "--set=network=compact",
        "--set=steps=1",
        "--out",
        tmp_path / "m",
    )
    assert lacim.load(tmp_path / "m").spec.classes == ("caf\\xe9", "dog")
