import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from lacim_core import InputError
from lacim_core.analysis.pictures import to_image
from lacim_core.cli import main, output
from lacim_core.domains.photos import oxford
from lacim_core.models import embedding
from lacim_core.system import progress

MODEL = "digits-lacim-anchored"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, digits):
    monkeypatch.chdir(tmp_path)
    to_image(digits.test.x[0]).save("green.png")
    to_image(digits.test.x[5], 280).save("red.png")

    def command(line, status=0):
        assert main(line.split()) == status
        out, errors = capsys.readouterr()
        return (json.loads(out) if "--json" in line else out), errors

    return command


@pytest.mark.slow
def test_train_evaluate_list_and_train_again_from_the_recipe(run, home):
    result, progress = run(
        "train --dataset digits --method erm --seed 3 --set steps=4 --set agreement=0.9,0.8,0.7 --json"
    )
    assert (result["dataset"], result["method"], result["seed"], result["selection"]) == ("digits", "erm", 3, "last")
    assert len(result["validation"]["environments"]) == 3 and "step 4/4" in progress
    assert {"accuracy", "balanced_accuracy", "worst_group_accuracy"} <= result["test"].keys()
    (saved,) = [row for row in run("models --json")[0] if not row["pretrained"]]
    assert run(f"evaluate {saved['name']} --json")[0] == result
    assert run(f"train --recipe {saved['path']}/model.json --out again --json")[0]["test"] == result["test"]
    assert "Worst test group" in run("evaluate again")[0]


@pytest.mark.slow
def test_evaluate_on_full_mnist(run, shared):
    assert run(f"evaluate digits-erm --data {shared / 'data/MNIST'} --json")[0]["test"]["count"] == 10_000


def test_predict_answers_for_the_good_files_among_bad_ones(run, tmp_path):
    (tmp_path / "b.png").write_bytes(b"%PDF-1.4")
    rows, errors = run(f"predict {MODEL} green.png b.png red.png --search --json", status=2)
    assert rows[1] == {"file": "b.png", "error": "b.png is a PDF, not an image"}
    assert [list(row) for row in rows[::2]] == [["file", "label", "probabilities", "warnings"]] * 2
    assert errors == "lacim: b.png is a PDF, not an image\n"


def test_paint_shows_the_plain_classifiers_shortcut(run):
    green, red = (run(f"predict digits-erm red.png --paint {name} --json")[0][0] for name in ("green", "red"))
    assert red["probabilities"]["5-9"] > green["probabilities"]["5-9"]


def test_predict_on_vectors(run, tmp_path):
    (tmp_path / "row.json").write_text("[0.1, 0, -0.2, 0.3]")
    assert run("predict simulation-lacim-ds row.json --json")[0][0]["values"].keys() == {"y1", "y2"}
    assert "y1" in run("predict simulation-lacim-ds row.json --search")[0]


def test_explain_and_swap_write_pictures(run, anchored):
    assert run(f"explain {MODEL} red.png --with grad-cam --out maps/cam.png --json")[0]["with"] == "grad-cam"
    assert np.asarray(Image.open("maps/cam.png")).std() > 10
    run(f"swap {MODEL} green.png --context red.png --out swapped.png")
    swapped = torch.tensor(np.asarray(Image.open("swapped.png"))).permute(2, 0, 1)[None] / 255
    assert anchored.spec.contexts[anchored.source.read_context(swapped)] == "red"


def test_options_lists_defaults(run):
    assert "agreement=1,0.98" in run("options --method irm")[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("train --seed x", "--seed"),
        ("train --set steps", "KEY=VALUE"),
        ("train --set steps=0 --out out", "steps: 0 is outside"),
        ("train --set size=9999 --out out", "there are 3,600"),
        ("train --data nowhere --out out", "nowhere is not a folder"),
        ("train --device tpu --out out", "tpu"),
        ("train --out green.png", "green.png cannot be written"),
        ("train --recipe green.png", "green.png is damaged"),
        ("evaluate digits-emr", "did you mean digits-erm"),
        ("evaluate .", "holds no finished model"),
        ("predict digits-erm absent.png", "absent.png cannot be read"),
        ("predict digits-erm red.png --search", "cannot search"),
        ("predict digits-erm red.png --paint mauve", "mauve"),
        ("explain digits-erm red.png --with magic --out out.png", "magic"),
        ("explain digits-erm red.png --out out.txt", "must end in .png"),
        ("explain digits-erm red.png --out red.png", "also an input"),
        ("swap digits-erm red.png --context green.png --out out.png", "use a LaCIM model"),
        ("swap simulation-lacim-ds red.png --context green.png --out out.png", "model of simulation"),
        ("sweep absent.toml", "absent.toml cannot be read"),
    ],
)
def test_bad_input_is_one_line_with_status_2_and_writes_nothing(run, tmp_path, line, message):
    out, errors = run(line, status=2)
    assert message in errors and errors.count("\n") == 1 and not out
    assert not list(tmp_path.glob("out*"))


def test_help_and_the_list_of_models_do_not_import_torch():
    script = "import sys; sys.modules['torch'] = None; from lacim_core.cli import main; main(['models']); main(['-h'])"
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert MODEL in out and "usage: lacim" in out


def test_on_another_prior_no_figure_of_the_old_one_is_shown(lacim_command):
    assert "test_at_last_step" in lacim_command("evaluate", "digits-vrex-oracle", "--json")[0]
    assert "without the oracle" not in lacim_command("evaluate", "digits-vrex-oracle", "--set", "test_agreement=0.9")[0]


def test_a_teachers_own_command_downloads_though_a_passcode_is_set(lacim_command, in_a_classroom, monkeypatch):
    def download():
        raise InputError("the download was tried")

    monkeypatch.setattr(oxford, "download", download)
    assert "was tried" in lacim_command("train", "--dataset", "pets", status=2)[1]


def test_a_sweep_refuses_a_slip_in_the_networks_name_before_it_trains(lacim_command, tmp_path):
    (path := tmp_path / "slip.toml").write_text('methods = "erm"\noptions = { network = "compcat" }')
    assert "'compcat' is not compact" in lacim_command("sweep", path, status=2)[1]


def test_a_wrong_ending_is_blamed_on_the_flag_that_gave_it(lacim_command, tmp_path):
    errors = lacim_command("crossval", "--dataset=mri", "--data", tmp_path, "--maps", "maps.txt", status=2)[1]
    assert "--maps maps.txt: the name must end in .zip" in errors


def test_progress_is_printed_only_every_few_seconds(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(output, "time", clock)
    ticker = output.Ticker()
    for second in range(10):
        clock.monotonic = lambda now=second: now
        ticker("Reading", second, 10)
    out, errors = capsys.readouterr()
    assert not out and [line.partition(",")[0] for line in errors.splitlines()] == [
        "Reading: 4 of 10",
        "Reading: 8 of 10",
    ]


def test_one_batch_through_the_backbone_does_not_interrupt_the_progress_of_other_work(backbone, digits):
    reports = []
    with progress.listening(lambda what, done, total: reports.append((done, total))):
        embedding.embedded(backbone, digits.test[:32])
        assert not reports
        embedding.embedded(backbone, digits.test[:33])
    assert reports == [(32, 33), (33, 33)]
