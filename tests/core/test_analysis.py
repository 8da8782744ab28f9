import math
from concurrent.futures import ThreadPoolExecutor
from statistics import NormalDist

import numpy as np
import pytest
import torch
from scipy import stats

from lacim_core import InputError, Recipe
from lacim_core.analysis import environments, interventions, latents, metrics, robustness, saliency, theory
from lacim_core.data.priors import context_table
from lacim_core.data.statistics import difference_log_p, wilson
from lacim_core.domains.simulation import recovery
from lacim_core.models.plan import Plan


def source(dataset="digits", **options):
    return Plan.of(Recipe(dataset, options=options)).source


def test_wilson_and_the_g_test_agree_with_scipy():
    assert wilson(0.81, 100) == pytest.approx(list(stats.binomtest(81, 100).proportion_ci(method="wilson")), abs=1e-6)
    table = np.array([[90, 10], [70, 30], [80, 20]])
    expected = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert math.exp(difference_log_p(table[:, None])) == pytest.approx(expected)
    assert -math.inf < difference_log_p(np.array([[[9000, 0]], [[0, 9000]]])) < -1000


def test_a_rule_that_reads_only_colour_has_known_scores(digits):
    summary = metrics.summarise(torch.eye(2)[digits.test.context], digits.test, digits.spec)
    assert (summary["accuracy"], summary["balanced_accuracy"]) == pytest.approx((0.1, 0.1))
    assert (summary["worst_group_accuracy"], summary["majority_accuracy"]) == pytest.approx((0, 0.5))
    assert summary["interval"] == pytest.approx(wilson(0.1, 1000))  # 2,000 rows are 1,000 digits
    assert metrics.reweighted(summary, digits.spec, context_table([0.9, 0.5], 2))["accuracy"] == pytest.approx(0.7)


def test_reweighting_equals_testing_again_under_the_new_prior(erm):
    test = Plan.of(Recipe(options={"test_agreement": 0.65})).dataset().test
    again = metrics.measure_of(erm.logits(test.x), test)["accuracy"]
    assert metrics.reweighted(erm.result["test"], erm.spec, context_table([0.65] * 2, 2))["accuracy"] == pytest.approx(
        again, abs=0.002
    )


@pytest.mark.parametrize(
    ("options", "size", "alike", "outside"),
    [
        ({"agreement": "0.99,0.95"}, 1800, False, True),
        ({"agreement": "0.99,0.95"}, 30, True, True),
        ({"agreement": "0.9,0.9", "test_agreement": 0.9}, 1800, True, False),
        ({"agreement": "0.9,0.05"}, 1800, False, False),
        ({"agreement": "1:0,0:1", "test_agreement": 0.2}, 1800, False, True),  # each rate is in range, the pair is not
        ({"agreement": "1,1"}, 1800, True, True),
    ],
)
def test_diagnosis_of_priors(options, size, alike, outside):
    found = environments.diagnose(source(**options).priors, [size, size], 2)
    assert (found.too_alike, found.test_outside) == (alike, outside)


def test_the_diagnosis_counts_the_images_that_break_the_rule():
    found = environments.diagnose(source(agreement="0.01,0.05", test_agreement=0.9).priors, [1000, 1000], 2)
    assert (found.shortcut_accuracy, found.shortcut_test_accuracy, found.rule_breakers) == pytest.approx(
        (0.97, 0.1, 60)
    )


def test_probes_and_the_label_unit_find_what_was_planted():
    generator, y = torch.Generator().manual_seed(0), torch.arange(600) % 3
    values = torch.randn(600, 5, generator=generator) * torch.tensor([100, 1, 1, 1, 1])
    assert latents.probe(values, y, torch.arange(600)) < 0.42
    values[:, 3] += 8 * y
    assert latents.probe(values, y, torch.arange(600)) > 0.98
    assert latents.label_unit(values, y) == 3


def test_mcc_ignores_order_sign_and_scale_and_pooling_flatters_the_index():
    environment = torch.arange(2000) % 4
    truth = torch.randn(2000, 2, generator=torch.Generator().manual_seed(0))
    assert recovery.mcc(truth.flip(1) * torch.tensor([-3, 0.5]), truth) == pytest.approx(1)
    assert torch.allclose(recovery.aligned(-truth.flip(1), truth), truth)
    assert recovery.mcc(truth @ torch.tensor([[1.0, 1], [1, -1]]), truth) == pytest.approx(0.5**0.5, abs=0.03)
    apart, index = truth + 10 * environment[:, None], environment[:, None].expand(-1, 2)
    assert recovery.mcc(index, apart) > 0.99 and recovery.mcc_within(index, apart, environment) == 0


def test_attributions_of_a_linear_score_are_known():
    weights, x = torch.randn(2, 3, 12, 12, generator=torch.Generator().manual_seed(0))

    def score(images):
        return (images * weights).sum((1, 2, 3))

    assert torch.allclose(saliency.gradient(score, x), weights.abs().amax(0))
    assert torch.allclose(saliency.smoothgrad(score, x), weights.abs().amax(0), atol=1e-5)
    assert torch.allclose(saliency.integrated_gradients(score, x), (weights * x).sum(0), atol=1e-4)
    one_pixel = saliency.occlusion(lambda images: images[:, 0, 5, 7], torch.ones(3, 12, 12))
    assert one_pixel[5, 7] == 1 and one_pixel[0, 0] == 0 and one_pixel.argmax() == 5 * 12 + 7


