"""What holds for all methods, on inputs that are nothing like the digits."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from lacim_core import Recipe, networks
from lacim_core.analysis.evaluation import measure
from lacim_core.methods import METHODS, tuned
from lacim_core.methods.base import Step
from lacim_core.models.model import Model
from lacim_core.models.plan import Plan
from lacim_core.training.loop import Trainer
from support import finish, toy, trainer_for

SHAPES = {"vector": (6,), "image": (2, 13, 18), "volume": (1, 7, 6, 10)}
every_method = pytest.mark.parametrize("method", METHODS)


@pytest.mark.slow
@every_method
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_it_learns_three_classes_in_three_environments(method, shape):
    dataset = toy(shape)
    options = {"steps": 60, "batch_size": 24, "learning_rate": 0.01, "penalty_weight": 0.1, "label_weight": 300}
    options |= tuned.of_inputs(method, False, "vectors")
    model = finish(trainer_for(method, dataset, **options)).model()
    assert measure(model, dataset.test)["accuracy"] > 0.8
    if model.has_latents:
        x = dataset.test.x[:2]
        assert model.swap(x, x.flip(0)).shape == x.shape
        assert model.search(x, steps=2).logits.shape == (2, 3, 3)


@every_method
def test_it_learns_a_continuous_label_and_loads_as_it_was_saved(method, tmp_path):
    options = {"generator": "conditioned", "size": 200, "steps": 80, "batch_size": 64}
    plan = Plan.of(Recipe("simulation", method, options=options))
    trainer = finish(Trainer(plan, dataset := plan.dataset(), torch.device("cpu")))
    model = trainer.model()
    assert measure(model, dataset.validation)["r2"] > 0.3
    model.save(tmp_path)
    assert torch.equal(Model.open(tmp_path).logits(dataset.test.x), model.logits(dataset.test.x))


@every_method
def test_its_losses_stay_on_the_batch_device(method):
    """The meta device refuses a CPU tensor as a card would."""
    trainer = trainer_for(method, toy(SHAPES["image"]))
    batch = trainer.train[:8].to(torch.device("meta"))
    terms = trainer.method.to("meta").losses(batch, Step(torch.Generator(), 0.9))
    assert {value.device.type for value in terms.values()} == {"meta"}


STEPPED = [
    Recipe("digits", options={"size": 40}),
    Recipe("digits", options={"size": 40, "shortcut": "texture"}),
    Recipe("scenes", options={"size": 20, "batch_size": 4}),
    Recipe("brain-phantom", options={"size": 20, "batch_size": 4}),
    Recipe("simulation", options={"size": 40}),
]


def late_in_training(recipe, device):
    """Past the start of the swaps, and between two reports."""
    plan = Plan.of(recipe)
    trainer = Trainer(plan, plan.dataset(), torch.device(device))
    trainer.step = trainer.options.steps // 2
    return trainer


@pytest.mark.slow
@pytest.mark.parametrize("recipe", STEPPED, ids=lambda recipe: recipe.dataset)
def test_a_step_draws_and_augments_its_batch_on_the_device(recipe):
    """The meta device holds no values, so a step that read one back would fail."""
    trainer = late_in_training(replace(recipe, options={**recipe.options, "optimiser": "sgd"}), "meta")
    assert not trainer.advance()
    assert trainer._rows.x.is_meta and trainer._rows.store is None
    assert all(parameter.grad.is_meta for parameter in trainer.method.encoder.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
@pytest.mark.parametrize("recipe", STEPPED, ids=lambda recipe: recipe.dataset)
def test_a_step_never_waits_for_the_card(recipe):
    trainer = late_in_training(recipe, "cuda")
    trainer.advance()
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert not trainer.advance()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@every_method
def test_it_takes_one_environment_or_a_batch_that_misses_some(method):
    dataset = toy(SHAPES["vector"])
    trainer = trainer_for(method, dataset)
    terms = trainer.method.losses(trainer.train[:4], Step(torch.Generator(), 0.9))
    assert all(value.isfinite() for value in terms.values())
    spec = replace(dataset.spec, environments=("only",), environment_ds=((0.8,),))
    alone = replace(dataset, spec=spec, train=dataset.train[:60], validation=dataset.validation[:24])
    assert finish(trainer_for(method, alone, steps=3)).history[-1]["environments"].keys() == {"only"}


@pytest.mark.parametrize("method", [name for name in METHODS if name != "linear"])
def test_it_trains_with_the_papers_networks(method):
    trainer = trainer_for(
        method, toy((3, 8, 9)), network="paper", optimiser="sgd", learning_rate=1e-4, batch_size=6, steps=1
    )
    before = trainer.method.encoder.stages[0][0].weight.clone()
    trainer.method.losses(trainer.train[::31], Step(torch.Generator(), 0.9))["label"].backward()
    trainer.optimiser.step()
    assert not torch.equal(trainer.method.encoder.stages[0][0].weight, before)
    assert trainer.model().method(trainer.train.x[:2]).shape == (2, 3)


@pytest.mark.parametrize(
    ("shape", "encoder", "decoder"),
    [
        ((3, 28, 28), [64, 128, 256, 256], [128, 64, 32, 16]),
        ((3, 256, 256), [128, 256, 256, 512, 512, 512, 512, 1024], [256, 128, 64, 32]),
        ((1, 48, 48, 48), [128, 256, 256, 512, 512, 512, 512, 1024], [256, 128, 64]),
    ],
)
def test_the_papers_networks_have_the_widths_of_table_14(shape, encoder, decoder):
    with torch.device("meta"):
        family = networks.family("paper", shape)
        down, up = family.encoder(), family.joint_decoder(4, 4)
        assert down(torch.empty(2, *shape)).shape == (2, encoder[-1])
        assert up(torch.empty(2, 4), torch.empty(2, 4)).shape == (2, *shape)
    assert [layer.out_channels for layer in down.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d)] == encoder
    assert [
        layer.out_channels for layer in up.modules() if isinstance(layer, nn.ConvTranspose2d | nn.ConvTranspose3d)
    ] == decoder


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
@every_method
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_card_agrees_with_the_cpu_and_its_model_runs_on_one(method, shape, precision):
    dataset, options = toy(SHAPES[shape]), {"steps": 5, "learning_rate": 1e-4}
    cpu = finish(trainer_for(method, dataset, **options), 5)
    card = finish(trainer_for(method, dataset, "cuda", precision=precision, **options), 5)
    assert card.history[0]["losses"] == pytest.approx(cpu.history[0]["losses"], rel=0.02, abs=0.02)
    assert torch.allclose(card.model().logits(dataset.test.x), cpu.model().logits(dataset.test.x), atol=0.05)
