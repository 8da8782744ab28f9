"""A model keeps to the weights that it trained on, and each kind of backbone is read by its own convention."""

import json

import pytest
import torch
import transformers

import lacim_core as lacim
from lacim_core.networks import backbones, hub

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16, "image_size": 32}
KINDS = {
    "vit": lambda: transformers.ViTModel(transformers.ViTConfig(**SMALL, patch_size=8)),
    "mae": lambda: transformers.ViTMAEModel(transformers.ViTMAEConfig(**SMALL, patch_size=8)),
    "siglip": lambda: transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**SMALL, patch_size=8)),
    "swin": lambda: transformers.SwinModel(
        transformers.SwinConfig(image_size=32, embed_dim=8, depths=[1, 1], num_heads=[1, 1], window_size=4)
    ),
}


def saved(folder, kind="vit", seed=0):
    torch.manual_seed(seed)
    (network := KINDS[kind]().eval()).save_pretrained(folder)
    (folder / hub.PREPROCESSOR).write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    return network


def test_other_weights_are_refused_and_their_features_are_never_mixed_up(pictures, tmp_path):
    saved(folder := tmp_path / "net")
    recipe = lacim.Recipe("images", "linear", options={"network": str(folder), "steps": 1}, data=pictures)
    first = lacim.train(recipe, tmp_path / "run")
    saved(folder, seed=1)
    with pytest.raises(lacim.InputError, match="is not the one that this model was trained on"):
        lacim.load(tmp_path / "run").predict(pictures / "zoo/cat/0.png")
    second, test = lacim.train(recipe), first.plan.dataset().test
    assert second.spec.backbone != first.spec.backbone
    assert torch.allclose(second.embedded(test).x, second.backbone(test.loaded().x), atol=1e-4)


def test_a_hubs_model_is_fetched_at_the_revision_that_was_trained_on(backbone, monkeypatch):
    asked, fetch = [], hub.fetch
    monkeypatch.setattr(hub, "fetch", lambda *given: asked.append(given[2]) or fetch(*given))
    assert lacim.load("pets-erm").backbone.digest == backbone.digest and asked == [backbone.revision]


def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path):
    saved(tmp_path, "mae")
    backbone, x = backbones.load(str(tmp_path), in_parts=True), torch.rand(1, 3, 32, 32)
    assert torch.equal(backbone(x), backbone(x)) and backbone.patches(x).tokens.shape == (1, 16, 16)


def test_siglip_answers_by_its_pooling_head_and_says_that_it_has_no_parts(tmp_path):
    network, x = saved(tmp_path, "siglip"), torch.rand(1, 3, 32, 32)
    backbone, own = backbones.load(str(tmp_path), in_parts=True), network(2 * x - 1).pooler_output
    assert torch.allclose(backbone(x), torch.nn.functional.layer_norm(own, (16,)), atol=1e-4) and backbone.parts == 1


def test_swin_takes_pictures_of_any_size(tmp_path):
    saved(tmp_path, "swin")
    assert backbones.load(str(tmp_path), in_parts=True)(torch.rand(2, 3, 50, 50)).shape == (2, 16)


@pytest.mark.parametrize("name", ["dinov2-small", "resnet18"])
def test_parts_come_from_the_same_pass_as_the_whole(name, dinov2, backbone):
    x = torch.rand(1, 3, 84, 84)
    whole, subject, around = backbones.load(name, in_parts=True)(x).chunk(3, 1)
    assert torch.allclose(whole, backbones.load(name)(x), atol=1e-4) and not torch.allclose(subject, around, atol=0.1)
