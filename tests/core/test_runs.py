import io
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
import torch

import lacim_core as lacim
from lacim_core.analysis.evaluation import measure
from lacim_core.errors import TrainingError
from lacim_core.jobs import worker
from lacim_core.models import catalog
from lacim_core.models.plan import Plan
from lacim_core.networks.folding import folded
from lacim_core.system.adam import Adam
from lacim_core.system.devices import cards
from lacim_core.training import checkpoint, crossval
from lacim_core.training.run import CHECKPOINT_FILE, Run, State
from support import finish, toy, trainer_for, two_cues, wait_until


def quick(method="erm", **options):
    return lacim.Recipe("simulation", method, options={"steps": 20, "size": 50, "environments": 2} | options)


def same_weights(first, second):
    theirs = second.method.state_dict()
    return all(torch.equal(value, theirs[name]) for name, value in first.method.state_dict().items())


def stop_at(step):
    def report(row):
        if row["step"] == step:
            raise KeyboardInterrupt

    return report


@pytest.mark.slow
def test_a_seed_fixes_the_weights_and_training_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    first = lacim.train(quick("lacim-d"), device="cpu")
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(5)
    assert same_weights(first, lacim.train(quick("lacim-d"), device="cpu"))
    assert not same_weights(first, lacim.train(replace(quick("lacim-d"), seed=1), device="cpu"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("lacim-anchored", {}),
        ("groupdro", {"selection": "worst-group"}),
        ("sda", {"optimiser": "sgd"}),
        ("lacim-ds", {}),
    ],
)
def test_a_checkpoint_leads_to_the_same_weights(method, options, tmp_path):
    whole, first, second = (trainer_for(method, toy((3, 9, 9)), steps=12, **options) for _ in range(3))
    for _ in range(5):
        first.advance()
    checkpoint.save(first, tmp_path / "saved")
    checkpoint.restore(second, tmp_path / "saved")
    assert same_weights(finish(second).model(), finish(whole).model())


def test_the_same_call_resumes_and_then_only_loads(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        lacim.train(quick(), tmp_path, "cpu", stop_at(8))
    assert Run(tmp_path).state is State.INTERRUPTED
    steps = []
    for _ in range(2):
        resumed = lacim.train(quick(), tmp_path, "cpu", lambda row: steps.append(row["step"]))
    assert steps == list(range(9, 21))
    assert same_weights(resumed, lacim.train(quick(), device="cpu"))
    assert not (tmp_path / CHECKPOINT_FILE).exists()


def test_other_work_in_the_folder_is_never_replaced(tmp_path):
    model = lacim.train(quick(), tmp_path / "run")
    model.save(tmp_path / "model")
    for folder, message in (("run", "another recipe"), ("model", "already holds a model.json")):
        with pytest.raises(lacim.InputError, match=message):
            lacim.train(quick(steps=5), tmp_path / folder)
        assert same_weights(lacim.load(tmp_path / folder), model)


@pytest.mark.slow
def test_selection_keeps_the_best_checkpoint_and_only_the_oracle_sees_test_data():
    dataset = two_cues(size=400)
    poisoned = replace(dataset, test=replace(dataset.test, y=1 - dataset.test.y))
    for rule, blind in (("last", True), ("worst-group", True), ("oracle", False)):
        first, second = (finish(trainer_for("erm", data, steps=40, selection=rule), 20) for data in (dataset, poisoned))
        assert same_weights(first.model(), second.model()) == blind
    assert measure(first.model(), dataset.test)["accuracy"] == max(row["oracle"] for row in first.history)


def test_an_oracle_result_carries_the_honest_one():
    result = lacim.train(quick(selection="oracle")).result
    assert result["selection"] == "oracle"
    assert result["test_at_last_step"] == lacim.train(quick()).result["test"]


@pytest.mark.slow
def test_a_report_judges_an_oracle_by_its_last_step_and_says_how_it_was_chosen(lacim_command, tmp_path):
    result, out = lacim.load("digits-vrex-oracle").result, tmp_path / "report.html"
    flattered, honest = (f"{result[key]['accuracy']:.1%}" for key in ("test", "test_at_last_step"))
    said = lacim_command("report", "digits-erm", "digits-vrex-oracle", "--out", out, "--json")[0]["conclusion"]
    assert honest in said and flattered not in said and "paired" not in said and "chosen on test data" in said
    assert "checkpoint of B was chosen on" in out.read_text("utf-8").partition('<p class="methods">')[2]


def test_cross_validation_gives_an_oracles_last_step(pictures):
    def score(accuracy):
        return {"accuracy": accuracy, "balanced_accuracy": accuracy, "balanced_interval": [accuracy - 0.1, accuracy]}

    def turn(fold):
        options = {"network": "compact", "selection": "oracle", "test_fold": fold}
        return Plan.of(lacim.Recipe("images", "erm", options=options, data=pictures))

    result = {"test": score(0.9), "test_at_last_step": score(0.6)}
    (table,) = crossval.tables((turn(fold), result) for fold in ("1/2", "2/2"))
    assert table.to_json()["methods"]["erm"]["mean"] == 0.6


def test_divergence_says_what_to_do():
    with pytest.raises(TrainingError, match="lower learning_rate"):
        lacim.train(quick("lacim-ds", optimiser="sgd", learning_rate=1, label_weight=1e6))


@pytest.mark.slow
def test_the_worker_stops_on_cancel_and_goes_on_past_a_failure():
    endless = worker.submit(quick(steps=1_000_000))
    try:
        diverging = worker.submit(quick("lacim-ds", optimiser="sgd", learning_rate=1, label_weight=1e6))
        last = worker.submit(quick())
        wait_until(lambda: endless.history)
        assert (endless.state, worker.waiting()) == (State.RUNNING, [diverging, last])
        with pytest.raises(lacim.InputError, match="cancel it first"):
            endless.delete()
    finally:
        endless.cancel()
    wait_until(lambda: last.state is State.FINISHED)
    assert (endless.state, diverging.state) == (State.CANCELLED, State.FAILED)
    assert "diverged" in diverging.error
    assert lacim.load(last.name).recipe.method == "erm"


@pytest.mark.slow
def test_a_killed_workers_run_is_taken_up_by_the_next():
    run = Run.create(recipe := quick(steps=1500, batch_size=16))
    run.enqueue()
    process = subprocess.Popen([sys.executable, "-m", "lacim_core.jobs.worker"])
    wait_until(lambda: run.history)
    process.kill()
    process.wait()
    assert run.state is State.QUEUED
    worker.work()
    assert [row["step"] for row in run.history] == list(range(75, 1501, 75))
    assert lacim.load(run.folder).result["test"]["r2"] == pytest.approx(
        lacim.train(recipe).result["test"]["r2"], abs=1e-3
    )


def test_a_run_that_keeps_killing_its_worker_is_given_up():
    run = Run.create(quick())
    run.enqueue()
    for _ in range(worker.MAX_ATTEMPTS):
        run.count_attempt()
    worker.work()
    assert run.state is State.FAILED and "killed" in run.error


def test_a_download_unpacks_to_a_model_and_delete_removes_the_run(tmp_path):
    run = Run.create(quick())
    model = lacim.train(quick(), run.folder)
    zipfile.ZipFile(io.BytesIO(run.archive())).extractall(tmp_path)
    run.delete()
    assert Run.saved() == [] and same_weights(lacim.load(tmp_path / run.name), model)


def test_a_failed_write_leaves_no_model_and_the_run_resumes(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(TrainingError, match="No space left"):
        lacim.train(quick(), tmp_path, on_report=lambda row: row["step"] == 20 and patch.setattr(os, "fsync", full))
    assert not (tmp_path / "model.json").exists() and not list(tmp_path.glob("*.partial"))
    assert lacim.train(quick(), tmp_path).result["method"] == "erm"


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("weights.safetensors", lambda content: content[:-9], "weights.safetensors is damaged"),
        ("model.json", lambda content: content[:50], "not valid JSON"),
        ("model.json", lambda content: content.replace(b'"format": 1', b'"format": 99', 1), "upgrade"),
        ("model.json", lambda content: content.replace(b'"spec"', b'"sepc"'), "missing or wrong"),
        ("model.json", lambda content: content.replace(b'"s_dim": 16', b'"s_dim": 17'), "does not fit"),
    ],
)
def test_a_damaged_model_names_the_file_and_the_cause(file, change, message, home):
    folder = shutil.copytree(catalog.locate("digits-erm"), home / "runs/mine")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(lacim.InputError, match=message):
        lacim.load("mine")
    assert "digits-erm" in [entry.name for entry in catalog.entries()[0]]


