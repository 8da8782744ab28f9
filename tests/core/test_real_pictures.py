"""Defaults, backbones, the linear model and cross-validation, for pictures that the product did not draw."""

import json
import shutil
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import lacim_core as lacim
import made_up
from lacim_core.analysis import metrics, saliency
from lacim_core.data.samples import DataSpec, Samples
from lacim_core.models.plan import Plan
from lacim_core.models.upgrade import stored_recipe
from lacim_core.networks import backbones, hub
from lacim_core.shortcuts import scouts
from lacim_core.training import crossval
from support import finish, toy, trainer_for


def options_of(method="lacim-d", data=None, dataset="images", **options):
    return Plan.of(lacim.Recipe(dataset, method, options=options, data=data)).recipe.options


@pytest.mark.parametrize(("side", "expected"), [(32, 32), (64, 64), (200, 160)])
def test_pictures_are_not_enlarged_unless_that_is_asked_for(tmp_path, side, expected):
    for index in range(4):
        made_up.animal(tmp_path / ("cat", "dog")[index % 2] / f"{index}.png", index % 2, "snow", index, side)
    assert options_of(data=tmp_path)["image_size"] == expected
    asked = Plan.of(lacim.Recipe("images", "lacim-d", options={"image_size": 96}, data=tmp_path))
    assert asked.changes() == {"image_size": "96"}


def test_a_natural_set_is_whole_until_a_prior_is_given(tmp_path):
    for index in range(60):
        species, scene = index % 2, ("snow", "grass")[index % 2 ^ (index % 5 == 0)]
        made_up.animal(tmp_path / ("cat", "dog")[species] / f"on {scene}" / f"{index}.png", species, scene, index, 32)
    whole = Plan.of(lacim.Recipe("images", data=tmp_path)).dataset()
    assert whole.priors is None and len(whole.train) + len(whole.validation) + len(whole.test) == 60
    assert options_of(data=tmp_path, agreement="0.9,0.7")["sampling"] == "auto"


@pytest.mark.parametrize(
    ("dataset", "method", "options", "decoder"),
    [
        ("images", "lacim-anchored", {"network": "compact"}, "film"),
        ("images", "lacim-d", {"network": "compact"}, "joint"),
        ("images", "lacim-d", {"network": "compact", "anchor": "learned"}, "film"),
        ("images", "lacim-d", {"anchor": "learned"}, "additive"),
        ("digits", "lacim-anchored", {}, "stencil"),
        ("digits", "lacim-anchored", {"anchor": "learned"}, "film"),
        ("scenes", "lacim-ds", {}, "layered"),
        ("scenes", "lacim-ds", {"anchor": "learned"}, "film"),
        ("brain-phantom", "lacim-anchored", {}, "scanner"),
    ],
)
def test_a_recipe_records_its_decoder(dataset, method, options, decoder):
    assert options_of(method, dataset=dataset, **options)["decoder"] == decoder


def test_the_papers_methods_stay_the_papers_on_every_dataset():
    assert {options_of(dataset=name)["anchor"] for name in ("digits", "scenes", "pets", "images", "mri")} == {"none"}


def test_a_decoder_that_does_not_suit_the_data_is_refused():
    with pytest.raises(lacim.InputError, match="scanner does not suit"):
        options_of(dataset="digits", decoder="scanner")


def test_a_stored_recipe_keeps_the_decoder_and_heads_of_its_release():
    def stored(**options):
        document = {"format": 1, "dataset": "images", "method": "lacim-anchored", "seed": 0, "options": options}
        return Plan.of(stored_recipe(document)).recipe.options

    assert stored(network="compact")["decoder"] == "layered"
    assert stored(network="resnet18")["feature_noise"] == 0 < options_of(network="resnet18")["feature_noise"]


def test_the_papers_preset_is_scaled_by_the_inputs_size():
    digits, scenes = (options_of(dataset=name, preset="paper") for name in ("digits", "scenes"))
    assert (digits["reconstruction_weight"], scenes["reconstruction_weight"]) == (1 / (3 * 28**2), 1 / (3 * 64**2))
    assert digits["search_decay"] == pytest.approx(120.4, abs=0.1)


