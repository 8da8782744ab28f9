import huggingface_hub
import numpy as np
import pytest
import torch

import lacim_core as lacim
from lacim_core.analysis import interventions, masks, saliency
from lacim_core.domains.photos import oxford
from lacim_core.domains.photos.staged import table_7
from lacim_core.errors import MissingData
from lacim_core.models.plan import Plan
from lacim_core.networks import backbones


@pytest.fixture(scope="module")
def scenes():
    return Plan.of(lacim.Recipe("scenes")).dataset()


def test_a_test_animal_is_the_same_in_each_scene_and_its_mask_is_exact(scenes):
    pair = scenes.test[:2].loaded()
    inner = -torch.nn.functional.max_pool2d(-pair.mask[:1].float(), 3, 1, 1)[0] > 0
    assert torch.equal(pair.mask[0], pair.mask[1]) and 0.05 < pair.mask.float().mean() < 0.5
    difference = (pair.x[0] - pair.x[1]).abs().mean(0)
    assert difference[inner].mean() < 0.01 < 0.1 < difference[~pair.mask[0]].mean()


def test_table_7s_environments_have_the_papers_share_of_cats_in_each_scene():
    dataset = Plan.of(lacim.Recipe("scenes", options=table_7(8).options)).dataset()
    first = dataset.train[dataset.train.environment == 0]
    assert dataset.spec.contexts == ("grass", "snow") and len(dataset.spec.environments) == 8
    assert [float((first.y[first.context == k] == 0).float().mean()) for k in (0, 1)] == pytest.approx(
        [0.6, 0.1], abs=0.02
    )


def test_the_intervened_set_is_four_groups_of_thirty_different_animals(scenes):
    rows = interventions.intervened_set(scenes.test)
    assert (2 * rows.y + rows.context).bincount().tolist() == [30] * 4 and len(rows.subject.unique()) == 120


@pytest.mark.parametrize("method", ["lacim-d", "lacim-d-learned", "lacim-ds-learned"])
def test_a_shipped_latent_swap_changes_the_scene_and_a_layered_one_keeps_the_animal(method, scenes):
    model, rows = lacim.load(f"scenes-{method}"), scenes.test[:40].loaded()
    donors = torch.arange(40).roll(3)
    swapped = model.swap(rows.x, rows.x[donors], keep_detail=True)
    assert (model.source.read_context(swapped) == rows.context[donors]).float().mean() > 0.9
    if model.plan.method_options.decoder == "layered":
        change = (swapped - rows.x).abs().mean(1)
        assert change[rows.mask].mean() < 0.25 * change[~rows.mask].mean()


def test_the_share_of_a_map_on_the_subject():
    assert saliency.share_within(torch.tensor([[3.0, -1], [0, 4]]), torch.tensor([[True, True], [False, False]])) == 0.5


def test_pets_keep_animals_apart_and_whole(shared):
    dataset = Plan.of(lacim.Recipe("pets", data=shared / "data")).dataset()
    folder = oxford.locate(shared / "data")
    known, test = ({pet.photo for pet in oxford.listed(folder, split)} for split in ("trainval", "test"))
    counts = [len(split.subject.unique()) for split in (dataset.train, dataset.validation, dataset.test)]
    assert not known & test and (counts[0] + counts[1], counts[2]) == (len(known), len(test))
    assert not dataset.test[:60].loaded().mask[:, 0].any()  # No head touches the top edge.


def test_the_shipped_heads_answer_for_real_photos_and_doubt_landscapes(shared, backbone):
    model, pets = lacim.load("pets-lacim-anchored"), oxford.listed(oxford.locate(shared / "data"), "test")[::8]
    rows = model.predict([pet.photo for pet in pets])
    assert (
        np.mean([row["label"] == model.spec.classes[pet.species] for row, pet in zip(rows, pets, strict=True)]) > 0.85
    )
    assert np.mean(["unfamiliar" in row for row in rows]) < 0.2
    landscapes = model.predict(sorted((shared / "data/backgrounds").glob("*/*"))[::12])
    assert np.mean(["unfamiliar" in row for row in landscapes]) > 0.35
    assert model.predict(shared / "inputs/images/reference.png")[0]["unfamiliar"]


def test_without_a_network_it_says_what_is_missing_and_what_still_works(monkeypatch, scenes):
    def offline(*arguments, **named):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments, **named: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", offline)
    monkeypatch.setattr(backbones, "_load", backbones._load.__wrapped__)
    model, x = lacim.load("pets-erm"), scenes.test[:1].loaded().x
    with pytest.raises(lacim.InputError, match=r"resnet18.*network=compact work without it"):
        model.predict(x)
    assert model.result["test"]["count"] and torch.equal(masks.propose(x[0]).values, masks.by_colour(x)[0])
    with pytest.raises(MissingData, match="download"):
        model.plan.dataset()
