from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from lacim_core import InputError, Recipe
from lacim_core.analysis.pictures import to_image
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import context_table, flip_labels
from lacim_core.domains.digits import mnist
from lacim_core.domains.digits.digits import SHORTCUTS
from lacim_core.models.plan import Plan


def plan(seed=0, **options):
    return Plan.of(Recipe(seed=seed, options=options))


def test_environments_follow_their_priors_exactly():
    train = plan(agreement="0.9:0.6,0.2,1", size="1000,400,0", label_noise="0,0.25,0").dataset().train
    assert train.environment.bincount().tolist() == [1000, 400, 2200]
    for index, rates in enumerate([(0.9, 0.6), (0.2, 0.2), (1, 1)]):
        for label, rate in enumerate(rates):
            context = train.context[(train.environment == index) & (train.y == label)]
            assert abs((context == label).sum() - rate * len(context)) <= 0.5
    wrong = (train.y != (mnist.bundled().digits[train.subject] >= 5)).float()
    assert [float(wrong[train.environment == index].mean()) for index in range(3)] == pytest.approx(
        [0, 0.25, 0], abs=0.005
    )
    assert len(train.subject.unique()) == len(train)


def test_the_test_set_is_weighted_by_its_prior_and_independent_without_weights(digits):
    test = digits.test
    agrees = (test.context == test.y).float()
    assert float(agrees @ test.weight / test.weight.sum()) == pytest.approx(0.1)
    assert agrees.mean() == 0.5
    assert len(test.subject.unique()) == 1000


def test_validation_holds_only_what_the_training_environments_can_produce():
    validation = plan(agreement="1,1").dataset().validation
    assert torch.equal(validation.context, validation.y)


def test_no_seed_trains_on_a_test_digit(digits):
    other = plan(seed=7, agreement="0.5,0.6,0.7").dataset()
    assert torch.equal(other.test.x, digits.test.x)
    assert not torch.isin(other.train.subject, digits.test.subject).any()
    assert not torch.equal(other.train.subject, digits.train.subject)


def test_full_mnist_never_trains_on_a_bundled_test_digit(shared):
    full, bundled = mnist.full(shared / "data"), mnist.bundled()
    assert (len(full.train), len(full.test)) == (58_600, 10_000)
    trained = {image.tobytes() for image in full.images[full.train].numpy()}
    assert not trained & {image.tobytes() for image in bundled.images[bundled.test].numpy()}
    assert trained >= {image.tobytes() for image in bundled.images[bundled.train].numpy()}


def test_a_failed_download_says_what_still_works(monkeypatch):
    def offline(*arguments, **keywords):
        raise RuntimeError("Error downloading")

    monkeypatch.setattr("torchvision.datasets.MNIST", offline)
    with pytest.raises(InputError, match="source=bundled"):
        plan(source="mnist").dataset()


def test_too_many_images_and_a_wrong_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="need 4,000 images and there are 3,600"):
        plan(size=2000).dataset()
    with pytest.raises(InputError, match="not an MNIST folder"):
        Plan.of(Recipe(data=tmp_path)).dataset()


def test_a_dataset_refuses_splits_that_share_a_subject(digits):
    with pytest.raises(ValueError, match="shares subjects"):
        Dataset(digits.spec, digits.train, digits.validation, digits.train[:5])


def test_priors_and_noise_work_for_any_number_of_classes():
    assert context_table([0.8, 0.6, 0.4, 1], 3) == pytest.approx(
        np.array([[0.8, 0.1, 0.1], [0.2, 0.6, 0.2], [0.3, 0.3, 0.4], [1, 0, 0]])
    )
    y = torch.arange(500) % 5
    assert (flip_labels(y, 0.2, 5, torch.Generator().manual_seed(0)) != y).sum() == 100


@pytest.mark.parametrize(
    "options", [{}, {"palette": "safe"}, {"labels": "ten"}, {"shortcut": "texture"}, {"shortcut": "corner"}]
)
def test_a_context_can_be_read_swapped_and_kept_through_augmentation(options):
    made = plan(**options)
    source, rows = made.source, made.dataset().test[:200]
    assert torch.equal(source.read_context(rows.x), rows.context)
    moved = source.augment(rows.x, torch.Generator().manual_seed(0))
    assert torch.equal(source.read_context(moved), rows.context) and not torch.allclose(moved, rows.x, atol=0.1)
    other = (rows.context + 1) % len(source.contexts)
    swapped = source.recontext(rows.x, other)
    assert torch.equal(source.read_context(swapped), other)
    assert torch.allclose(source.cue.read(swapped)[0], source.cue.read(rows.x)[0], atol=0.1)
    again = source.prepare(to_image(rows.x[1]), "saved")
    assert torch.allclose(again.x, rows.x[1], atol=0.01) and not again.warnings


