"""For each method, the thing that makes it that method."""

import math
from dataclasses import replace

import pytest
import torch
from torch.distributions import Normal
from torch.nn import functional

from lacim_core import Recipe
from lacim_core.analysis.evaluation import measure
from lacim_core.methods.base import Step, one_hot
from lacim_core.methods.baselines import cnbb
from lacim_core.methods.baselines.mmd_aae import mean_squared_mmd
from lacim_core.methods.groups import risk_variance
from lacim_core.methods.latent import kl_to_unit
from lacim_core.models.plan import Plan
from lacim_core.networks.decoders import _BernoulliNll, _BernoulliNllOfLogits
from support import finish, toy, trainer_for, two_cues


def late():
    return Step(torch.Generator().manual_seed(0), 0.9)


def fresh(method, **options):
    trainer = trainer_for(method, toy((6,)), **options)
    return trainer.method, trainer.train


def shifted_accuracy(method, **options):
    dataset = two_cues()
    model = finish(trainer_for(method, dataset, **{"steps": 200, "batch_size": 512} | options)).model()
    return measure(model, dataset.test)["accuracy"]


def test_erm_takes_the_cue_that_is_best_in_training():
    assert shifted_accuracy("erm") < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("erm-adjusted", {}),
        ("erm-adjusted", {"balance": 0}),
        ("erm-adjusted", {"balance": 1}),
        ("lacim-anchored", {"swap_weight": 0, "invariance_weight": 0}),
        ("groupdro", {}),
        ("sda", {}),
        ("vrex", {"penalty_weight": 1000, "penalty_from": 0.1, "batch_size": 1024}),
    ],
)
def test_these_take_the_stable_cue_instead(method, options):
    assert shifted_accuracy(method, **options) > 0.65


def test_irm_penalty_is_the_squared_gradient_for_a_scale_on_the_logits():
    method, _ = fresh("irm")
    batch = toy((6,)).train[torch.arange(180).repeat(40)]
    logits, expected = 2 * one_hot(batch.context, 3), []
    for index in range(3):
        scale, rows = torch.ones((), requires_grad=True), batch.environment == index
        expected.append(
            torch.autograd.grad(functional.cross_entropy(scale * logits[rows], batch.y[rows]), scale)[0] ** 2
        )
    assert float(method.penalty(logits, batch)) == pytest.approx(float(sum(expected) / 3), abs=1e-3)


def test_risk_variance_is_the_papers_pairwise_sum_over_present_environments():
    losses, membership = torch.tensor([1.0, 3.0, 5.0, 8.0]), one_hot(torch.tensor([0, 0, 1, 3]), 4)
    risks = [2, 5, 8]
    assert float(risk_variance(losses, membership)) == pytest.approx(
        sum((a - b) ** 2 for a in risks for b in risks) / 18
    )


def test_groupdro_moves_weight_to_the_group_that_does_worst():
    method, train = fresh("groupdro", groups="environment", group_rate=1)
    method.classifier[-1].bias.data = torch.tensor([5.0, 0, 0])
    method.losses(replace(train, y=(train.environment == 1).long()), late())
    assert method.log_weights.exp()[1] > 0.9


def test_dann_trains_its_adversary_one_way_and_the_encoder_the_other():
    method, train = fresh("dann", penalty_weight=2)
    parts = [method.head.weight, method.adversary[0].weight]
    plain = torch.autograd.grad(
        functional.cross_entropy(method.adversary(method.features(train.x)), train.environment), parts
    )
    ours = torch.autograd.grad(method.losses(train, late())["adversary"], parts)
    assert torch.allclose(ours[0], -2 * math.tanh(4.5) * plain[0], atol=1e-6)
    assert torch.allclose(ours[1], plain[1], atol=1e-6)


def test_mmd_has_its_known_value_and_is_zero_for_equal_environments():
    membership = one_hot(torch.tensor([0, 1]), 3)
    expected = sum(2 - 2 * math.exp(-25 / (2 * width**2)) for width in (1, 5, 10))
    assert float(mean_squared_mmd(torch.tensor([[0.0, 0], [3, 4]]), membership)) == pytest.approx(expected, rel=1e-5)
    assert float(mean_squared_mmd(torch.ones(2, 2), membership)) == pytest.approx(0, abs=1e-6)


def test_mmd_aae_brings_the_environments_codes_together():
    dataset = toy((6,))
    dataset.train.x[:, 5] = dataset.train.environment.float()

    def distance(weight):
        method = finish(trainer_for("mmd-aae", dataset, steps=100, penalty_weight=weight)).method
        return float(mean_squared_mmd(method.features(dataset.train.x).detach(), method.membership(dataset.train)))

    assert distance(10) < 0.3 * distance(0)


def test_cnbb_weights_up_the_rows_that_break_a_confound():
    features = torch.tensor([[1.0, 1]] * 9 + [[-1, -1]] * 9 + [[1, -1], [-1, 1]])
    weights, even = cnbb.balancing_weights(features, evenness=0.01), torch.full((20,), 0.05)
    assert float(weights.sum()) == pytest.approx(1)
    assert weights[-2:].min() > 3 * weights[:-2].max()
    assert cnbb.imbalance(features, weights) < 0.2 * cnbb.imbalance(features, even)


