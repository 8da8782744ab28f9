"""Each case of the shared folders' expected.json."""

import json
import warnings

import nibabel as nib
import numpy as np
import pytest

import lacim_core as lacim

PICTURES = """kaggle-ids roboflow-classes ham-style labels-in-names unlabelled-test-larger class-named-with
env-split-class class-images-masks class-patient y-column-beats-target zip-utf8-names nih-style fiftyone-json
kaggle-bare-names wilds-split-names dicom-2d-pictures""".split()
COHORTS = """number-in-folder visit-in-file-name bids-side-table-label diagnosis-full-stop fmriprep-boldref
bids-other-suffixes loni-hippocampus freesurfer-subjects parkinson-folder age-89-plus bids-empty-side-table""".split()
VOLUMES = """dicom-neighbour-crash dicom-enhanced-two-stacks dicom-longest-not-t1 dicom-mixed-planes qform-sform-mirror
dicom-no-preamble dicom-two-thicknesses""".split()


@pytest.fixture
def cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "inputs/folders")
    return json.loads((shared / "inputs/folders/expected.json").read_text("utf-8"))


def right(case):
    return {name: value for name, value in case["right"].items() if name != "or"}


def test_every_case_has_a_test(cases):
    assert set(cases) == {*PICTURES, *COHORTS, *VOLUMES, "chexpert-style", "table-encoding"}


@pytest.mark.parametrize("name", PICTURES)
def test_a_set_of_pictures(name, cases, lacim_command):
    found, _ = lacim_command(*cases[name]["command"].split()[1:])
    assert {key: found[key] for key in right(cases[name])} == right(cases[name])


def test_a_table_with_no_known_label_asks_which_column(cases, lacim_command):
    asked, words = lacim_command("inspect", "chexpert-style", "--json", status=2)
    assert "train.csv" in words and "--set columns=label=Edema" in words
    assert {"columns": "label=Edema"} in asked["choices"].values()
    found, _ = lacim_command("inspect", "chexpert-style", "--set=columns=label=Edema", "--json")
    rows = {table["file"].rpartition("/")[2]: table["rows"] for table in found["tables"]}
    assert {"classes": found["classes"]} | rows == cases["chexpert-style"]["right"]["with_label_Edema"]
    assert found["subjects"] == 6


def test_a_tables_encoding_is_asked_for_with_a_preview_and_can_be_given(cases, lacim_command):
    for name, classes in right(cases["table-encoding"]).items():
        asked, words = lacim_command("inspect", f"table-encoding/{name}", "--json", status=2)
        (choice,) = [own for shown, own in asked["choices"].items() if all(label in shown for label in classes)]
        given = f"--set=encoding={choice['encoding']}"
        assert lacim_command("inspect", f"table-encoding/{name}", given, "--json")[0]["classes"] == classes
        assert "not UTF-8" in words
    assert "koèka" in lacim_command("inspect", "table-encoding/cp1250.csv", "--set=encoding=cp1252")[0]
    assert "encoding" in lacim_command("inspect", "table-encoding", "--set=encoding=klingon", status=2)[1]


@pytest.mark.parametrize("name", COHORTS)
def test_a_cohort(name, cases, lacim_command):
    found, _ = lacim_command(*cases[name]["command"].split()[1:])
    scans, wanted = found["scans"], right(cases[name])
    named = {scan[key]: scan for scan in scans for key in ("file", "subject")}
    assert not any(wanted.pop("never", "\0") in scan["file"] for scan in scans)
    given = {
        "diagnosis": {who: named[who]["label"] for who in wanted.get("diagnosis", ())},
        "age": {who: named[who]["age"] for who in wanted.get("age", ())},
        "scans": len(scans) if isinstance(wanted.get("scans"), int) else [scan["file"] for scan in scans],
        "scan_count": len(scans),
        "tables": [table["file"] for table in found["tables"]],
    }
    assert {key: (found | given)[key] for key in wanted} == wanted


@pytest.mark.parametrize("name", VOLUMES)
def test_a_volume(name, cases):
    path, wanted = cases[name]["command"].split("'")[1], right(cases[name])
    if "refuse" in wanted:
        with pytest.raises(lacim.InputError) as refusal:
            lacim.read_volume(path)
        assert wanted["refuse"] in str(refusal.value) and path in str(refusal.value)
        return
    with warnings.catch_warnings(record=True, action="always") as said:
        volume = lacim.read_volume(path)
    values = volume.get_fdata()
    marker = nib.affines.apply_affine(volume.affine, np.argwhere(values == values.max()).mean(0))
    given = {"shape": list(volume.shape), "values": np.unique(values).tolist(), "warnings": len(said)}
    assert {key: (given | {"marker_ras_mm": marker.round(3).tolist()})[key] for key in wanted} == wanted