@pytest.mark.slow
def test_training_imports_without_the_apps_libraries():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['streamlit', 'plotly', 'captum', 'mlxtend']))"
    arguments = {name: value for name, value in quick().to_json().items() if name != "format"}
    train = f"import lacim_core as lacim; print(lacim.train(lacim.Recipe(**{arguments})))"
    assert b"erm on simulation" in subprocess.check_output([sys.executable, "-c", f"{blocked}; {train}"])


def test_half_precision_trains_close_to_full_and_answers_in_full():
    full, half = (finish(trainer_for("lacim-d", toy((3, 8, 9)), steps=3, precision=kind)) for kind in ("fp32", "bf16"))
    assert half.history[0]["losses"] != full.history[0]["losses"]
    assert half.history[0]["losses"] == pytest.approx(full.history[0]["losses"], rel=0.05)
    assert half.model().logits(half.train.x[:2]).dtype == torch.float32


def test_a_sweep_uses_every_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("lacim_core.system.devices.trouble", lambda name: "")
    assert [cards(name) for name in ("auto", "cuda:1", "cpu")] == [["cuda:0", "cuda:1"], ["cuda:1"], ["cpu"]]


def test_folding_batch_norm_changes_no_output():
    decoder = (
        finish(trainer_for("lacim-d", toy((3, 8, 9)), network="paper", steps=1, batch_size=6)).model().method.decoder
    )
    s, z = torch.rand(2, 3, 16)
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in folded(decoder).modules())
    assert torch.allclose(folded(decoder)(s, z), decoder(s, z), atol=1e-5)


@pytest.mark.parametrize("decoupled", [False, True])
def test_our_adam_takes_torchs_steps(decoupled):
    ours, theirs = (torch.linspace(-1, 1, 7).requires_grad_() for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.3, "decoupled_weight_decay": decoupled, "fused": decoupled}
    for optimiser, x in ((Adam([ours], **settings), ours), (torch.optim.Adam([theirs], **settings), theirs)):
        for _ in range(5):
            optimiser.zero_grad()
            x.exp().sum().backward()
            optimiser.step()
    assert torch.equal(ours, theirs)
