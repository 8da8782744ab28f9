"""The shipped models do what their cards and the docs say."""

import json
from dataclasses import replace
from functools import cache

import pytest
import torch
from PIL import Image

import lacim_core as lacim
from benchmarks.publish import usual_recipe
from benchmarks.swaps import judge_swaps
from lacim_core.analysis import evaluation, interventions, latents
from lacim_core.analysis.metrics import headline
from lacim_core.analysis.report import model_card
from lacim_core.config.options import as_json
from lacim_core.models import catalog
from lacim_core.models.embedding import embedded
from lacim_core.models.plan import Plan
from lacim_core.networks import backbones
from lacim_core.system.paths import product_root
from lacim_core.training.sweeps.grid import read_sweep

FOLDER = product_root() / "pretrained"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/model.json"))
_SCORES = {}


def test_the_promised_models_ship_within_the_size_limit():
    assert {f"digits-{method}" for method in ("erm", "lacim-d", "lacim-ds", "lacim-anchored")} <= set(NAMES)
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 50_000_000


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_stored_result_and_card_are_the_models_own(name, request):
    model = lacim.load(name)
    usual = f"{model.recipe.dataset}-{model.recipe.method}"
    if name in (usual, f"{usual}-learned"):
        today = usual_recipe(model.recipe.dataset, name.removeprefix(f"{model.recipe.dataset}-"))
        # IXI has one site and no doubtful scan, so these make no difference to it.
        moot = (
            ("context", "doubtful_sides", "doubtful_t1", "test_classes", "own_split") if today.dataset == "ixi" else ()
        )
        assert model.recipe == replace(today, options=today.options | {key: model.recipe.options[key] for key in moot})
    else:
        assert (
            name.startswith(usual)
            and model.recipe in read_sweep(product_root() / "benchmarks/sweeps/lessons.toml").recipes
        )
    assert (catalog.locate(name) / "MODEL_CARD.md").read_text("utf-8") == model_card(model)
    assert measured(model, request) == pytest.approx(headline(model.result["test"]), abs=0.003)


def measured(model, request):
    folder = "data/brain/ixi" if model.recipe.dataset == "ixi" else "data"
    data = request.getfixturevalue("shared") / folder if model.source.reads_data else None
    if model.spec.features:
        request.getfixturevalue("backbone")
    test = held_out(replace(model.recipe, method="erm", data=data, options=as_json(model.source.options)))
    if model.recipe not in _SCORES:
        _SCORES[model.recipe] = headline(evaluation.measure(model, test))
    return _SCORES[model.recipe]


@cache
def held_out(recipe):
    plan = Plan.of(recipe)
    test = plan.dataset().test
    return embedded(backbones.load("resnet18"), test) if recipe.dataset == "pets" else test.loaded()


def test_the_quick_search_redraws_better_than_the_papers_and_ignores_its_batch(anchored, digits):
    x = digits.test.x[:40]
    quick = anchored.quick_search(x)
    assert (quick.nll[:, 1] <= quick.nll[:, 0]).all() and quick.nll[:, 1].mean() < anchored.search(x).nll[:, -1].mean()
    assert torch.allclose(anchored.quick_search(x[[37]]).logits, quick.logits[[37]], atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["digits", "scenes", "pets", "brain-phantom"])
@pytest.mark.parametrize("method", ["lacim-d", "lacim-ds"])
def test_the_learned_models_found_the_shortcut_untold_and_beat_the_plain_classifier(dataset, method, request):
    model, plain = lacim.load(f"{dataset}-{method}-learned"), lacim.load(f"{dataset}-erm")
    assert model.result["shortcut"]["status"] == "found" and not model.told_context
    assert model.result["shortcut"]["rules"][0]["column"]["name"] == "context"
    assert measured(model, request) > measured(plain, request)


@pytest.mark.slow
def test_the_learned_models_swaps_take_the_colour_and_keep_the_digit():
    judged = judge_swaps(lacim.load("digits-lacim-d-learned"))
    assert judged["takes the donor's colour"] >= 0.95 and judged["digit read after the swap"] >= 0.8


def test_the_opening_pair_tells_the_story(erm, anchored, digits):
    def accuracy(model, rows):
        return evaluation.measure(model, rows)["accuracy"]

    assert accuracy(erm, digits.validation) > 0.95 and accuracy(erm, digits.test) < 0.6
    assert accuracy(anchored, digits.test) > 0.92
    assert interventions.flip_rate(anchored, digits.test)["flip_rate"] < 0.03
    probes = latents.probe_scores(anchored, digits.test)
    assert probes["context_from_s"] <= 0.65 and probes["context_from_z"] >= 0.98


@pytest.mark.slow
def test_a_swap_takes_the_donors_colour_and_an_independent_judge_still_reads_the_digit(anchored):
    judged = judge_swaps(anchored)
    assert judged["takes the donor's colour"] >= 0.95
    assert judged["digit read after the swap"] >= 0.85


def test_pen_and_transparent_digits_get_their_originals_label(anchored, shared):
    cases = json.loads((shared / "inputs/expected.json").read_text())
    cases = {name: case for name, case in cases.items() if case["expect"] == "label" and name != case["original"]}
    rows = anchored.predict([shared / "inputs" / name for name in cases])
    assert len(rows) == 18
    assert (
        sum(
            row["label"] == ("5-9" if case["label"] > 4 else "0-4")
            for row, case in zip(rows, cases.values(), strict=True)
        )
        >= 16
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["digits-lacim-anchored", "digits-lacim-d", "digits-lacim-ds"])
@pytest.mark.parametrize("search", [False, True])
def test_an_image_gets_one_answer_alone_in_any_batch_and_on_every_call(name, search, digits):
    model, x = lacim.load(name), digits.test.x[:70]
    together = model.logits(x, search)
    torch.rand(3)
    assert torch.equal(model.logits(x, search), together)
    assert torch.allclose(model.logits(x.flip(0), search).flip(0), together, atol=1e-5, rtol=0)
    assert torch.allclose(model.logits(x[[67]], search), together[[67]], atol=1e-5, rtol=0)


def test_the_search_improves_every_reconstruction_and_changes_no_weight(anchored, digits):
    before = {name: value.clone() for name, value in anchored.method.state_dict().items()}
    nll = anchored.search(digits.test.x[:20]).nll
    assert nll.shape == (20, 51) and (nll[:, -1] < nll[:, 0]).all()
    assert all(torch.equal(value, before[name]) for name, value in anchored.method.state_dict().items())


def test_predict_takes_paths_images_arrays_and_tensors(anchored, digits, tmp_path):
    pixels = (digits.test.x[1] * 255).round().byte().permute(1, 2, 0).numpy()
    Image.fromarray(pixels).save(path := tmp_path / "digit.png")
    rows = anchored.predict([path, str(path), Image.open(path), pixels, digits.test.x[1]])
    rows += anchored.predict(path) + anchored.predict(pixels) + anchored.predict(digits.test.x[1:2])
    expected = dict(zip(anchored.spec.classes, anchored.logits(digits.test.x[1:2]).softmax(1)[0].tolist(), strict=True))
    assert len(rows) == 8 and all(row["probabilities"] == pytest.approx(expected, abs=0.01) for row in rows)
    assert anchored.predict([]) == []
