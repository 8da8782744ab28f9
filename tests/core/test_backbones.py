"""A model keeps to the weights that it trained on, and each kind of backbone is read by its own convention."""

import hashlib
import json
from copy import deepcopy

import pytest
import timm
import torch
import transformers

import lacim_core as lacim
from lacim_core.analysis import saliency
from lacim_core.models.upgrade import stored_spec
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


@pytest.mark.slow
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


T = transformers
PATCHED = SMALL | {"patch_size": 8}
# Each family's configuration and processor. Its features are what its own classifier reads.
FAMILIES = {
    "vit": lambda: (T.ViTConfig(**PATCHED), T.ViTImageProcessor),
    "deit": lambda: (T.DeiTConfig(**PATCHED, architectures=["DeiTForImageClassification"]), T.DeiTImageProcessor),
    "beit": lambda: (T.BeitConfig(**PATCHED, use_mean_pooling=True), T.BeitImageProcessor),
    "dinov2": lambda: (T.Dinov2Config(**PATCHED), T.BitImageProcessor),
    "clip": lambda: (T.CLIPVisionConfig(**PATCHED), T.CLIPImageProcessor),
    "siglip": lambda: (T.SiglipVisionConfig(**PATCHED), T.SiglipImageProcessor),
    "swin": lambda: (KINDS["swin"]().config, T.ViTImageProcessor),
    "resnet": lambda: (T.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]), T.ConvNextImageProcessor),
    "convnext": lambda: (T.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]), T.ConvNextImageProcessor),
    "efficientnet": lambda: (
        T.EfficientNetConfig(width_coefficient=0.1, depth_coefficient=0.1, hidden_dim=128),
        T.EfficientNetImageProcessor,
    ),
    "mobilenet": lambda: (T.MobileNetV2Config(depth_multiplier=0.1), T.MobileNetV2ImageProcessor),
    "mobilevit": lambda: (
        T.MobileViTConfig(hidden_sizes=[8, 8, 8], neck_hidden_sizes=[8] * 7),
        T.MobileViTImageProcessor,
    ),
}


def stirred(network):
    """Fresh norms are all alike, and would hide one that is left out."""
    for values in network.parameters():
        values.data += 0.3 * torch.randn_like(values)
    for part in network.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1.0
    return network


def agrees(features, own):
    return torch.allclose(features, torch.nn.functional.layer_norm(own, own.shape[1:]), atol=2e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_features_are_those_of_its_own_processor_and_head(family, tmp_path):
    config, processor = FAMILIES[family]()
    has_head = family not in ("clip", "siglip", "dinov2")
    network = stirred((T.AutoModelForImageClassification if has_head else T.AutoModel).from_config(config))
    pictures = torch.randint(256, (4, 3, 32, 32), dtype=torch.uint8)
    pixels = processor()(pictures, do_resize=False, do_center_crop=False, return_tensors="pt")["pixel_values"]
    network.train()(pixel_values=pixels)
    network.eval().save_pretrained(tmp_path)
    processor().save_pretrained(tmp_path)
    if has_head:
        network.classifier = torch.nn.Flatten()
    own = network(pixel_values=pixels)["logits" if has_head else "pooler_output"]
    for in_parts in (False, True):
        assert agrees(backbones.load(str(tmp_path), in_parts=in_parts)(pictures / 255)[:, : own.shape[1]], own)
    if (ours := deepcopy(backbones.load(str(tmp_path)))).has_cam_layer:
        saliency.grad_cam(lambda x: ours(x)[:, 0], pictures[0] / 255, ours.cam_layer_for(pictures[0]))


@pytest.mark.parametrize(
    ("architecture", "arguments"),
    [
        ("vit_tiny_patch16_224", {"img_size": 32, "embed_dim": 24, "depth": 1, "num_heads": 2}),
        ("convnext_atto", {"depths": [1, 1, 1, 1], "dims": [8, 8, 8, 8], "act_layer": "relu"}),
    ],
)
def test_a_timm_folder_is_built_with_its_own_arguments(architecture, arguments, tmp_path):
    network = stirred(timm.create_model(architecture, num_classes=0, **arguments)).eval()
    timm.models._hub.save_for_hf(network, tmp_path, model_args=arguments, safe_serialization=True)
    x, settings = torch.rand(2, 3, 32, 32), network.pretrained_cfg
    own = network((x - torch.tensor(settings["mean"]).view(3, 1, 1)) / torch.tensor(settings["std"]).view(3, 1, 1))
    assert agrees(backbones.load(str(tmp_path), in_parts=True)(x)[:, : own.shape[1]], own)


def test_a_stored_model_keeps_the_features_that_it_was_trained_on(tmp_path):
    network, x = stirred(T.BeitModel(FAMILIES["beit"]()[0])).eval(), torch.rand(1, 3, 32, 32)
    network.save_pretrained(tmp_path)
    T.BeitImageProcessor().save_pretrained(tmp_path)
    halves = repr(([[[0.5]]] * 3,) * 2).encode()
    digest = hashlib.sha256((tmp_path / hub.WEIGHTS).read_bytes() + halves).hexdigest()  # as it was first recorded
    for spec, release in (({"features": 16, "backbone": ["", digest]}, 3), ({"features": 16}, 1)):
        pinned = tuple(stored_spec({"spec": spec, "recipe": {"format": release}})["backbone"])
        assert agrees(backbones.load(str(tmp_path), pinned=pinned)(x), network(2 * x - 1).last_hidden_state[:, 0])


@pytest.mark.parametrize("name", ["dinov2-small", "resnet18"])
def test_the_short_names_are_read_as_their_libraries_read_them(name, dinov2, backbone):
    ours, x = backbones.load(name), torch.rand(1, 3, 56, 56)
    theirs = ours.network if name == "resnet18" else backbones._pretrained(backbones._weights(ours.name, None).parent)
    own = theirs((x - ours.mean) / ours.spread)
    assert agrees(ours(x), getattr(own, "pooler_output", own))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(154, 154), (70, 98)])
def test_the_default_backbone_computes_what_transformers_does(shape, dinov2):
    theirs = backbones._pretrained(backbones._weights(dinov2.name, None).parent)
    x = torch.randn(2, 3, *shape)
    with torch.no_grad():
        expected, found = theirs(x, output_attentions=True), dinov2.network(x)
    assert torch.allclose(found.last_hidden_state, expected.last_hidden_state, atol=2e-4)
    assert torch.allclose(found.attentions[-1], expected.attentions[-1], atol=1e-5)
