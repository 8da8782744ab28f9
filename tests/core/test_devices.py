"""Choosing a device, and everything that runs on one. A real card takes the stand-in's place where there is one."""

from contextlib import nullcontext
from functools import cache

import pytest
import torch
from torch.nn import functional

import lacim_core as lacim
from lacim_core.analysis import interventions, robustness, saliency
from lacim_core.data.augment import random_affine
from lacim_core.errors import TrainingError
from lacim_core.models import catalog
from lacim_core.networks import backbones, volumes
from lacim_core.networks.scout import Scout
from lacim_core.system import devices, transfer
from lacim_core.training import checkup, running
from lacim_core.workspace import device as choice
from pretend_card import CARD, pretend_card


@pytest.fixture
def card(monkeypatch):
    real = devices.choose_device()
    monkeypatch.setattr(backbones, "_placed", cache(backbones._placed.__wrapped__))
    with nullcontext() if real.type != "cpu" else pretend_card() as operations:
        chosen = CARD if operations else real
        monkeypatch.setattr(running, "choose_device", lambda name: devices.CPU if name == "cpu" else chosen)
        yield chosen
        assert operations is None or operations.count > 0


def machine(monkeypatch, cuda=0, mps=False, broken=()):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", cache(lambda: mps))  # as torch's own is
    monkeypatch.setattr(devices, "trouble", lambda name: "no kernel image" if name in broken else "")


@pytest.mark.parametrize(
    ("has", "variable", "expected"),
    [
        ({"cuda": 1, "mps": True}, "", "cuda:0"),
        ({"cuda": 1}, "cuda:0", "cuda:0"),
        ({"mps": True}, "", "mps:0"),
        ({}, "", "cpu"),
        ({"cuda": 1}, " CPU ", "cpu"),
        ({"cuda": 2}, "cuda:1", "cuda:1"),
        ({"cuda": 2, "broken": ["cuda:0"]}, "", "cuda:1"),
    ],
)
def test_auto_takes_the_variable_or_the_first_device_that_works(has, variable, expected, monkeypatch):
    machine(monkeypatch, **has)
    monkeypatch.setenv(devices.VARIABLE, variable)
    assert (str(devices.choose_device()), devices.fallback_note()) == (expected, "")
    assert devices.choose_device("cpu") == devices.CPU


def test_a_card_that_does_not_work_is_passed_over_with_a_word_and_refused_by_name(monkeypatch, lacim_command):
    assert devices.trouble("cpu") == "" and devices.trouble("cuda:63")
    monkeypatch.setattr(devices, "present", lambda: ["cuda"])
    monkeypatch.setattr(devices, "trouble", lambda name: "no kernel image")
    _, errors = lacim_command("train", "--dataset", "simulation", "--method", "erm", "--set", "steps=1")
    assert "the CPU is used, since cuda does not work (no kernel image)" in errors
    for name, cause in (("cuda", "does not work"), ("cuda:1", "not available"), ("gpu", "not one of")):
        monkeypatch.setenv(devices.VARIABLE, name)
        with pytest.raises(lacim.InputError, match=f"LACIM_DEVICE: .*{cause}"):
            devices.choose_device()


def test_the_apps_choice_is_kept_until_that_device_is_gone(monkeypatch):
    machine(monkeypatch, cuda=1, mps=True)
    choice.choose("mps")
    assert (choice.for_training().type, choice.for_pages().type) == ("mps", "cpu")
    machine(monkeypatch, cuda=1)
    assert (choice.chosen(), choice.for_pages().type) == ("auto", "cuda")


