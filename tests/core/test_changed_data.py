"""Files change under a finished run and an interrupted one."""

import shutil

import pytest
import torch
from PIL import Image

import lacim_core as lacim
import made_up
from lacim_core.models.held_out import own_dataset
from lacim_core.system.storage import DATA_FILE
from lacim_core.training import running
from lacim_core.training.run import Run


def move(folder, old, new):
    (folder / new).parent.mkdir(parents=True, exist_ok=True)
    (folder / old).rename(folder / new)


# Each with what must be said of it, and how many test pictures may go.
CHANGES = {
    "change": (lambda f: made_up.animal(f / "cat/3.png", 0, "snow", 999, 32), "1 file is changed (cat/3.png)", 1),
    "add": (lambda f: made_up.animal(f / "cat/00.png", 0, "snow", 999, 32), "1 file is new (cat/00.png)", 0),
    "add a class": (
        lambda f: [made_up.animal(f / f"ant/{n}.png", 0, "snow", 900 + n, 32) for n in range(4)],
        "4 files are new",
        0,
    ),
    "delete": (lambda f: (f / "cat/0.png").unlink(), "1 file is gone (cat/0.png)", 1),
    "rename a class": (
        lambda f: move(f, "cat", "kitten"),
        "20 files are labelled differently (kitten/0.png, once cat",
        0,
    ),
    "rename a file": (lambda f: move(f, "cat/0.png", "cat/z.png"), "moved or renamed (cat/0.png to cat/z.png)", 0),
    "move a file": (lambda f: move(f, "cat/1.png", "dog/x.png"), "1 file is labelled differently (dog/x.png", 0),
}


@pytest.fixture
def folder(tmp_path):
    for number in range(40):
        made_up.animal(
            tmp_path / "set" / ("cat", "dog")[number % 2] / f"{number // 2}.png", number % 2, "snow", number, 32
        )
    return tmp_path / "set"


def recipe(data):
    return lacim.Recipe("images", "erm", options={"network": "compact", "steps": 4, "batch_size": 8}, data=data)


