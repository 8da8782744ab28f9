"""Files as each released format wrote them. These samples are never made again: a new format adds a folder."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import lacim_core as lacim
from lacim_core.analysis import comparison
from lacim_core.analysis.report import model_card
from lacim_core.data.record import Frozen
from lacim_core.domains.brains.maps.regions import Atlas
from lacim_core.models.plan import Plan
from lacim_core.models.upgrade import stored_recipe, stored_result
from lacim_core.readers.listing import File
from lacim_core.shortcuts.saved import Saved
from lacim_core.teaching.course import Course
from lacim_core.teaching.lessons import read_lesson
from lacim_core.training.run import Run, State
from lacim_core.training.sweeps import tables
from lacim_core.training.sweeps.grid import read_sweep
from lacim_core.training.sweeps.results import Results
from lacim_core.workspace import album, bin, uploads
from lacim_core.workspace.labelling import Labelling

V1 = Path(__file__).parent / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_text())


def holds(loaded, stored):
    """Whether all that was stored is there unchanged, whatever keys loading has added."""
    if isinstance(stored, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return loaded == stored


def test_a_view_that_the_first_release_found_is_only_suspected():
    shortcut = stored_result({"shortcut": {"view": "colour", "p_values": {}, "anchor": "inferred"}})["shortcut"]
    assert (shortcut["status"], shortcut["ignored"], shortcut["rules"]) == ("suspected", True, [])


@pytest.mark.parametrize("name", EXPECTED["answers"])
def test_a_model_gives_the_answers_that_it_gave(name):
    model, stored = lacim.load(V1 / name), json.loads((V1 / name / "model.json").read_text())
    x = model.plan.dataset().test.x[:2]
    assert model.logits(x).flatten().tolist() == pytest.approx(EXPECTED["answers"][name], abs=1e-3)
    assert holds(model.result, stored["result"])
    assert stored["recipe"]["options"].items() <= model.recipe.options.items()


def test_an_interrupted_run_resumes(tmp_path):
    run = Run(shutil.copytree(V1 / "run", tmp_path / "run"))
    assert (run.state, len(run.history), run.created.year) == (State.INTERRUPTED, 2, 2026)
    steps = []
    model = lacim.train(run.recipe, run.folder, "cpu", lambda row: steps.append(row["step"]))
    assert steps == [3, 4]
    assert model.result["test"]["r2"] == pytest.approx(EXPECTED["resumed_r2"], abs=1e-3)


def test_a_sweep_file_reads_and_its_results_open():
    assert [(recipe.seed, recipe.options["steps"]) for recipe in read_sweep(V1 / "sweep.toml").recipes] == [
        (0, 4),
        (1, 4),
    ]
    assert "| erm | last | 2 |" in tables.as_markdown(Results.open(V1))


def test_a_lesson_of_format_1_opens():
    lesson = read_lesson(Path(__file__).parent / "v1/lesson.toml")
    assert (lesson.title, lesson.guess.edges, len(lesson.steps)) == ("The shortcut", [0.6, 0.9], 2)


RECIPES = json.loads((V1 / "recipes.json").read_text())


@pytest.mark.parametrize("case", RECIPES, ids=lambda case: f"{case['stored']['dataset']}-{case['stored']['method']}")
def test_a_recipe_of_format_1_gets_the_later_options_as_its_release_worked(case):
    options = Plan.of(stored_recipe(case["stored"])).recipe.options
    assert (case["stored"]["options"] | case["added"] | {"features": "whole"}).items() <= options.items()


def test_the_call_that_began_a_run_under_the_first_release_still_finishes_it(tmp_path):
    call = lacim.Recipe("digits", "vrex", options={"steps": 1, "size": 20})
    Run.create(Plan.of(replace(call, options={**call.options, "penalty_weight": 1})).recipe, tmp_path)
    document = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(document | {"recipe": document["recipe"] | {"format": 1}}))
    with pytest.raises(lacim.InputError, match="another recipe"):
        lacim.train(replace(call, options={"steps": 2, "size": 20}), tmp_path)
    assert lacim.train(call, tmp_path).recipe.options["penalty_weight"] == 1


def opened_whole(folder, answers):
    model = lacim.load(folder)
    x = (torch.arange(2 * torch.Size(model.spec.shape).numel()) % 17 / 17).view(2, *model.spec.shape)
    assert model.logits(x).flatten().tolist() == pytest.approx(answers, abs=1e-4)
    assert holds(model.result, json.loads((folder / "model.json").read_text())["result"])
    return model


V2 = Path(__file__).parent / "v2"


@pytest.mark.parametrize(("name", "answers"), json.loads((V2 / "answers.json").read_text()).items())
def test_a_model_of_the_second_release_gives_the_answers_that_it_gave(name, answers, backbone):
    opened_whole(V2 / name, answers)


def test_the_five_views_are_refused_for_training_with_the_step_to_take():
    with pytest.raises(lacim.InputError, match="use anchor=learned"):
        lacim.train(lacim.load(V2 / "five-views-model").recipe)


def test_a_checkpoint_with_a_checksum_resumes(tmp_path):
    run, steps = Run(shutil.copytree(V2 / "run", tmp_path / "run")), []
    lacim.train(run.recipe, run.folder, "cpu", lambda row: steps.append(row["step"]))
    assert steps == [3, 4]


def test_a_record_of_files_opens():
    frozen = Frozen.from_bytes((V2 / "data.safetensors").read_bytes(), "it")
    assert frozen.labels == ("cat", "dog") and Counter(frozen.splits.values()) == {
        "train": 4,
        "validation": 4,
        "test": 4,
    }


def test_an_uploads_choices_come_back_from_the_bin(home, monkeypatch):
    shutil.copytree(V2 / "bin", home / "bin")
    monkeypatch.setattr(bin, "KEPT_DAYS", 10**6)
    bin.listed("ann")[0].restore()
    (upload,) = uploads.listed("ann", "images")
    assert (upload.title, upload.options) == ("Sample", {"layout": "class/subject"})


def test_a_course_an_album_and_an_atlas_open(home):
    shutil.copytree(V2 / "home", home)
    assert Course.of("ann").lessons == {
        "1-shortcut": {"guess": "Under 60%", "outcome": "Under 60% (28%)", "right": True}
    }
    assert [(kept.name, kept.picture().image.size) for kept in album.listed("ann", "digits")] == [("a.png", (2, 2))]
    atlas = Atlas.open(V2 / "atlas.safetensors")
    assert (atlas.names, atlas.labels.sum()) == (("left", "right"), 3)


V3 = Path(__file__).parent / "v3"


@pytest.mark.parametrize(("name", "answers"), json.loads((V3 / "answers.json").read_text()).items())
def test_a_model_of_the_third_release_gives_the_answers_that_it_gave(name, answers, dinov2):
    assert model_card(opened_whole(V3 / name, answers))


def test_the_third_releases_pair_gets_no_winner_from_a_test_that_may_share_its_shortcut():
    models = [lacim.load(V3 / name) for name in ("linear-model", "parts-model")]
    assert comparison.verdict([m.plan for m in models], [m.result for m in models], "AB", p=0.001).use is None


V4 = Path(__file__).parent / "v4"


def test_saved_rules_and_a_users_labels_open(home):
    (home / "rules").mkdir(parents=True)
    shutil.copy(V4 / "rules.json", home / "rules/0123456789abcdef.json")
    files = [
        File(Path(), "", label, code=code)
        for code, label in (("0a0a0a0a", "cat"), ("1b1b1b1b", "dog"), ("2c2c2c2c", "dog"))
    ]
    assert Saved.of(home, files).known()["whole2"].tolist() == [1, 0, -1]
    (upload := uploads.Upload(home / "set")).about.mkdir()
    shutil.copy(V4 / "labels.json", upload.about)
    assert Labelling(upload).labels == {"cat/1.png": "dog", "cat/2.png": ""}
