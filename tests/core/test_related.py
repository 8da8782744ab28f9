"""Related pictures share a split, and no picture's split depends on the others."""

import io
import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image

import lacim_core as lacim
from lacim_core.data import splits
from lacim_core.data.record import Frozen
from lacim_core.models.plan import Plan
from lacim_core.models.upgrade import stored_recipe

SPLITS = ("train", "validation", "test")


def blotches(seed):
    return np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(values)).save(path, "PNG")


def folder_of(root, names):
    for seed, name in enumerate(names):
        save(root / name, blotches(seed))
    return root


def dataset_of(data, **options):
    return Plan.of(lacim.Recipe("images", "erm", options={"image_size": 32} | options, data=data)).dataset()


def splits_of(dataset):
    return {file.name: split for split in SPLITS for file in dataset.inventory.of(getattr(dataset, split))}


def parted(dataset, groups):
    places = splits_of(dataset)
    return sum(len({places[name] for name in group}) > 1 for group in groups)


def in_classes(forms, count=16):
    return [[f"{'ab'[n % 2]}/{form.format(n=n, w=chr(97 + n) * 3)}.png" for form in forms] for n in range(count)]


@pytest.mark.parametrize(
    "forms",
    [
        ("{w}_jpg.rf.0a1b2c", "{w}_jpg.rf.ffe001", "{w}_jpg.rf.12345f"),
        ("IMG_{n}", "IMG_{n}_flipLR", "aug_3_IMG_{n}"),
        ("{w}", "{w}_rotated", "{w}-mirror"),
        ("slice1_patient{n}", "slice2_patient{n}", "slice3_patient{n}"),
        ("ADNI_999_S_90{n:02}_1", "ADNI_999_S_90{n:02}_2", "ADNI_999_S_90{n:02}_3"),
        ("{w}_frame_001", "{w}_frame_002", "{w}_frame_003"),
        ("{n}L", "{n}R"),
        ("{w}_left", "{w}_right"),
        ("cam1_X{n}_a", "cam1_X{n}_b", "cam1_X{n}_c"),
        ("{n}_idx5_x1_y1", "{n}_idx5_x1_y51", "{n}_idx5_x51_y1"),
    ],
    ids=lambda forms: forms[-1],
)
def test_names_of_one_source(forms, tmp_path):
    groups = in_classes(forms)
    dataset = dataset_of(folder := folder_of(tmp_path / "set", np.ravel(groups)))
    assert parted(dataset, groups) == 0 < parted(dataset_of(folder, related="apart"), groups)
    notes = " ".join(dataset.notes)
    assert "in 16 groups" in notes and "subjects" not in notes


@pytest.mark.parametrize(
    "form", ["IMG_{n}", "{c}_{n}", "0{k}_{n}", "IMG_20200101_{n}", "leaf_crop_{n}", "photo ({n})", "batch{b}_{n}"]
)
def test_names_that_say_nothing_of_a_source(form, tmp_path):
    names = [f"{'ab'[n % 2]}/{form.format(n=n, c='ab'[n % 2], k=n % 2, b=n % 12)}.png" for n in range(48)]
    assert not any("stay in one split" in note for note in dataset_of(folder_of(tmp_path / "set", names)).notes)


def _next_frame(values):
    values = values.copy()
    values[:4, :4] = 100
    return values


