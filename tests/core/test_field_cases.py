"""Label files, predictions and ONNX files as bug reports describe them, each with its right answer."""

import json
import re
import shlex

import numpy as np
import pytest

import lacim_core as lacim
from lacim_core.cli import main

READ = """label-studio-ids cub-text-files celeba-lists cvat-xml-tags metadata-parquet class-named-test label-full-stop
ids-lost-their-zeros copies-saved-again answers-hold-a-label one-probability-column top-one-with-score
teachable-machine-labels onnx-mean-in-255 onnx-bgr-metadata onnx-names-in-metadata onnx-uint8 onnx-one-sigmoid
audit-train-folder audit-patient-folders""".split()
AMBIGUOUS = {
    "labels-in-cp1252": "--set=encoding=cp1252",
    "labels-in-shift-jis": "--set=encoding=cp932",
    "classes-one-to-ten": "--classes=1,10,2,3,4,5,6,7,8,9",
}


@pytest.fixture
def cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "inputs/field")
    return json.loads((shared / "inputs/field/expected.json").read_text("utf-8"))


def test_every_case_without_scans_is_run(cases):
    pictures = {name for name, case in cases.items() if ".nii" not in json.dumps(case["right"])}
    assert pictures == {*READ, *AMBIGUOUS, "colour-12-bit-png"}


@pytest.mark.parametrize("name", [*READ, *AMBIGUOUS])
def test_a_case(name, cases, capsys, lacim_command):
    words, right = shlex.split(cases[name]["command"])[1:], cases[name]["right"]
    if name in AMBIGUOUS:
        assert main(words) == 2
        message = capsys.readouterr().err
        assert re.search(right["or"]["refused"], message, re.IGNORECASE)
        assert AMBIGUOUS[name].partition("=")[2] in message
        words.append(AMBIGUOUS[name])
    found, _ = lacim_command(*words)
    files = {row["file"]: row for row in found.get("files", ())}
    for check, wanted in right.items():
        if check in ("label", "split"):
            assert all(files[file][check] in np.ravel(value) for file, value in wanted.items())
        elif check == "together":
            assert all(len({files[file]["split"] for file in group}) == 1 for group in wanted)
            assert {row["split"] for row in files.values()} == {"train", "validation", "test"}
        elif check == "interval_width_at_least":
            assert found["interval"][1] - found["interval"][0] >= wanted
        elif check != "or":
            assert found[check] == wanted


def test_twelve_bits_of_colour(cases):
    low, high = cases["colour-12-bit-png"]["right"]["printed"]
    assert low < np.mean(lacim.read_image("colour-12-bit-png/leaf.png")) < high


def holds(check, wanted, found):
    files = {row["file"]: row for row in found.get("files", found.get("scans", ()))}
    if check in ("label", "split"):
        return all(files[file][check] in np.ravel(value) for file, value in wanted.items())
    if check == "together":
        return all(len({files[file]["split"] for file in group}) == 1 for group in wanted) and "problem" not in found
    if check == "warned":
        return re.search(wanted, " ".join([*found["notes"], *found.get("warnings", ())]), re.IGNORECASE)
    return list(files) == wanted if check == "scans" else found[check] == wanted


SECOND = """roboflow-augmented slices-of-one-head dicom-patient-id frames-of-one-clip left-and-right-eye
names-json-beside-folders names-json-beside-table val-table-beside-folders val-annotations-txt test-table-class-id
onnx-resized-positions onnx-centre-crop channels-as-tiff-pages white-on-transparent icloud-placeholders
labels-with-spaces row-for-each-box cohort-split-column""".split()


@pytest.mark.parametrize("name", SECOND)
def test_a_case_of_the_second_set(name, shared, monkeypatch, lacim_command):
    monkeypatch.chdir(shared / "inputs/field-2")
    cases = json.loads((shared / "inputs/field-2/expected.json").read_text("utf-8"))
    assert set(cases) - set(SECOND) == {"scans-read-first-time", "ct-offset-16-bit"}  # They have tests of their kinds.
    found, _ = lacim_command(*shlex.split(cases[name]["command"])[1:])
    for check, wanted in cases[name]["right"].items():
        assert check == "or" or holds(check, wanted, found), check