def test_sda_picks_hue_when_environments_differ_in_colour():
    dataset = Plan.of(Recipe(options={"agreement": "0.95,0.7", "size": 500})).dataset()
    assert trainer_for("sda", dataset).method.findings == {"augmentation": "hue"}


def test_erm_ds_can_learn_a_label_that_only_the_attributes_give():
    dataset = toy((6,))
    dataset = replace(dataset, train=replace(dataset.train, y=dataset.train.environment, x=dataset.train.x * 0))
    last = {
        name: finish(trainer_for(name, dataset, steps=80), 20).history[-1]["losses"]["label"]
        for name in ("erm", "erm-ds")
    }
    assert last["erm-ds"] < 0.2 and last["erm"] > 1


@pytest.mark.parametrize("name", ["lacim-d", "lacim-ds", "lacim-rex", "lacim-pooled", "lacim-anchored", "diva", "svae"])
def test_only_the_svae_lets_z_reach_the_label(name):
    method, _ = fresh(name, z_dim=4)
    latent = torch.ones(1, 20, requires_grad=True)
    from_s, from_z = method.split(torch.autograd.grad(method.classify(latent).square().sum(), latent)[0])
    assert from_s.any() and from_z.any() == (name == "svae")


def test_lacim_d_trains_only_the_branch_of_each_rows_environment():
    method, train = fresh("lacim-d")
    sum(method.losses(train[train.environment == 1], late()).values()).backward()
    for branches in (method.s_branches, method.z_branches):
        assert [bool(head.weight.grad.any()) for head in branches.heads] == [False, True, False]
        assert [bool(rho[0].weight.grad.any()) for rho in branches.rhos] == [False, True, False]


def test_lacim_rex_shares_s_and_not_z_and_penalises_unequal_risks():
    dataset = toy((6,))
    method = finish(trainer_for("lacim-rex", dataset, steps=20, penalty_weight=1)).method
    s, z = method.split(method.to_shared(method.posteriors(dataset.test.x).loc))
    assert torch.allclose(s[0], s[2], atol=1e-6) and not torch.allclose(z[0], z[2], atol=1e-4)
    method.classifier[-1].bias.data = torch.tensor([20.0, 0, 0])
    unequal = replace(dataset.train, y=(dataset.train.environment == 1).long())
    assert method.losses(unequal, late())["penalty"] > 100 * method.losses(dataset.train, late())["penalty"]


@pytest.mark.parametrize(("name", "blind"), [("lacim-pooled", True), ("lacim-ds", False)])
def test_only_pooled_lacim_ignores_where_a_row_came_from(name, blind):
    method, train = fresh(name)
    moved = replace(train, environment=train.environment.flip(0), ds=train.ds.flip(0))
    assert torch.equal(method.losses(train, late())["KL"], method.losses(moved, late())["KL"]) == blind


def test_lacim_ds_learns_a_prior_that_follows_the_attributes():
    dataset = toy((6,))
    dataset.train.x[:, 5] = 2.0 * dataset.train.environment
    model = finish(trainer_for("lacim-ds", dataset, steps=300, kl_weight=3, learning_rate=0.01)).model()
    decoded = model.decode(*model.method.split(model.method.prior(torch.tensor(dataset.spec.environment_ds)).loc))
    assert decoded[:, 5].tolist() == pytest.approx([0, 2, 4], abs=0.7)


def test_diva_conditions_one_latent_on_the_label_one_on_the_environment_and_one_on_nothing():
    method, train = fresh("diva", s_dim=2, z_dim=4)
    usual = method.prior(train).loc
    by_label, by_environment = replace(train, y=train.y.roll(1)), replace(train, environment=train.environment.flip(0))
    assert (method.prior(by_label).loc != usual).any(0).tolist() == [True, True, False, False, False, False]
    assert (method.prior(by_environment).loc != usual).any(0).tolist() == [False, False, True, True, False, False]


def test_the_anchor_counts_as_if_two_more_rows_were_shared_among_the_classes():
    method, train = fresh("erm-adjusted")
    cell = (train.environment == 0) & (train.context == 1)
    expected = ((train.y[cell] == 2).sum() + 2 / 3) / (cell.sum() + 2)
    assert float((method.balancer.offsets[0, 1, 2] / (1 - method.balancer.balance)).exp()) == pytest.approx(
        float(expected)
    )


def test_the_kl_and_the_pixel_loss_match_their_definitions():
    assert float(kl_to_unit(Normal(torch.tensor(3.0), torch.tensor(2.0)), 1.0)) == pytest.approx(3.5 - math.log(2))
    generator = torch.Generator().manual_seed(0)
    mean, x = 0.01 + 0.98 * torch.rand(2, 3, 2, 4, generator=generator, dtype=torch.float64)
    assert torch.allclose(
        _BernoulliNll.apply(mean, x), functional.binary_cross_entropy(mean, x, reduction="none").sum((1, 2))
    )
    assert torch.autograd.gradcheck(lambda value: _BernoulliNll.apply(value, x), mean.requires_grad_())
    logits = (1600 * (mean.detach() - 0.5) ** 5).requires_grad_()
    exact = functional.binary_cross_entropy_with_logits(logits, x, reduction="none").sum((1, 2))
    assert torch.allclose(_BernoulliNllOfLogits.apply(logits, x), exact)
    assert torch.autograd.gradcheck(lambda value: _BernoulliNllOfLogits.apply(value, x), logits)
