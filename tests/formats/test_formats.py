"""Files as each released format wrote them. These samples are never made again: a new format adds a folder."""

import json
import shutil
from pathlib import Path

import pytest

import lacim_core as lacim
from lacim_core.serving.lessons import read_lesson
from lacim_core.training.run import Run, State
from lacim_core.training.sweeps import tables
from lacim_core.training.sweeps.grid import read_sweep
from lacim_core.training.sweeps.results import Results

V1 = Path(__file__).parent / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["answers"])
def test_a_model_gives_the_answers_that_it_gave(name):
    model, stored = lacim.load(V1 / name), json.loads((V1 / name / "model.json").read_text())
    x = model.plan.dataset().test.x[:2]
    assert model.logits(x).flatten().tolist() == pytest.approx(EXPECTED["answers"][name], abs=1e-3)
    assert model.result == stored["result"]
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