def test_the_search_uses_its_recorded_decay():
    def length(decay):
        model = trainer_for("lacim-d", dataset, search_decay=decay).model()
        return model.search(dataset.test.x[:4]).latent.norm()

    dataset = toy((6,))
    assert length(1e6) < 0.9 * length(0)


def test_dinov2_is_the_default_and_runs_at_the_pictures_own_size(dinov2):
    assert options_of()["network"] == "dinov2-small"
    seen = []
    hook = dinov2.network.layernorm.register_forward_hook(lambda _, given, made: seen.append(made.shape[1]))
    features = dinov2(torch.rand(2, 3, 60, 60))
    hook.remove()
    assert seen == [4 * 4 + 1] and features.shape == (2, 384)


def test_grad_cam_reads_a_transformers_patches_where_they_lie(dinov2):
    x, own = torch.full((3, 56, 70), 0.5), deepcopy(dinov2)
    layer, seen = own.cam_layer_for(x), []
    layer.register_forward_hook(lambda _, given, made: seen.append(made))
    assert torch.allclose(own(x[None]), dinov2(x[None]), atol=1e-5) and seen[0].shape == (1, 384, 4, 5)
    assert saliency.grad_cam(lambda batch: own(batch)[:, 0], x, layer).shape == (56, 70)


def test_a_backbone_loads_by_its_hub_name_or_from_a_folder(dinov2, backbone, tmp_path):
    x = torch.rand(1, 3, 56, 56)
    assert backbones.load("facebook/dinov2-small") is dinov2 and backbones.load("timm/resnet18.a1_in1k") is backbone
    folder = shutil.copytree(hub.fetch("facebook/dinov2-small", hub.WEIGHTS).parent, tmp_path / "my net")
    assert options_of(network=str(folder))["network"] == str(folder)
    assert torch.equal(backbones.load(str(folder))(x), dinov2(x))
    (other := tmp_path / "timm").mkdir()
    shutil.copy(hub.fetch("timm/resnet18.a1_in1k", hub.WEIGHTS), other)
    (other / hub.CONFIG).write_text(json.dumps({"architecture": "resnet18"}))
    assert torch.equal(backbones.load(str(other))(x), backbone(x))


def test_a_folder_with_only_a_pickle_or_with_other_weights_is_refused(dinov2, backbone, tmp_path):
    folder = shutil.copytree(hub.fetch("facebook/dinov2-small", hub.WEIGHTS).parent, tmp_path / "net")
    (folder / hub.WEIGHTS).rename(folder / "pytorch_model.bin")
    with pytest.raises(lacim.InputError, match=r"has no model\.safetensors"):
        backbones.load(str(folder))
    shutil.copy(hub.fetch("timm/resnet18.a1_in1k", hub.WEIGHTS), folder)
    with pytest.raises(lacim.InputError, match="does not fit"):
        backbones.load(str(folder))


def test_the_linear_model_is_a_penalised_logistic_regression():
    dataset = toy((6,))
    options = {"penalty": 0.01, "steps": 600, "learning_rate": 0.05, "weight_decay": 0, "batch_size": 256}
    model = finish(trainer_for("linear", dataset, **options)).model()
    encode, train = model.method.encoder, dataset.train
    reference = LogisticRegression(C=1 / (0.01 * len(train))).fit(encode(train.x), train.y)
    expected = reference.predict_proba(encode(dataset.test.x))
    assert np.abs(model.logits(dataset.test.x).softmax(1).numpy() - expected).max() < 0.03


def test_auroc_agrees_with_scikit_learn_under_weights_and_ties():
    generator = torch.Generator().manual_seed(0)
    values, weight = torch.randint(6, (200,), generator=generator).float(), torch.rand(200, generator=generator)
    positive = values + 4 * torch.rand(200, generator=generator) > 4
    assert metrics.auroc(values, positive, weight) == pytest.approx(
        roc_auc_score(positive, values, sample_weight=weight)
    )