def test_the_stand_in_refuses_a_tensor_that_was_left_behind():
    with pretend_card():
        assert (torch.ones(2, device=CARD) + torch.ones(2).to(CARD)).tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="mixes"):
            torch.ones(2, device=CARD) + torch.ones(2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "recipe",
    [
        lacim.Recipe("scenes", "lacim-anchored", options={"size": 20, "steps": 2, "batch_size": 4}),
        lacim.Recipe("simulation", "lacim-ds", options={"size": 40, "steps": 2, "environments": 3}),
        lacim.Recipe("simulation", "lacim-d", options={"size": 40, "steps": 2, "environments": 3}),
    ],
    ids=lambda recipe: f"{recipe.dataset}-{recipe.method}",
)
def test_a_whole_run_on_a_card_is_measured_there_and_comes_back_on_the_cpu(recipe, card, tmp_path, monkeypatch):
    measured_on, evaluate = [], running.evaluate

    def spy(model, dataset, *rest):
        measured_on.append(model.device.type)
        few = type(dataset)(dataset.spec, dataset.train, dataset.validation, dataset.test.first_subjects(4))
        return evaluate(model, few if dataset.spec.classes else dataset, *rest)

    monkeypatch.setattr(running, "evaluate", spy)
    monkeypatch.setattr("lacim_core.methods.batching._CARD_CHUNKS", 1)
    monkeypatch.setattr("lacim_core.models.model.Model.search.__defaults__", (1,))
    options = {**recipe.options, "optimiser": "sgd", "learning_rate": 1e-5}
    model = lacim.train(lacim.Recipe(recipe.dataset, recipe.method, options=options), tmp_path / "run")
    assert measured_on == [card.type] == [model.result["device"]] and model.device == devices.CPU
    assert "search" in model.result and lacim.load(tmp_path / "run").result == model.result


def everything(model, x):
    (s, z), y = model.encode(x), torch.arange(len(x)) % 2
    yield from (model.logits(x), model.features(x), s, z, model.unfamiliar(x).float())
    yield from (model.swap(x, x.flip(0), keep_detail) for keep_detail in (False, True))
    yield from (model.search(x, 1).logits, model.quick_search(x, 1).nll, saliency.gradient_maps(model, x))
    yield model.logits(robustness.attack(model, x, y, 0.01, "FGSM"))
    for latent in "sz":
        yield from interventions.slide(model, x[0], x[1], latent, torch.tensor([0.3]), keep_detail=True)
    if model.has_learned_prior:
        yield from interventions.sample_prior(model, list(model.spec.environment_ds[0]), 2)


@pytest.mark.parametrize("name", ["digits-lacim-d-learned", "brain-phantom-lacim-ds-learned", "pets-lacim-anchored"])
def test_a_model_on_a_card_takes_and_gives_cpu_tensors_and_agrees_with_the_cpu(name, request, monkeypatch):
    monkeypatch.setattr("lacim_core.methods.batching._CARD_CHUNKS", 1)
    if (model := lacim.load(name)).spec.features:
        request.getfixturevalue("backbone")
    x = torch.rand(2, *model.spec.shape, generator=torch.Generator().manual_seed(0))
    expected = list(everything(model, x))
    moved = model.to(card := request.getfixturevalue("card"))
    assert moved.device.type == card.type and model.device == devices.CPU
    for theirs, ours in zip(everything(moved, x), expected, strict=True):
        assert theirs.device == devices.CPU and (theirs - ours).norm() <= checkup.TOLERANCE * ours.norm()


def test_every_shipped_model_holds_values_in_all_that_would_be_moved():
    for name in catalog.folders():
        assert not any(buffer.is_meta for buffer in lacim.load(name).method.buffers()), name


@pytest.mark.parametrize("how", [how for how in saliency.EXPLAINERS if how != "patches"])
def test_each_saliency_method_agrees_on_a_card(how, erm, request):
    pytest.importorskip("captum")
    x = torch.rand(3, 28, 28, generator=torch.Generator().manual_seed(0))
    ours = saliency.explain(erm, x, how).values
    theirs = saliency.explain(erm.to(request.getfixturevalue("card")), x, how).values
    assert theirs.device == devices.CPU and (theirs - ours).norm() <= checkup.TOLERANCE * ours.norm()


