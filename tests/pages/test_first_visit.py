"""What a first-time user would stumble on."""

import json
import re

import pytest

from driving import app, named, said

pytestmark = pytest.mark.usefixtures("no_worker")


def test_the_learned_prior_takes_rates_in_percent_and_sex_in_words():
    at = app("environments", **{"environments.ds0": "0.93"})
    slider = named(at.slider, "Agreement")
    assert (slider.value, slider.proto.format) == (0.93, "percent") and "saw only 98% to 100%" in said(at.caption)
    at = app("environments", dataset="brain-phantom")
    assert named(at.selectbox, "Sex").options == ["female", "male"]
    assert (named(at.slider, "Age").value, named(at.slider, "Age").step) == (73, 1)


def test_the_searchs_axis_does_not_magnify_one_test_input():
    chart = json.loads(app("compare", dataset="scenes").get("plotly_chart")[-1].proto.spec)
    low, high = chart["layout"]["yaxis"]["range"]
    assert high - low >= 0.05


def test_the_splits_verdict_gives_chance_and_says_when_z_holds_the_label():
    assert "Guessing the colour would score 50" in (verdict := said(app("latents").info)) and "label too" not in verdict
    assert "Z holds much of the label too" in said(app("latents", dataset="brain-phantom").info)


def test_start_shows_the_same_subjects_in_both_rows():
    labels = re.findall(r'alt="(\w+), scanner', said(app(dataset="brain-phantom").main.html))
    assert len(labels) == 8 and labels[:4] == labels[4:]


@pytest.mark.parametrize(
    ("dataset", "absent", "present"), [("digits", "voxelwise", "resnet18"), ("brain-phantom", "resnet18", "voxelwise")]
)
def test_train_offers_only_the_networks_that_take_the_data(dataset, absent, present):
    offered = named(app("train", dataset=dataset).selectbox, "Network").options
    assert present in offered and absent not in offered