@pytest.mark.parametrize("shortcuts", [(name, "none") for name in SHORTCUTS[3:]] + list(combinations(SHORTCUTS, 2)))
def test_the_newer_shortcuts_and_every_pair_can_be_read_and_swapped(shortcuts):
    made = plan(shortcut=shortcuts[0], second_shortcut=shortcuts[1], size=20)
    source, rows = made.source, made.dataset().test[:200]
    moved, other = source.augment(rows.x, torch.Generator().manual_seed(0)), (rows.context + 1) % len(source.contexts)
    for x, context, least in (
        (rows.x, rows.context, 0.97),
        (source.recontext(rows.x, other), other, 0.97),
        (moved, rows.context, 0.88),
    ):
        assert (source.read_context(x) == context).float().mean() >= least
    assert not source.prepare(to_image(rows.x[1]), "saved").warnings


def test_two_shortcuts_each_follow_the_agreement_on_their_own():
    train = plan(second_shortcut="tag", agreement="0.9", size=2000).dataset().train
    assert train.context[train.y == 1].bincount().div((train.y == 1).sum()).tolist() == pytest.approx(
        [0.01, 0.81, 0.09, 0.09], abs=0.002
    )
    for options in ({"second_shortcut": "colour"}, {"second_shortcut": "blur", "labels": "ten"}):
        with pytest.raises(InputError, match="second_shortcut"):
            plan(**options)


def seven(ink, paper, width, size=(900, 700)):
    image = Image.new("RGB", size, paper)
    ImageDraw.Draw(image).line([(500, 100), (640, 100), (550, 330)], ink, width)
    return image


def test_thin_pen_chalk_and_ruled_paper_give_the_same_framed_digit():
    source = plan().source
    marker = source.prepare(seven("black", "white", 24), "marker", 0).x
    ruled = seven("navy", "ivory", 5)
    for y in range(20, 700, 60):
        ImageDraw.Draw(ruled).line([(0, y), (900, y)], (205, 215, 235), 2)
    for image in (seven("black", "white", 3), seven("white", (30, 50, 40), 12), ruled):
        x = source.prepare(image, "other", 0).x
        assert torch.cosine_similarity(x.flatten(), marker.flatten(), 0) > 0.75


def test_a_pen_of_a_known_colour_keeps_it_and_any_other_is_warned_of():
    source = plan().source
    red, black = (source.prepare(seven(ink, "white", 20), "pen") for ink in ((200, 20, 20), "black"))
    assert source.read_context(torch.stack([red.x, black.x])).tolist() == [1, 0]
    assert not red.warnings and "given green" in black.warnings[0]


@pytest.mark.parametrize("size", [(1, 1), (28, 28), (300, 2), (400, 300)])
def test_a_blank_picture_is_refused(size):
    with pytest.raises(InputError, match="blank shows no digit"):
        plan().source.prepare(Image.new("RGB", size, "white"), "blank")


def test_two_digits_get_a_warning():
    image = seven("black", "white", 20)
    ImageDraw.Draw(image).line([(100, 100), (100, 330)], "black", 20)
    assert "more than one mark" in plan().source.prepare(image, "two", 0).warnings[0]


def test_the_simulation_adds_environments_to_one_world():
    recipe = Recipe("simulation", options={"environments": 3, "confounder": "environment"})
    three = Plan.of(recipe).dataset()
    seven_environments = Plan.of(replace(recipe, options={**recipe.options, "environments": 7})).dataset()
    assert seven_environments.spec.environment_ds[:3] == three.spec.environment_ds
    assert (three.train.x.shape, three.train.y.shape) == ((3000, 4), (3000, 2))
    assert len(three.train.ds.unique(dim=0)) == 3
    assert len(Plan.of(Recipe("simulation")).dataset().train.ds.unique(dim=0)) == 5000
