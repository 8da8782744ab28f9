"""Audits of classifiers that were trained elsewhere."""

import csv
import random
import re
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as some
from onnx import helper
from torch import nn

import lacim_core as lacim
import made_up
from lacim_core.auditing.classifiers import Given, classifier_of
from lacim_core.auditing.predictions import read_predictions
from lacim_core.auditing.slices import find_slices
from lacim_core.data.statistics import wilson
from lacim_core.readers.listing import File


def write_table(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


@pytest.mark.slow
def test_on_pacs_it_finds_the_style_that_fails_and_nothing_in_random_errors(shared, backbone, tmp_path, lacim_command):
    """Two of the six classes, to save time. The style is hidden from the audit."""
    folder, rng = shared / "data/pacs", random.Random(0)
    rows = [row for row in csv.DictReader((folder / "domains.csv").open()) if row["label"] in ("dog", "horse")]
    hidden = write_table(
        tmp_path / "hidden.csv", [("path", "label"), *((folder / r["path"], r["label"]) for r in rows)]
    )

    def slices(chance):
        other = {"dog": "horse", "horse": "dog"}
        answers = [(r["path"], other[r["label"]] if rng.random() < chance(r) else r["label"]) for r in rows]
        table = write_table(tmp_path / "answers.csv", [("path", "prediction"), *answers])
        return lacim_command("audit", "--data", hidden, "--predictions", table, "--json")[0]["slices"]

    worst = slices(lambda row: 0.8 if (row["label"], row["environment"]) == ("horse", "cartoon") else 0.05)[0]
    assert sum("cartoon/horse" in name for name in worst["files"]) >= 0.7 * len(worst["files"]) >= 14
    assert slices(lambda row: 0.15) == []


def test_random_errors_seldom_make_a_slice():
    generator = torch.Generator().manual_seed(0)
    features, y = torch.randn(240, 60, generator=generator), torch.arange(240) % 3
    assert sum(bool(find_slices(features, y, torch.rand(240, generator=generator) < 0.2)) for _ in range(40)) <= 1


@pytest.mark.slow
def test_groups_cover_every_column_worst_first_and_text_stays_text(pictures, backbone, tmp_path, lacim_command):
    files = sorted(pictures.glob("*/*/*.png"))
    camera = {path: "<b>old</b>" if index % 4 == 0 else "new" for index, path in enumerate(files)}
    rows = [(path, path.parent.name, camera[path], index) for index, path in enumerate(files)]
    data = write_table(tmp_path / "data.csv", [("path", "label", "Camera", "age"), *rows])
    answers = [(f"C:\\x\\{p.relative_to(pictures)}"[5:], "CAT" if camera[p] != "new" else p.parent.name) for p in files]
    table = write_table(tmp_path / "answers.csv", [("My results",), (), ("File", "Predicted"), *answers], ";")
    found = lacim_command("audit", "--data", data, "--predictions", table, "--out", tmp_path / "a.html", "--json")[0]
    assert found["accuracy"] == 42 / 48 and {group["by"] for group in found["groups"]} == {"Camera", "age"}
    worst = {key: found["groups"][0][key] for key in ("by", "value", "label", "accuracy", "count")}
    assert worst == {"by": "Camera", "value": "<b>old</b>", "label": "dog", "accuracy": 0, "count": 6}
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "&lt;b&gt;old" in page and "<b>old" not in page and "http" not in page


class ByGreen(nn.Module):
    """It says dog where the foot of the picture is green."""

    def forward(self, x):
        green = (x[:, 1, -4:] - x[:, 2, -4:]).mean((1, 2))
        return torch.stack([0.1 - green, green - 0.1], 1)


@pytest.mark.slow
def test_a_module_and_its_onnx_file_agree_and_both_lean_on_colour(pictures, backbone, tmp_path):
    torch.onnx.export(ByGreen().eval(), (torch.zeros(1, 3, 32, 32),), path := tmp_path / "green.onnx", verbose=False)
    with pytest.raises(lacim.InputError, match="normalised"):
        lacim.audit(path, pictures, ["cat", "dog"])
    module = lacim.audit(ByGreen(), pictures, ["cat", "dog"], size=32).to_json()
    report = lacim.audit(path, pictures, np.array(["cat", "dog"]), mean=0, std=1)
    assert module["groups"] == report.to_json()["groups"] and module["groups"][0]["value"] == "zoo"
    assert (module["saliency"], report.to_json()["saliency"]) == ("smoothgrad", "occlusion")
    survives = {row["change"]: row["survives"] for row in module["changes"]}
    assert survives["grey"] == 0.5 and survives["blur"] == 1
    assert report._repr_html_().count("<figure>") == 2 * 8 + 8 + 8  # both classes in the zoo; the changes; the maps


@pytest.mark.slow
def test_our_model_is_audited_off_its_training_set_and_its_export_can_be_too(
    pictures, backbone, tmp_path, lacim_command
):
    options = {"network": "compact", "image_size": 32, "steps": 30}
    model = lacim.train(lacim.Recipe("images", "erm", options=options, data=pictures), tmp_path / "run")
    report = lacim.audit(model, shutil.copytree(pictures, tmp_path / "copy"))
    assert report.to_json()["count"] == len(model.plan.dataset().test)
    both = report.beside(model)
    assert (
        both["audited"] == both["trained"] and both["trained"]["accuracy"] == model.result["test"]["balanced_accuracy"]
    )
    lacim_command("export", tmp_path / "run", "--out", tmp_path / "mine.onnx")
    exported = lacim.audit(tmp_path / "mine.onnx", pictures)
    assert report.wrong.items() <= exported.wrong.items()


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        ("model.pt", "could run code"),
        ("junk.onnx", "is not ONNX"),
        (lambda x: x.mean((2, 3)), "each of 2 classes"),
        (lambda x: 1 / 0, "failed on a batch"),
        (7, "not a classifier"),
    ],
)
def test_what_cannot_be_audited_is_refused(classifier, message, pictures, tmp_path):
    if isinstance(classifier, str):
        (classifier := tmp_path / classifier).write_bytes(b"\x80\x04junk")
    with pytest.raises(lacim.InputError, match=message):
        lacim.audit(classifier, pictures, ["cat", "dog"])


