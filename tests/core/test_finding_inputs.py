"""The maths beneath the gallery, Compare's verdict and Your image."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scipy.stats import binomtest

import lacim_core as lacim
from lacim_core.analysis import gallery, interventions, latents, saliency
from lacim_core.analysis.metrics import paired_test
from lacim_core.data.samples import Samples
from lacim_core.models import naming
from lacim_core.models.plan import Plan


def rows(y):
    y = torch.tensor(y)
    return Samples(y, y, y * 0, torch.arange(len(y)), torch.ones(len(y)))


@pytest.mark.parametrize(("wins", "losses"), [(9, 2), (30, 25), (130, 95)])
def test_the_paired_test_is_mcnemars(wins, losses):
    second = torch.arange(wins + losses + 40) < wins
    first = ~second & (torch.arange(len(second)) < wins + losses)
    difference, p = paired_test(first, second, rows([0] * len(first)))
    assert difference == pytest.approx((wins - losses) / len(first))
    assert p == pytest.approx(binomtest(wins, wins + losses).pvalue, rel=1e-6)


def test_balanced_accuracy_can_point_the_other_way():
    samples, majority, even = rows([0] * 90 + [1] * 10), torch.arange(100) < 90, torch.arange(100) >= 20
    assert paired_test(majority, even, samples)[0] == pytest.approx(-0.1)
    assert paired_test(majority, even, samples, by_class=True)[0] == pytest.approx((70 / 90 + 1) / 2 - 0.5)


def test_a_sample_keeps_each_groups_share():
    groups = (torch.arange(400) >= 300).long()
    assert groups[gallery.fair_sample(range(400), groups, 24)].bincount().tolist() == [18, 6]


def test_neighbours_are_distinct():
    among = torch.tensor([[1.0], [2.0], [3.0], [9.0]])
    assert interventions.distinct_nearest(torch.ones(3, 1), among, torch.arange(4)) == [0, 1, 2]


@pytest.mark.parametrize("latent", "sz")
def test_a_slide_that_keeps_the_detail_begins_at_the_picture_itself(digits, latent):
    model, (start, end) = lacim.load("digits-lacim-d-learned"), digits.test.x[[0, 5]]
    images, _ = interventions.slide(model, start, end, latent, torch.linspace(0, 1, 3), keep_detail=True)
    assert torch.allclose(images[0], start, atol=1e-4)


def test_the_checkerboard_is_the_first_layers_stride_and_occlusion_lies_on_the_digit(erm, digits):
    x = digits.test.x[1]
    gradient, occlusion = (saliency.explain(erm, x, how).values for how in ("smoothgrad", "occlusion"))
    # A kernel of 5 at a stride of 2 covers these pixels 9 times and those 4 times.
    assert float(gradient[::2, ::2].mean() / gradient[1::2, 1::2].mean()) == pytest.approx(9 / 4, rel=0.15)
    near_ink = torch.nn.functional.max_pool2d(x.amax(0)[None], 3, 1, 1)[0] > 0.2
    assert saliency.share_within(occlusion, near_ink) > 0.85 > 0.55 > saliency.share_within(gradient, near_ink)


def test_a_new_point_lands_where_its_projection_would_put_it():
    values = torch.randn(40, 5, generator=torch.Generator().manual_seed(0))
    points = latents.project(values, "PCA")
    assert latents.placed(values[0], values[1:], points[1:]) == pytest.approx(points[0], abs=1e-4)


def test_the_split_is_judged_in_a_sentence():
    said = [latents.describe_split(lacim.load(f"digits-{name}")) for name in ("lacim-d-learned", "lacim-d", "erm")]
    assert said[0].startswith("The split worked") and "split worked" not in said[1] and "no split" in said[2]


def test_models_are_named_by_what_differs():
    options = [{"steps": 600}, {"steps": 600, "agreement": "0.9,0.8"}]
    plans = {n: Plan.of(lacim.Recipe("digits", "erm", n, own)) for n, own in enumerate(options)}
    assert naming.names(plans) == {0: "Plain model", 1: "Plain model, agreement 90/80%, seed 1"}


def photo(corners=None, desk=(110, 70, 40)):
    image = Image.new("RGB", (480, 400), desk if corners else "white")
    draw = ImageDraw.Draw(image)
    if corners:
        draw.polygon(corners, (238, 235, 228))
    draw.line([(200, 130), (290, 130), (230, 280)], (30, 30, 60), 7)
    return Image.fromarray(
        (np.array(image) + np.random.default_rng(0).normal(0, 4, (400, 480, 3))).clip(0, 255).astype("u1")
    )


@pytest.mark.parametrize("desk", [(110, 70, 40), (25, 25, 30), (170, 170, 175)])
@pytest.mark.parametrize(
    "corners",
    [
        [(40, 35), (440, 35), (440, 365), (40, 365)],
        [(150, 60), (370, 90), (335, 345), (115, 315)],
        [(70, 0), (480, 0), (480, 400), (30, 400)],
    ],
)
def test_a_digit_is_found_with_the_desk_showing(erm, corners, desk):
    given, clean = erm.prepare(photo(corners, desk), "green"), erm.prepare(photo(), "green")
    assert (given.x - clean.x).abs().mean() < 0.006 and not given.warnings


def test_a_blot_gets_no_confident_answer(erm):
    ImageDraw.Draw(image := Image.new("RGB", (300, 300), "white")).ellipse((120, 120, 170, 180), "black")
    assert erm.predict([image])[0]["unfamiliar"]
