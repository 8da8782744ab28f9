import io
import os
import shutil

import pytest
import torch

import lacim_core as lacim
from lacim_core.cli import main
from lacim_core.errors import InputError, MissingData, TrainingError
from lacim_core.jobs import queue, worker
from lacim_core.teaching import classroom, lessons
from lacim_core.training import loop
from lacim_core.training.run import State
from lacim_core.workspace import uploads
from lacim_core.workspace.labelling import Labelling

pytestmark = pytest.mark.usefixtures("no_worker")


def quick(seed=0, **options):
    return lacim.Recipe("simulation", "erm", seed, {"steps": 20, "size": 50, "batch_size": 32} | options)


def test_owners_take_turns():
    ann = [worker.submit(quick(seed), "ann") for seed in range(3)]
    bob, cy = worker.submit(quick(3), "bob"), worker.submit(quick(4), "cy")
    assert queue.waiting() == [ann[0], bob, cy, ann[1], ann[2]]
    worker._attempt(ann[0])
    assert queue.waiting() == [bob, cy, ann[1], ann[2]]


def test_an_identical_recipe_is_trained_once_and_each_owner_keeps_a_copy():
    first, waiting = worker.submit(quick(), "ann"), worker.submit(quick(), "bob")
    worker.work()
    late = worker.submit(quick(), "cy")
    assert [(run.state, run.reused) for run in (first, waiting, late)] == [
        (State.FINISHED, reused) for reused in (False, True, True)
    ]
    result = lacim.load(first.folder).result
    first.delete()
    assert lacim.load(late.folder).result == result and late.owner == "cy"


def test_a_damaged_result_or_the_users_own_data_is_never_reused(pictures):
    own = lacim.Recipe("images", "erm", options={"network": "compact", "steps": 1, "image_size": 32}, data=pictures)
    first, _ = worker.submit(quick(), "ann"), worker.submit(own, "ann")
    worker.work()
    (first.folder / "weights.safetensors").write_bytes(b"junk")
    assert [worker.submit(recipe, "bob").state for recipe in (quick(), own)] == [State.QUEUED] * 2


def test_the_classrooms_limits(in_a_classroom, monkeypatch, tmp_path):
    classroom.hand_down_limits()
    for options in ({"steps": 3001}, {"network": "paper"}, {"source": "mnist"}):
        with pytest.raises(lacim.InputError, match="classroom"):
            worker.submit(lacim.Recipe(options=options), "ann")
    with pytest.raises(lacim.InputError, match="turned off"):
        uploads.point_to("ann", "images", str(tmp_path))
    with pytest.raises(MissingData):
        lacim.train(lacim.Recipe("pets", "erm"))  # and no download
    for seed in range(classroom.MAX_WAITING_RUNS):
        worker.submit(quick(seed), "ann")
    with pytest.raises(lacim.InputError, match="in the queue"):
        worker.submit(quick(9), "ann")
    monkeypatch.setattr(classroom, "MAX_HOME_BYTES", 10)
    with pytest.raises(lacim.InputError, match="disk space"):
        worker.submit(quick(9), "bob")


def test_a_long_run_gives_up_its_turn_and_can_be_resumed(in_a_classroom, monkeypatch):
    run = worker.submit(quick(), "ann")
    with monkeypatch.context() as patch:
        patch.setattr(classroom, "MAX_RUN_SECONDS", 0)
        worker.work()
    assert run.state is State.FAILED and "resume" in run.error
    worker.resume(run)
    worker.work()
    assert run.state is State.FINISHED


def test_a_full_disk_fails_the_run_with_advice_and_harms_no_other(monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    finished = worker.submit(quick(), "ann")
    worker.work()
    run = worker.submit(quick(1), "ann")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        worker.work()
    assert run.state is State.FAILED and "free some space" in run.error and not list(run.folder.glob("*.safetensors"))
    assert lacim.load(finished.folder).result["test"]


def test_running_out_of_memory_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setattr(loop.Trainer, "_take_step", lambda self: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(TrainingError, match="lower batch_size"):
        lacim.train(quick(), tmp_path)


def test_only_the_classroom_flag_opens_the_network_and_it_sets_a_passcode(monkeypatch, capsys):
    commands = []
    monkeypatch.setattr(os, "execv", lambda program, words: commands.append(words))
    monkeypatch.setattr(os, "chdir", lambda folder: None)
    monkeypatch.setenv(classroom.VARIABLE, "")
    main(["app"])
    assert main(["app", "--classroom", "--passcode", "abc"]) == 2 and not classroom.is_on()
    main(["app", "--classroom"])
    assert ["--server.address=0.0.0.0" in words for words in commands] == [False, True]
    assert len(classroom.passcode()) == 8 and classroom.passcode() in capsys.readouterr().out


def test_a_lessons_figures_and_answer_follow_the_models_result():
    found, problems = lessons.listed()
    assert len(found) == 9 and not problems
    guess, results = found["1-shortcut"].guess, {"a": {"test": {"accuracy": 0.754, "count": 1000}}}
    assert guess.choices[guess.answer(results)] == "60% to 90%"
    assert lessons.filled("{a.test.accuracy} of {a.test.count} {as typed}", results) == "75% of 1,000 {as typed}"
    assert lessons.filled("{a.count} in {a.seconds}", {"a": {"count": 12_345, "seconds": 8.25}}) == "12,345 in 8.25"
    with pytest.raises(lacim.InputError, match="did you mean accuracy"):
        lessons.filled("{a.test.acuracy}", results)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('title = "The shortcut"', "", "has no title"),
        ("title =", "titel =", "did you mean title"),
        ("title =", "title", "not valid TOML"),
        ("format = 1", "format = 2", "upgrade"),
        ('"pixel-swap"', '"dance"', "unknown activity"),
        ("edges = [", "edges = [0.01, ", "one fewer"),
        ("edges = [", "edges = 0.6 # ", "wrong kind"),
    ],
)
def test_a_teachers_slip_names_the_file_and_spares_the_other_lessons(home, old, new, message):
    (home / "lessons").mkdir(parents=True)
    path = shutil.copy(lessons.folders()[0] / "1-shortcut.toml", home / "lessons/mine.toml")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    found, (problem,) = lessons.listed()
    assert len(found) == 9 and problem.startswith("mine.toml") and message in problem


def test_what_is_added_to_an_upload_counts_towards_a_students_share(in_a_classroom, monkeypatch):
    monkeypatch.setattr(classroom, "MAX_UPLOAD_BYTES", 50_000)
    upload = uploads.store("ann", "images", [("cat/1.png", io.BytesIO(bytes(10_000)))])
    labelling = Labelling(upload)
    with pytest.raises(InputError, match="would pass the limit"):
        labelling.add_files((f"{number}.png", io.BytesIO(bytes([number]) * 15_000)) for number in range(3))
    assert not labelling.pool()
    with pytest.raises(InputError, match="would pass the limit"):
        upload.keep("edited.csv", bytes(45_000))
    for _ in range(3):  # The same file again takes no more room.
        labelling.add_files([("0.png", io.BytesIO(bytes(15_000)))])
    assert len(labelling.pool()) == 1