def items_in(folder):
    names = [f"{site}/{label}/{number}.jpg" for site in "ab" for label in ("cat", "dog") for number in (1, 2)]
    return [File(folder / name, name, name.split("/")[1]) for name in names]


@given(some.permutations(range(8)), some.sampled_from(["", "./", "/their/disk/", "D:\\photos\\"]), some.booleans())
def test_answers_find_their_pictures_however_the_paths_begin(tmp_path_factory, order, start, numbered):
    items = items_in(folder := tmp_path_factory.getbasetemp())
    rows = [(start + items[i].name.upper(), i % 2 if numbered else ("Cat", "dog")[i % 2]) for i in order]
    table = write_table(folder / "answers.tsv", [("path", "prediction"), *rows], "\t")
    assert read_predictions(table, items, ["cat", "dog"])[0] == {i: ("cat", "dog")[i % 2] for i in range(8)}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("1.jpg", "cat")], "any of 4 pictures"),
        ([("a/cat/1.jpg", "cat"), ("a/cat/1.jpg", "dog")], "line 3"),
        ([("a/cat/1.jpg", "0")], "give the classes"),
        ([("z.jpg", "cat")], "names none"),
    ],
)
def test_answers_that_could_be_misread_are_refused(tmp_path, rows, message):
    with pytest.raises(lacim.InputError, match=message):
        read_predictions(write_table(tmp_path / "a.csv", [("path", "prediction"), *rows]), items_in(tmp_path), None)


def test_rows_for_another_splits_pictures_of_the_same_names_are_not_used(tmp_path):
    items = items_in(tmp_path / "test")
    rows = [(f"{split}/{item.name}", answer) for split, answer in (("train", "dog"), ("test", "cat")) for item in items]
    answers, notes = read_predictions(write_table(tmp_path / "a.csv", [("path", "prediction"), *rows]), items, None)
    assert set(answers.values()) == {"cat"} and notes[0].endswith(": 8.")
    with pytest.raises(lacim.InputError, match="names none"):
        read_predictions(write_table(tmp_path / "a.csv", [("path", "prediction"), *rows[:8]]), items, None)


@pytest.mark.slow
def test_too_few_pictures_are_not_said_to_have_no_slices(pictures):
    report = lacim.audit(ByGreen(), pictures / "farm", ["cat", "dog"], size=32)
    assert not report.to_json()["slices_tested"] and "could not be looked for" in report.html()


def answered(tmp_path, rows, headings=("path", "prediction"), **options):
    return lacim.audit(write_table(tmp_path / "answers.csv", [headings, *rows]), **options).to_json()


@pytest.fixture(scope="module")
def split_set(tmp_path_factory):
    return made_up.picture_folder(tmp_path_factory.mktemp("split"), 4, ("train", "val", "test"))


def test_only_the_test_split_is_scored_unless_another_is_asked_for(split_set, tmp_path):
    paths = sorted(split_set.glob("*/*/*"))
    rows = [(path, "cat" if "test" in path.parts[-3] else path.parent.name) for path in paths]
    found = answered(tmp_path, rows, data=split_set)
    assert (found["split"], found["count"], found["accuracy"]) == ("test", 8, 0.5)
    assert "8 validation pictures it is right on 100.0%" in " ".join(found["notes"])
    assert answered(tmp_path, rows, data=split_set, split="all")["count"] == 24