def test_the_checkup_passes_a_sound_card_and_fails_one_with_wrong_gradients(card, monkeypatch):
    assert checkup.check(card, (3, 8, 8), optimiser="sgd", steps=2).agrees
    right = checkup.gradient_maps
    monkeypatch.setattr(checkup, "gradient_maps", lambda model, x: right(model, x) * (1 + (model.device.type != "cpu")))
    assert not checkup.check(card, (3, 8, 8), optimiser="sgd", steps=2).agrees


def test_the_doctor_reports_and_its_status_tells_of_a_problem(lacim_command, monkeypatch, home):
    report, _ = lacim_command("doctor", "--json")
    assert report["folders"]["home"]["path"] == str(home) and report["versions"]["torch"] and not report["problems"]
    assert max(report["devices"][0]["volumes"]["differences"].values()) < 1e-4
    machine(monkeypatch, cuda=1, broken=["cuda"])
    monkeypatch.setattr(checkup, "SHAPES", {})
    out, errors = lacim_command("doctor", status=1)
    assert "cuda: it does not work (no kernel image)" in errors and out.split()[-3:] == ["In", "use", "cpu"]


def test_what_stands_in_for_kernels_that_mps_lacks_gives_their_answers():
    x = torch.rand(2, 1, 64, 50, 30, generator=torch.Generator().manual_seed(0))
    pooled = volumes._CoarseVolume(1, x.shape[1:]).pooled(x)
    assert torch.allclose(pooled, functional.adaptive_avg_pool3d(x, 24), atol=1e-6)
    angle, scale, right, down = torch.rand(4, 2, generator=torch.Generator()) * 2 - 1
    cos, sin = (1 + 0.3 * scale) * angle.cos(), (1 + 0.3 * scale) * angle.sin()
    matrix = torch.stack([cos, -sin, 0.6 * right, sin, cos, 0.6 * down], 1).view(2, 2, 3)
    grid = functional.affine_grid(matrix, x[:, 0].shape, align_corners=False)
    moved = random_affine(x[:, 0], torch.Generator(), turn=1, zoom=0.3, shift=0.3, padding="border")
    assert torch.allclose(moved, functional.grid_sample(x[:, 0], grid, "bilinear", "border", False), atol=1e-4)
    assert transfer.layout(torch.device("mps")) is torch.contiguous_format


@pytest.mark.parametrize(
    "words",
    ["DefaultCPUAllocator: not enough memory: you tried", "can't allocate memory", "MPS backend out of memory"],
)
def test_running_out_of_memory_is_told_as_such_on_each_system(words, monkeypatch, tmp_path):
    def fail(self):
        raise RuntimeError(words)

    monkeypatch.setattr(running.Trainer, "advance", fail)
    with pytest.raises(TrainingError, match="ran out of memory"):
        lacim.train(lacim.Recipe("simulation", "erm"), tmp_path)


def test_a_mac_whose_mps_is_not_usable_passes_the_doctor(lacim_command, monkeypatch):
    machine(monkeypatch, mps=True, broken=["mps"])
    monkeypatch.setattr(checkup, "SHAPES", {})
    out, errors = lacim_command("doctor")
    assert "mps is not used" in errors and out.split()[-3:] == ["In", "use", "cpu"]


def test_a_card_computes_in_full_precision(monkeypatch):
    machine(monkeypatch, cuda=1)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert devices.choose_device("cuda") == devices.choose_device("cuda:0") and not torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("shape", [(3, 16, 16), (2, 16, 16, 16)])
def test_the_scout_is_not_given_channels_last_off_the_cpu_and_cuda(shape):
    scout, given = Scout(shape, 2).to("meta"), []
    scout.stages[0].register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    scout.describe(torch.empty(2, *shape, device="meta"))
    assert given[0].is_contiguous()