def test_a_source_that_misses_its_rare_class_shows_it():
    y, environment = torch.tensor([1] * 4 + [0] * 96 + [0, 1] * 10), torch.tensor([0] * 100 + [1] * 20)
    rows = Samples(torch.zeros(120, 1), y, environment, torch.arange(120), torch.ones(120))
    spec = DataSpec((1,), ("nevus", "melanoma"), (), ("lopsided", "even"), (), ())
    logits = torch.eye(2)[torch.where(environment == 0, 0, y)]
    lopsided, even = metrics.summarise(logits, rows, spec)["environments"]
    assert (lopsided["accuracy"], lopsided["balanced_accuracy"], even["auroc"]) == (0.96, 0.5, 1)
    assert [(row["accuracy"], row["count"]) for row in lopsided["classes"]] == [(1, 96), (0, 4)]


QUICK = ("--set", "network=compact", "--set", "image_size=16", "--set", "steps=2")


@pytest.mark.slow
def test_crossval_holds_out_each_environment_for_each_method(lacim_command, pictures, monkeypatch):
    monkeypatch.setattr(scouts, "_SNAPSHOTS", (2, 4))
    words = "crossval", "--data", pictures, "--method", "linear", "erm-adjusted", *QUICK, "--set", "anchor=learned"
    methods = lacim_command(*words, "--json")[0]["methods"]
    assert list(methods) == ["linear", "erm-adjusted"]
    for summary in methods.values():
        assert [(fold["held_out"], fold["count"]) for fold in summary["folds"]] == [
            ("farm", 16),
            ("park", 16),
            ("zoo", 16),
        ]
        scores = [fold["balanced_accuracy"] for fold in summary["folds"]]
        assert (summary["mean"], summary["worst"]) == pytest.approx((np.mean(scores), min(scores)))
        assert summary["interval"][0] <= summary["mean"] <= summary["interval"][1]


@pytest.mark.slow
def test_crossval_with_no_method_trains_the_default_model_beside_a_plain_one(lacim_command, pictures):
    methods = lacim_command("crossval", "--data", pictures, "--by=subject", "--folds=2", *QUICK, "--json")[0]["methods"]
    assert [own["title"] for own in methods.values()] == ["Linear model", "LaCIM-d + learned confounder"]


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["images", "mri"])
def test_folds_hold_out_every_subject_once_and_never_train_on_it(dataset, pictures, loni):
    recipe = lacim.Recipe(dataset, "linear", data=pictures if dataset == "images" else loni)
    folds = [Plan.of(turn).dataset() for turn in crossval.turns(recipe, "subject", 3)]
    tested = sorted(subject for fold in folds for subject in fold.test.subject.tolist())
    assert tested == list(range(48 if dataset == "images" else 30))
    assert all(set(fold.test.y.tolist()) == set(fold.train.y.tolist()) for fold in folds)


def test_a_method_that_lacks_a_turn_gets_no_mean(pictures):
    recipe = lacim.Recipe("images", "erm", options={"network": "compact"}, data=pictures)
    result = {"test": {"balanced_accuracy": 0.5, "balanced_interval": [0.4, 0.6]}}
    turns = crossval.turns(recipe, "environment")
    turns += crossval.turns(replace(recipe, method="linear"), "environment")[:2]
    turns += crossval.turns(replace(recipe, seed=1), "subject")[:4]
    by_place, by_fold = (table.to_json() for table in crossval.tables((Plan.of(turn), result) for turn in turns))
    assert by_place["methods"]["erm"]["mean"] == 0.5 and "mean" not in by_place["methods"]["linear"]
    assert [fold["held_out"] for fold in by_fold["methods"]["erm"]["folds"]] == [f"{i}/5" for i in range(1, 5)]
    assert "mean" not in by_fold["methods"]["erm"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--dataset", "digits"), "your own data"),
        (("--set", "test_environment=zoo"), "leave it out"),
        (("--by", "subject", "--folds", "1"), "2 to 20"),
        (("--set", "layout=context/class"), "by subject"),
        (("--method", "linaer"), "linear"),
    ],
)
def test_crossval_refuses_before_it_trains(lacim_command, pictures, home, words, message):
    assert message in lacim_command("crossval", "--data", pictures, *words, status=2)[1]
    assert not (home / "runs").exists()
