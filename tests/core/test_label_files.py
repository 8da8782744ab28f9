"""Labels in lists, XML, Parquet and other encodings, and tables that would be costly to read."""

import io
import json
import os
import random
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as some

import lacim_core as lacim
import made_up
from benchmarks import costly_files
from lacim_core.errors import Ambiguous
from lacim_core.models import export
from lacim_core.models.held_out import own_dataset
from lacim_core.readers.layouts import list_pictures
from lacim_core.readers.text import UnknownEncoding
from lacim_core.system import spreadsheets


def listed(folder, names, files, **options):
    """Pictures are only listed here, so empty files will do."""
    for name, content in (dict.fromkeys(names, b"") | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list_pictures(folder, **options)


def lines(rows, end="\n"):
    return "".join(" ".join(map(str, row)) + end for row in rows)


def as_list(rows, end):
    return {
        "labels.txt": lines(((n, y) for n, y, _ in rows), end),
        "split.txt": lines(((n, s) for n, _, s in rows), end),
    }


def as_cub(rows, end):
    return {
        "images.txt": lines(enumerate((name for name, _, _ in rows), 1), end),
        "classes.txt": lines(enumerate(("cat", "dog"), 1), end),
        "image_class_labels.txt": lines(enumerate((1 + (y == "dog") for _, y, _ in rows), 1), end),
        "train_test_split.txt": lines(enumerate((int(split == "train") for _, _, split in rows), 1), end),
    }


def as_cvat(rows, end):
    images = (f'<image id="0" name="{name}" subset="{split}"><tag label="{y}"/></image>' for name, y, split in rows)
    return {"annotations.xml": f"<annotations>{end.join(images)}</annotations>"}


def as_parquet(rows, _):
    return {"metadata.parquet": pd.DataFrame(rows, columns=["file_name", "label", "split"]).to_parquet()}


def as_json_lines(rows, end):
    records = (json.dumps(dict(zip(("file_name", "label", "split"), row, strict=True))) for row in rows)
    return {"metadata.jsonl": end.join(records)}


def as_label_studio(rows, end):
    cells = (f"{n},/data/upload/3/0a1b2c3d-{name},{y},{split}" for n, (name, y, split) in enumerate(rows[::-1], 1))
    return {"export.csv": end.join(["id,image,label,split", *cells])}


def without_zeros(rows, end):
    return {"labels.csv": end.join(["image_id,label,split", *(f"{int(n[:-4])},{y},{split}" for n, y, split in rows)])}


@pytest.mark.parametrize("form", [as_list, as_cub, as_cvat, as_parquet, as_json_lines, as_label_studio, without_zeros])
@given(seed=some.integers(0, 4), end=some.sampled_from(["\n", "\r\n", "\r"]))
def test_each_form_gives_every_picture_its_label_and_split(tmp_path_factory, form, seed, end):
    numbers = random.Random(seed).sample(range(1, 13), 12)
    rows = [(f"{n:04}.jpg", ("cat", "dog")[at % 2], ("train", "test")[at > 7]) for at, n in enumerate(numbers)]
    listing = listed(tmp_path_factory.mktemp("set"), [f"images/{name}" for name, _, _ in rows], form(rows, end))
    assert sorted((item.path.name, item.label, item.split) for item in listing.files) == sorted(rows)


def test_an_empty_column_of_labels_is_not_said_to_be_missing(tmp_path):
    with pytest.raises(lacim.InputError, match="its column label is empty"):
        listed(tmp_path, ["1.png"], {"labels.csv": "path,label\n1.png,\n"})


def test_classes_may_be_named_like_splits_and_a_stray_stop_makes_none(tmp_path):
    names = [f"{split}/{label}/1.png" for split in ("train", "val") for label in ("dev", "ops", "test")]
    assert {item.label for item in listed(tmp_path / "a", names, {}).files} == {"dev", "ops", "test"}
    table = {"labels.csv": "path,label\n1.png,cat\n2.png,cat.\n3.png,dog\n"}
    assert [item.label for item in listed(tmp_path / "b", ["1.png", "2.png", "3.png"], table).files] == [
        *("cat", "cat", "dog")
    ]


@given(word=some.sampled_from([("mûr", "cp1252"), ("кот", "cp1251"), ("猫", "cp932"), ("kočka", "cp1250")]))
def test_other_bytes_matter_only_in_a_column_that_is_used(tmp_path_factory, word):
    (word, encoding), folder, names = word, tmp_path_factory.mktemp("set"), ["1.png", "2.png"]
    aside = {"t.csv": f"path,label,note\n1.png,a,{word}\n2.png,b,\n".encode(encoding)}
    assert [item.label for item in listed(folder, names, aside).files] == ["a", "b"]
    with pytest.raises(UnknownEncoding, match="line 2: the column label is not UTF-8") as asked:
        listed(folder, names, {"t.csv": f"path,label\n1.png,{word}\n2.png,b\n".encode(encoding)})
    (choice,) = [options for preview, options in asked.value.choices.items() if preview.endswith(f": {word}")]
    assert list_pictures(folder, **choice).files[0].label == word


def test_a_run_whose_encoding_was_guessed_keeps_its_reading(tmp_path):
    folder = made_up.picture_folder(tmp_path / "set", 6, ["all"]) / "all"
    names = {"cat": "кот", "dog": "пёс"}
    rows = [f"{path.relative_to(folder)},{names[path.parent.name]}" for path in sorted(folder.glob("*/*"))]
    (folder / "labels.csv").write_bytes("\n".join(["path,label", *rows]).encode("cp1251"))
    options = {"network": "compact", "image_size": 16, "steps": 1, "encoding": "cp1251"}
    trained = lacim.train(lacim.Recipe("images", "erm", options=options, data=folder), tmp_path / "run")
    about = tmp_path / "run/model.json"
    about.write_text(about.read_text("utf-8").replace('"cp1251"', '""'), "utf-8")  # as a guess was stored
    with pytest.raises(Ambiguous):
        (model := lacim.load(tmp_path / "run")).plan.dataset()
    dataset = own_dataset(model)
    assert dataset.spec.classes == ("кот", "пёс") and not dataset.caveat
    assert list(export.table_of(model)) == list(export.table_of(trained))


def test_a_zips_class_folders_in_another_encoding_are_asked_about(tmp_path):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for label in ("XXX", "dog"):
            archive.writestr(f"{label}/1.png", b"")
    (path := tmp_path / "set.zip").write_bytes(buffer.getvalue().replace(b"XXX", "кот".encode("cp1251")))
    with pytest.raises(UnknownEncoding, match="Cyrillic: кот"):
        list_pictures(path)
    assert {item.label for item in list_pictures(path, encoding="cp1251").files} == {"кот", "dog"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs bytes in names")
@pytest.mark.parametrize("name", ["edit.csv", "edit.xlsx"])
def test_a_name_that_is_not_utf8_comes_back_with_the_description(tmp_path, lacim_command, name):
    folder = made_up.picture_folder(tmp_path / "set", 3, ["all"]) / "all"
    (folder / "cat/0.png").rename(folder / os.fsdecode(b"cat/caf\xe9.png"))
    lacim_command("inspect", folder, "--out", tmp_path / name)
    found, _ = lacim_command("inspect", folder, f"--set=manifest={tmp_path / name}", "--json")
    assert found["images"] == 6 and not found["skipped"]


def test_a_character_that_xml_forbids_does_not_break_a_workbook():
    sheet = openpyxl.load_workbook(io.BytesIO(spreadsheets.as_xlsx([["a\uffffb\x01", "=1+1", 2.5]]))).worksheets[0]
    assert [(cell.value, cell.data_type) for cell in sheet[1]] == [("ab", "s"), ("=1+1", "s"), (2.5, "n")]


@pytest.mark.parametrize("name", [name for name in costly_files.FILES if "times" not in name and "json" not in name])
def test_a_costly_file_is_refused_for_its_cost(tmp_path, name):
    (path := tmp_path / name).write_bytes(costly_files.FILES[name]())
    outcome = costly_files.read(path)
    assert outcome.startswith(("refused", "ignored")) and ("limit" in outcome or "Available memory" in outcome)


def test_sparse_records_are_not_filled_out(tmp_path):
    records = [{"path": "cat/1.png", "label": "a"} | {f"k{n}": "x" for n in range(150)}, *[{"k0": "x"}] * 20_000]
    listing = listed(tmp_path, ["cat/1.png", "dog/1.png"], {"stray.json": json.dumps(records)})
    assert "values that its records leave out" in listing.ignored["stray.json"]