def interrupted(data, out):
    def stop(row):
        if row["step"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lacim.train(recipe(data), out, "cpu", stop)


def rows_of(samples):
    return {(x.numpy().tobytes(), int(y)) for x, y in zip(samples.loaded().x, samples.y, strict=True)}


@pytest.mark.slow
@pytest.mark.parametrize("name", CHANGES)
def test_a_finished_run_keeps_its_own_test_set_and_says_what_changed(name, folder, tmp_path, lacim_command):
    change, words, lost = CHANGES[name]
    model = lacim.train(recipe(folder), tmp_path / "run", "cpu")
    held = rows_of((before := own_dataset(model)).test)
    assert not before.caveat
    change(folder)
    after = own_dataset(lacim.load(tmp_path / "run"))
    assert words in after.caveat and after.spec.classes == ("cat", "dog")
    assert rows_of(after.test) <= held and len(after.test) >= len(held) - lost
    result, _ = lacim_command("evaluate", tmp_path / "run", "--json")
    assert words in result["notes"][0] and (lost or result["test"] == model.result["test"])
    with pytest.raises(lacim.InputError) as refusal:
        lacim.train(recipe(folder), tmp_path / "run", "cpu")
    assert words in str(refusal.value)


@pytest.mark.slow
@pytest.mark.parametrize("name", CHANGES)
def test_an_interrupted_run_will_not_resume_on_other_files(name, folder, tmp_path):
    interrupted(folder, tmp_path / "run")
    CHANGES[name][0](folder)
    run = Run(tmp_path / "run")
    for resume in (lambda: lacim.train(recipe(folder), run.folder), lambda: running.execute(run, torch.device("cpu"))):
        with pytest.raises(lacim.InputError) as refusal:
            resume()
        assert CHANGES[name][1] in str(refusal.value) and not run.finished


def test_a_moved_folder_can_be_pointed_at_again(folder, tmp_path, lacim_command):
    whole = lacim.train(recipe(folder), tmp_path / "whole", "cpu")
    interrupted(folder, tmp_path / "run")
    new = folder.rename(tmp_path / "elsewhere")
    assert "point at it again" in lacim_command("evaluate", tmp_path / "whole", status=2)[1]
    assert lacim_command("evaluate", tmp_path / "whole", "--data", new, "--json")[0]["test"] == whole.result["test"]
    resumed = lacim.train(recipe(new), tmp_path / "run", "cpu")
    assert resumed.result["test"] == whole.result["test"] and not own_dataset(resumed).caveat


def test_other_data_is_matched_by_class_name_and_loses_what_was_trained_on(folder, tmp_path, lacim_command):
    model = lacim.train(recipe(folder), tmp_path / "run", "cpu")
    other = made_up.picture_folder(tmp_path / "other", 9, classes=("Cat", "Dog"))
    for path in other.glob("*/*/*.png"):  # so that none is a copy of what it trained on
        Image.effect_noise((32, 32), 80).save(path)
    for place in ("farm", "park", "zoo"):
        made_up.animal(other / place / "ant/0.png", 0, "beach", len(place))
    shutil.copytree(folder / "cat", other / "zoo/Cat", dirs_exist_ok=True)
    result, _ = lacim_command("evaluate", tmp_path / "run", "--data", other, "--json")
    unseen = int((own_dataset(model).test.y == 0).sum())
    assert [(row["label"], row["count"]) for row in result["test"]["classes"]] == [("cat", 18 + unseen), ("dog", 27)]
    assert "does not know: ant" in result["notes"][0] and f"their subject: {20 - unseen}" in result["notes"][0]


def test_a_run_with_no_record_opens_with_a_note_and_reads_as_it_did(folder, tmp_path):
    lacim.train(recipe(folder), tmp_path / "run", "cpu")
    (tmp_path / "run" / DATA_FILE).unlink()
    (folder / "about.csv").write_text("file,grade\n" + "".join(f"cat/{n}.png,{n % 2}\n" for n in range(20)))
    assert own_dataset(lacim.load(tmp_path / "run")).caveat.startswith("This run kept no list of its files. If")
    CHANGES["add a class"][0](folder)
    dataset = own_dataset(lacim.load(tmp_path / "run"))
    assert dataset.spec.classes == ("cat", "dog") and "does not know: ant" in dataset.caveat


@pytest.mark.slow
def test_new_subjects_do_not_bring_training_scans_into_the_test(tmp_path):
    folder = made_up.loni_download(tmp_path / "set", 15)
    model = lacim.train(
        lacim.Recipe("mri", "erm", options={"steps": 1, "batch_size": 4}, data=folder), tmp_path / "run"
    )
    held = rows_of(own_dataset(model).test)
    made_up.loni_download(folder, 18)
    after = own_dataset(model)
    assert rows_of(after.test) == held and "3 files are new" in after.caveat
    Run(tmp_path / "run").folder.joinpath("model.json").unlink()
    with pytest.raises(lacim.InputError, match=r"3 files are new\. Put"):
        running.execute(Run(tmp_path / "run"), torch.device("cpu"))


def test_a_file_that_changes_in_use_is_never_read_in_place_of_the_old(folder, home):
    model = lacim.train(recipe(folder), device="cpu")
    library = model.source.library(folder)
    library.cache.put({b"pixels" + library.files[0].digest: b""})
    made_up.animal(library.files[0].path, 1, "grass", 5, 32)
    with pytest.raises(lacim.InputError, match="has changed while it was in use"):
        library.pixels(0)


def test_a_sweep_will_not_mix_two_sets_of_files(folder, tmp_path, lacim_command):
    (path := tmp_path / "s.toml").write_text(
        'datasets = "images"\nmethods = "erm"\ndata = "set"\noptions = {network = "compact", steps = 4, batch_size = 8}'
    )
    lacim.train(recipe(folder), tmp_path / "out/runs/one", "cpu")
    CHANGES["delete"][0](folder)
    assert "1 file is gone" in lacim_command("sweep", path, "--out", tmp_path / "out", status=2)[1]