@pytest.mark.parametrize("how", [how for how in saliency.EXPLAINERS if how != saliency.PATCHES])
def test_maps_repeat_across_threads_and_leave_the_global_generator_alone(anchored, digits, how):
    state, images = torch.get_rng_state(), digits.test.x[:6]
    alone = [saliency.explain(anchored, x, how).values for x in images]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda x: saliency.explain(anchored, x, how).values, images))
    assert all(torch.allclose(a, b, atol=1e-4) and a.shape == (28, 28) for a, b in zip(alone, together, strict=True))
    assert any(values.any() for values in alone)
    assert torch.equal(torch.get_rng_state(), state)


def test_only_occlusion_explains_the_search_and_only_latent_models_have_a_z(anchored, erm, digits):
    x = digits.test.x[0]
    assert "search" in saliency.explain(anchored, x, "occlusion", search=True).of
    assert not torch.allclose(*(saliency.explain(anchored, x, "gradient", target).values for target in "sz"))
    with pytest.raises(InputError, match="no gradient"):
        saliency.explain(anchored, x, "gradient", search=True)
    with pytest.raises(InputError, match="no Z"):
        saliency.explain(erm, x, "gradient", "z")


def test_sliding_z_never_moves_the_answer_and_sliding_s_ends_at_the_other_images(anchored, digits):
    start, end = digits.test.x[digits.test.y == 0][0], digits.test.x[digits.test.y == 1][1]
    positions, ends = torch.linspace(0, 1, 3), anchored.logits(torch.stack([start, end])).softmax(1)
    images, by_z = interventions.slide(anchored, start, end, "z", positions)
    assert anchored.source.read_context(images[[0, 2]]).tolist() == [0, 1]
    assert torch.allclose(by_z, ends[0].expand(3, -1), atol=1e-5)
    assert torch.allclose(interventions.slide(anchored, start, end, "s", positions)[1][[0, 2]], ends, atol=1e-5)


def test_attacks_keep_their_budget_and_pgd_is_the_stronger(anchored, digits):
    rows = digits.test[:100]
    for how in robustness.ATTACK_STEPS:
        attacked = robustness.attack(anchored, rows.x, rows.y, 0.05, how)
        assert float((attacked - rows.x).abs().max()) == pytest.approx(0.05, abs=1e-6)
        assert attacked.min() >= 0 and attacked.max() <= 1
    fgsm, pgd = (
        [point["encoder"]["accuracy"] for point in robustness.curve(anchored, rows, [0, 0.05], how)]
        for how in ("FGSM", "PGD")
    )
    assert fgsm[0] == pgd[0] > fgsm[1] >= pgd[1]


@pytest.mark.parametrize(("mean", "spread", "noise"), [(0.5, 0.6, 0.8), (-1, 0.3, 2), (0, 0.9, 0.3)])
def test_the_bound_matches_its_definition_and_holds(mean, spread, noise):
    example = theory.OneDimension(NormalDist(0, 1), NormalDist(mean, spread), noise, slope=3)
    s = np.linspace(-7, 7, 40_001)
    for x in (-1, 0.2, 1):
        first, second = (
            stats.norm.logpdf(s, p.mean, p.stdev) + stats.norm.logpdf(x, s, noise)
            for p in (example.train, example.test)
        )
        first, second = (log - np.log(np.exp(log).sum()) for log in (first, second))
        p, g = np.exp(first), 1 / (1 + np.exp(-3 * s))
        steepest = np.abs(np.gradient(np.exp(second - first), s)).max()
        assert example.gap(x) == pytest.approx(abs((p - np.exp(second)) @ g), abs=1e-5)
        assert example.bound(x) == pytest.approx(0.75 * steepest * (p @ s**2 - (p @ s) ** 2), rel=1e-3)
        assert example.gap(x) <= example.bound(x)


def test_the_bound_is_infinite_for_a_mere_shift_and_zero_for_none():
    bounds = [
        theory.OneDimension(NormalDist(), test, 1, 1).bound(0)
        for test in (NormalDist(0.1), NormalDist(0, 2), NormalDist())
    ]
    assert bounds == [math.inf, math.inf, 0]


@pytest.mark.parametrize(
    ("agreement", "rank"), [("0.9,0.9", 0), ("1,0.98", 1), ("0.9,0.8,0.7", 1), ("0.9,0.8:0.9,0.9:0.7", 2)]
)
def test_the_rank_of_a_users_priors(agreement, rank):
    found = theory.diversity(theory.context_log_odds(source(agreement=agreement).priors, [1000], 2))
    assert (found.rank, found.holds, found.environments_needed) == (rank, rank == 2, 3)


def test_each_environment_of_the_conditioned_simulation_adds_a_rank():
    worlds = [source("simulation", generator="conditioned", environments=count) for count in (2, 3, 5, 7)]
    assert [theory.diversity(world.natural_parameters(0)[:, 0].numpy()).rank for world in worlds] == [1, 2, 4, 4]
