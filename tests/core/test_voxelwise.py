"""The encoder for small cohorts of registered scans."""

import onnxruntime
import pytest
import torch

import lacim_core as lacim
from lacim_core.analysis import saliency
from lacim_core.analysis.evaluation import measure
from lacim_core.domains.brains.maps import groups
from lacim_core.domains.brains.registration import template
from lacim_core.models.export import as_onnx
from lacim_core.models.plan import Plan
from lacim_core.networks.voxelwise import TissueMaps
from lacim_core.training.loop import Trainer
from support import assemble, finish, trainer_for


def head(side=48):
    return torch.from_numpy(template.at_side(0.8 * template.tissue("t1"), side))[None, None]


def lesion():
    """A ball in the left white matter."""
    x, y, z = template.coordinates(48)
    return torch.from_numpy((x + 28) ** 2 + (y + 20) ** 2 + (z - 30) ** 2 < 14**2)


@pytest.fixture(scope="module")
def trained():
    def draw(y, context, generator):
        grain = 1 + 0.05 * torch.randn(len(y), 1, 48, 48, 48, generator=generator)
        return head() * grain * (1 - 0.2 * y.view(-1, 1, 1, 1, 1) * lesion())

    dataset = assemble(draw, (1, 48, 48, 48), 2, 2, (0.5,), 24)
    return finish(trainer_for("erm", dataset, network="voxelwise", steps=60, batch_size=8)).model(), dataset.test


@pytest.mark.parametrize("side", template.SIDES)
def test_smooth_shading_hardly_moves_the_maps(side):
    maps, x = TissueMaps(side), head(side)
    shaded = x * torch.linspace(-0.25, 0.25, side).exp()[:, None]
    before, after = (own / own.mean() for own in (maps.measured(x), maps.measured(shaded)))
    unmended = (shaded / shaded.mean() - x / x.mean()).abs().mean()
    assert before.shape == (1, 2, 24, 24, 24) and (after - before).abs().mean() < 0.35 * unmended


@pytest.mark.slow
def test_a_black_scan_gives_finite_maps_and_gradients():
    maps = TissueMaps(48)(x := torch.zeros(1, 1, 48, 48, 48, requires_grad=True))
    maps.sum().backward()
    assert not maps.any() and x.grad.isfinite().all()


@pytest.mark.slow
@pytest.mark.parametrize("how", ["gradient", "grad-cam", "integrated-gradients"])
def test_it_learns_a_lesion_on_the_left_from_24_scans_and_its_maps_peak_there(trained, how):
    model, test = trained
    assert measure(model, test)["accuracy"] == 1
    values = saliency.explain(model, test.x[1], how).values.abs()
    assert values[lesion()].mean() > 3 * values[lesion().flip(0)].mean()


@pytest.mark.slow
def test_smoothgrads_noise_does_not_light_up_the_air(trained):
    model, test = trained
    values = saliency.explain(model, test.x[1], "smoothgrad").values
    assert values[torch.from_numpy(template.at_side(template.depth(), 48) > 24)].max() < 0.1 * values.max()


@pytest.mark.slow
def test_a_groups_grad_cam_maps_are_each_subjects_own(trained):
    model, test = trained
    maps, own = groups.subject_maps(model, test[:2], "grad-cam"), saliency.explain(model, test.x[1], "grad-cam").values
    assert torch.allclose(maps[1], own / own.mean(), atol=1e-3) and not torch.allclose(maps[0], maps[1], atol=0.1)


@pytest.mark.slow
def test_a_native_head_is_familiar_to_the_shipped_models_and_one_upside_down_is_not(shared):
    heads = ("IXI012-HH-1211_2mm.nii.gz", "IXI465-HH-2176_2mm.mgz")
    x, sharp = (lacim.load("ixi-erm").prepare(shared / "data/brain/native" / name).x for name in heads)
    for name in ("ixi-erm", "ixi-lacim-ds-learned"):
        assert lacim.load(name).unfamiliar(torch.stack([x, sharp, x.flip(3)])).tolist() == [False, False, True]


@pytest.mark.slow
def test_its_onnx_file_gives_its_answers(trained):
    model, test = trained
    (logits,) = onnxruntime.InferenceSession(as_onnx(model)).run(None, {"input": test.x[:3].numpy()})
    assert torch.allclose(torch.from_numpy(logits), model.logits(test.x[:3]), atol=1e-3)


@pytest.mark.slow
def test_it_opens_as_it_was_saved(tmp_path):
    options = {"network": "voxelwise", "size": 20, "steps": 2, "batch_size": 4}
    plan = Plan.of(lacim.Recipe("brain-phantom", "lacim-ds", options=options))
    (model := finish(Trainer(plan, plan.dataset(), torch.device("cpu"))).model()).save(tmp_path)
    assert torch.equal(lacim.load(tmp_path).features(head()), model.features(head()))


def test_the_ridge_on_its_maps_is_the_default_for_real_scans():
    options = Plan.of(lacim.Recipe("mri", "lacim-anchored")).recipe.options
    assert (options["network"], options["decoder"]) == ("ridge", "scanner")
    with pytest.raises(lacim.InputError, match="voxelwise takes only registered brain scans"):
        Plan.of(lacim.Recipe("digits", options={"network": "voxelwise"}))