def test_a_label_column_among_the_answers_does_not_replace_the_class_folders(split_set, tmp_path):
    folder = shutil.copytree(split_set / "test", tmp_path / "set")
    rows = [(path.relative_to(folder), "cat") for path in folder.glob("*/*")]
    assert answered(folder, rows, ("path", "label"), data=folder)["accuracy"] == 0.5


def test_a_subjects_pictures_count_once_in_the_interval(split_set, tmp_path):
    paths = sorted(split_set.glob("*/*/*"))
    widths = []
    for subject in (lambda path: path, lambda path: path.parent):
        rows = [("path", "label", "subject"), *((path, path.parent.name, subject(path)) for path in paths)]
        found = answered(tmp_path, [(path, "cat") for path in paths], data=write_table(tmp_path / "data.csv", rows))
        widths.append(found["interval"][1] - found["interval"][0])
    assert (found["count"], found["subjects"]) == (24, 6) and widths[1] > 1.5 * widths[0]


@pytest.mark.parametrize(
    ("headings", "cat", "dog", "classes"),
    [
        (["prob_dog"], [0.2], [0.9], None),
        (["p(cat)", "p(dog)"], [0.8, 0.2], [0.1, 0.9], None),
        (["dog", "cat"], [0.2, 0.8], [0.9, 0.1], None),
        (["score"], [0.9], [0.1], ["dog", "cat"]),
        (["label", "score"], ["cat", 0.8], ["dog", 0.9], None),
        (["prediction"], ["0 cat"], ["1 dog"], None),
    ],
)
def test_answers_may_be_probabilities_or_a_top_answer_and_its_score(tmp_path, headings, cat, dog, classes):
    items = items_in(tmp_path)
    rows = [("path", *headings), *((item.name, *(dog if at % 2 else cat)) for at, item in enumerate(items))]
    answers = read_predictions(write_table(tmp_path / "a.csv", rows), items, classes)[0]
    assert answers == {at: ("cat", "dog")[at % 2] for at in range(8)}


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1252"])
def test_the_encoding_of_the_labels_does_not_garble_answers_in_utf8(tmp_path, saved_as):
    items = [File(tmp_path / f"{n}.png", f"{n}.png", label) for n, label in enumerate(["mûr", "vert"])]
    (table := tmp_path / "a.csv").write_text("path,prediction\n0.png,mûr\n1.png,vert\n", saved_as)
    assert read_predictions(table, items, None, "cp1252")[0] == {0: "mûr", 1: "vert"}


def test_numbers_are_never_matched_to_numbered_classes_by_a_guess(tmp_path):
    order = sorted(map(str, range(1, 11)))
    items = [File(tmp_path / f"{name}/a.png", f"{name}/a.png", name) for name in order]
    table = write_table(tmp_path / "a.csv", [("path", "prediction"), *((i.name, n) for n, i in enumerate(items))])
    with pytest.raises(lacim.InputError, match="--classes 1,10,2"):
        read_predictions(table, items, None)
    assert list(read_predictions(table, items, order)[0].values()) == order


def red_against_blue(path, first=0, batch="N", kind="FLOAT", metadata=(), after=()):
    """It scores the mean of channel `first`, and then that of the channel at the other end."""
    weights = np.zeros((3, 2), np.float32)
    weights[[first, 2 - first], [0, 1]] = 1
    constants = {"w": weights, "pair": np.array([1, 2]), "difference": np.array([[-1], [1]], np.float32)}
    steps = [
        ("Cast", [], {"to": onnx.TensorProto.FLOAT}),
        ("ReduceMean", [], {"axes": [2, 3], "keepdims": 0}),
        ("MatMul", ["w"], {}),
        *((name, inputs, {}) for name, *inputs in after),
    ]
    nodes = [helper.make_node(op, [f"v{n}", *more], [f"v{n + 1}"], **how) for n, (op, more, how) in enumerate(steps)]
    x = helper.make_tensor_value_info("v0", getattr(onnx.TensorProto, kind), (batch, 3, 8, 8))
    y = helper.make_tensor_value_info(f"v{len(nodes)}", onnx.TensorProto.FLOAT, None)
    stored = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "net", [x], [y], stored)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, dict(metadata))
    onnx.save(model, path)
    return path


PLAIN = Given(["red", "blue"], None, [0], [1])
COLOURS = torch.tensor([[0.7, 0.5, 0.4], [0.4, 0.5, 0.7]] * 3).view(6, 3, 1, 1).expand(6, 3, 8, 8)