@pytest.mark.parametrize("change", [np.fliplr, np.rot90, lambda values: values + np.uint8(30), _next_frame])
def test_likeness_shows_turned_copies_and_neighbouring_frames(change, tmp_path):
    groups = in_classes(("IMG_{n}0", "IMG_{n}1"), 24)
    for seed, (first, second) in enumerate(groups):
        save(tmp_path / "set" / first, values := blotches(seed) // 10 * 8)
        save(tmp_path / "set" / second, change(values))
    assert parted(dataset_of(tmp_path / "set"), groups) == 0


@pytest.mark.parametrize("patient", ["P{n}", "anonymous"])
def test_dicom_headers_name_the_patient_or_at_least_the_study(patient, tmp_path):
    groups = [[f"{'ab'[n % 2]}/{chr(97 + n)}{view}.dcm" for view in "xyz"] for n in range(16)]
    for seed, name in enumerate(np.ravel(groups)):
        file = pydicom.Dataset()
        file.set_pixel_data(blotches(seed)[..., 0], "MONOCHROME2", 8)
        file.SOPClassUID, file.PatientID = pydicom.uid.SecondaryCaptureImageStorage, patient.format(n=seed // 3)
        file.StudyInstanceUID = f"1.{seed // 3 if patient == 'anonymous' else seed}"
        file.save_as(content := io.BytesIO(), enforce_file_format=True)
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / name).write_bytes(content.getvalue())
    assert parted(dataset_of(tmp_path / "set"), groups) == 0


def test_a_column_that_names_the_clip(tmp_path):
    groups = in_classes(("{w}x", "{w}y", "{w}z"))
    rows = [f"{name},{name[0]},v{number}" for number, group in enumerate(groups) for name in group]
    (folder_of(tmp_path / "set", np.ravel(groups)) / "t.csv").write_text("\n".join(["path,label,Video ID", *rows]))
    assert parted(dataset_of(tmp_path / "set"), groups) == 0


def test_an_own_split_loses_what_is_plainly_related_to_its_test_and_not_what_is_guessed(tmp_path):
    for word, left_out in (("patient", 2), ("x", 0)):
        train = [f"train/{'ab'[n % 2]}/{word}{n}_{view}.png" for n in range(16) for view in (1, 2)]
        test = [f"test/a/{word}0_3.png", f"test/b/{word}99_1.png"]
        dataset = dataset_of(folder_of(tmp_path / word, train + test))
        assert len(splits_of(dataset)) == 34 - left_out and len(dataset.test) == 2
    assert "both sides of the data's own split" in " ".join(dataset.notes)


def test_an_own_split_that_parts_every_person_is_refused_with_a_way_out(tmp_path):
    names = [f"{split}/{'ab'[n % 2]}/patient{n}_{split}.png" for n in range(20) for split in ("train", "test")]
    with pytest.raises(lacim.InputError, match=r"related to one in the test set.*test_fold=1/5"):
        dataset_of(folder_of(tmp_path / "set", names))
    assert len(splits_of(dataset_of(tmp_path / "set", test_fold="1/5"))) == 40


def test_identical_pictures_are_called_that_and_not_too_few(tmp_path):
    for number in range(60):
        save(tmp_path / "set" / "ab"[number % 2] / f"{number}.png", blotches(0))
    with pytest.raises(lacim.InputError, match="60 pictures are all identical"):
        dataset_of(tmp_path / "set")


def test_adding_removing_and_relabelling_pictures_moves_no_other(tmp_path):
    folder = folder_of(tmp_path / "set", [f"{'ab'[n % 3 == 0]}/{n}.png" for n in range(210)])
    before = splits_of(dataset_of(folder))
    for number in range(20):
        (folder / f"b/{3 * number}.png").unlink()
        save(folder / f"a/new {number}.png", blotches(1000 + number))
    (folder / "a/1.png").rename(folder / "b/moved.png")
    shutil.copy(folder / "a/2.png", folder / "a/2 again.png")
    after = splits_of(dataset_of(folder))
    assert all(after[name] == before[name] for name in after.keys() & before.keys())
    assert (after["b/moved.png"], after["a/2 again.png"]) == (before["a/1.png"], before["a/2.png"])


@pytest.mark.parametrize("size", [2, 3, 5, 10, 30, 300])
def test_every_class_gives_about_its_share_however_the_lots_fall(size):
    cell = np.arange(200).repeat(size)
    lots = splits.draw_lots([str(row).encode() for row in range(len(cell))])[:, 0]
    taken = splits.held_out_by_lot(np.ones(len(cell), bool), np.arange(len(cell)), cell, 0.2, lots)
    counts = np.bincount(cell[taken], minlength=200)
    assert counts.min() >= max(min(size // 10, 5), 1) and counts.max() <= max(0.4 * size, 1)


def test_a_stored_recipe_keeps_the_splits_that_it_had(tmp_path):
    folder = folder_of(tmp_path / "set", np.ravel(in_classes(("{n}_left", "{n}_right"))))
    document = {"format": 3, "dataset": "images", "method": "erm", "seed": 0, "options": {"image_size": 32}}
    dataset = Plan.of(stored_recipe(document | {"data": str(folder)})).dataset()
    assert Frozen.of(dataset).tensors["test/x"].tolist() == [18, 11, 30, 27, 2, 3]  # as format 3 drew them


def test_the_usual_test_environment_has_every_class(tmp_path):
    names = [
        f"{place}/{label}/{n}.png"
        for place, labels in (("x", "ab"), ("y", "ab"), ("z", "a"))
        for label in labels
        for n in range(5)
    ]
    assert "The test set is the environment y." in dataset_of(folder_of(tmp_path / "set", names)).notes


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("run")
    folder = folder_of(root / "set", [f"{place}/{'ab'[n % 2]}/{n}.png" for place in "xy" for n in range(12)])
    options = {
        "network": "compact",
        "steps": 2,
        "batch_size": 4,
        "layout": "environment/class",
        "test_environment": "x",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LACIM_HOME", str(root / "home"))
        lacim.train(lacim.Recipe("images", "lacim-d", options=options, data=folder), root / "run", "cpu")
    return root / "run"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folders", "scored"),
    [(("a", "b"), 6), (("p/a", "p/b", "q/a", "q/b"), 12), (("train/a", "train/b", "test/a", "test/b"), 6), (("a",), 3)],
)
def test_new_data_is_scored_whole_unless_it_marks_a_test_set(folders, scored, run, tmp_path, lacim_command):
    for seed, name in enumerate(f"{folder}/{n}.png" for folder in folders for n in range(3)):
        save(tmp_path / "new" / name, blotches(500 + seed))
    result, _ = lacim_command("evaluate", run, "--data", tmp_path / "new", "--json")
    assert result["test"]["count"] == scored
    if folders == ("a",):
        assert result["test"]["balanced_accuracy"] is None and "no b" in result["notes"][0]
        assert "no b" in lacim_command("evaluate", run, "--data", tmp_path / "new")[0]


@pytest.mark.slow
def test_a_tables_other_columns_still_count_once_a_picture_is_added(tmp_path, lacim_command):
    """The table is in the middle of the list: after the class folders, and before the added picture."""
    trained = [f"train/{label}/{word}{label}.png" for label in "ab" for word in "cdefghij"]
    listed = [f"val/{word}{label}.png" for label in "ab" for word in "klmnopqrstuvwxyz"]
    folder = folder_of(tmp_path / "set", [*trained, *listed])
    rows = (f"{name},{name[-5]},clip {row // 2},{name[-5]}x" for row, name in enumerate(listed))
    (folder / "val.csv").write_text("\n".join(["path,label,video,camera", *rows]))
    save(tmp_path / "new.png", blotches(99))
    (tmp_path / "corrections.csv").write_text("path,label\nnew.png,a\n")
    found, _ = lacim_command("inspect", folder, f"--set=corrections={tmp_path / 'corrections.csv'}", "--json")
    assert "the column camera" in [entry["column"] for entry in found["confounds"]]
    assert "the table gives them one video" in " ".join(found["notes"])
    (tmp_path / "answers.csv").write_text("\n".join(["path,prediction", *(f"{name},a" for name in trained + listed)]))
    audited = lacim.audit(tmp_path / "answers.csv", folder, split="all").to_json()
    assert "camera" in {group["by"] for group in audited["groups"]}