@pytest.mark.parametrize(
    ("made", "said"),
    [
        ({"first": 2, "metadata": {"Image.BitmapPixelFormat": "Bgr8"}}, PLAIN),
        ({"first": 2}, replace(PLAIN, bgr=True)),
        ({"metadata": {"names": "{0: 'red', 1: 'blue'}"}}, replace(PLAIN, classes=["blue", "red"])),
        ({}, replace(PLAIN, mean=[130, 116, 100], std=[58, 57, 57])),
        ({"kind": "UINT8"}, Given(["red", "blue"])),
        ({"after": [("MatMul", "difference"), ("Sigmoid",)]}, PLAIN),
        ({"after": [("MatMul", "difference")]}, PLAIN),
        ({"after": [("Reshape", "pair")]}, PLAIN),
        ({"batch": 4}, PLAIN),
    ],
)
def test_an_onnx_file_is_fed_as_it_asks(tmp_path, made, said):
    classifier = classifier_of(red_against_blue(tmp_path / "net.onnx", **made), said, lambda *_: COLOURS)
    assert [classifier.classes[index] for index in classifier.scores(COLOURS).argmax(1)] == ["red", "blue"] * 3


@pytest.mark.slow
def test_the_report_opens_with_its_conclusion_and_lists_a_slices_files(pictures, backbone):
    report = lacim.audit(ByGreen(), pictures, ["cat", "dog"], size=32)
    found, page = report.to_json(), report.html()
    assert re.search(
        r"ByGreen is right on 66.7%.* weakest on \w+ where environment is zoo: 0% of 8", found["conclusion"]
    )
    assert page.index(found["conclusion"]) < page.index("<h2>")
    assert found["slices"] and all(f"<li>{name} ✗" in page for one in found["slices"] for name in one["files"])


def by_scene(folder, path, files=None):
    """The answers of a classifier that looks only at the scene."""
    names = [file.relative_to(folder) for file in files or folder.rglob("*.png")]
    return write_table(path, [("path", "prediction"), *((n, "cat" if "snow" in n.name else "dog") for n in names)])


@pytest.mark.slow
def test_a_classifier_that_reads_the_background_is_forecast_by_the_rules_groups(one_folder, tmp_path, lacim_command):
    audit = ("audit", "--data", one_folder, "--predictions", by_scene(one_folder, tmp_path / "answers.csv"), "--json")
    names = ("--set", "context_names=surroundings:one,other")
    found = lacim_command(*audit, "--split", "train", *names, "--out", tmp_path / "a.html")[0]
    ours = lacim_command("shortcuts", "--data", one_folder, "--json", *names)[0]["forecast"]["plain"]
    groups = [[(g["label"], g["context"], g["count"]) for g in own["groups"]] for own in (found["forecast"], ours)]
    assert groups[0] == groups[1] and found["accuracy"] == 0.8
    assert found["forecast"]["balanced_accuracy"] == pytest.approx(0.5, abs=0.1)
    assert re.match(r"Expect a balanced accuracy of 80.0%.* if the background changes\. These", found["conclusion"])
    assert "may have trained on them" in found["conclusion"] and "cat, other" in (tmp_path / "a.html").read_text()
    held_out = lacim_command(*audit)[0]
    assert held_out["split"] == "test" and not held_out["may_have_trained"] and "trained" not in held_out["conclusion"]
    assert held_out["forecast"]["usual"]["accuracy"] == 0.5
    assert "no rule env7" in lacim_command(*audit, "--set", "confirm=env7", status=2)[0]["error"]


@pytest.mark.slow
def test_the_forecast_names_a_group_that_is_too_small_and_needs_data_that_splits(one_folder, tmp_path):
    files = sorted(one_folder.glob("train/cat/snow*.png")) + sorted(one_folder.glob("train/dog/*.png"))
    rows = [(file, file.parent.name, file.name.partition("-")[0]) for file in files]
    table = by_scene(one_folder, tmp_path / "answers.csv", files)
    found = lacim.audit(table, write_table(tmp_path / "a.csv", [("path", "label", "context"), *rows])).to_json()
    assert found["forecast"]["too_few"] == [["cat", "grass"]] and found["may_have_trained"]
    assert "cannot be known, since too few are in the group cat (grass)" in found["conclusion"]
    table = by_scene(one_folder, tmp_path / "answers.csv", files[:20])
    found = lacim.audit(table, write_table(tmp_path / "b.csv", [("path", "label", "context"), *rows[:20]])).to_json()
    assert found["forecast"] is None and found["conclusion"].startswith("answers.csv is right on 100")


@pytest.mark.parametrize("count", [7, 193, 200, 393])
def test_a_perfect_score_lies_in_its_interval_so_no_class_is_called_weak(count):
    assert wilson(1.0, count)[1] == 1 and wilson(0.0, count)[0] == 0
