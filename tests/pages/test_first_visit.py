"""What a first-time user would stumble on."""

import io
import json
import re
import shutil
from base64 import b64decode

import pytest
from PIL import Image

import lacim_core as lacim
from driving import OWNER, app, named, ok, priors_in, said, words
from lacim_core.jobs import worker
from lacim_core.models.plan import Plan
from lacim_core.workspace import uploads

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
    assert "Guessing the colour would score 50" in (verdict := words(app("latents"))) and "label too" not in verdict
    assert "Z holds much of the label too" in words(app("latents", dataset="brain-phantom"))


def test_start_shows_the_same_subjects_in_both_rows():
    labels = re.findall(r'alt="(\w+), scanner', said(app(dataset="brain-phantom").main.html))
    assert len(labels) == 8 and labels[:4] == labels[4:]


@pytest.mark.parametrize(
    ("dataset", "absent", "present"), [("digits", "voxelwise", "resnet18"), ("brain-phantom", "resnet18", "voxelwise")]
)
def test_train_offers_only_the_networks_that_take_the_data(dataset, absent, present):
    offered = named(app("train", dataset=dataset).selectbox, "Network").options
    assert present in offered and absent not in offered


def test_the_test_environment_of_pictures_is_chosen_from_a_list(pictures):
    uploads.point_to(OWNER, "images", str(pictures))
    box = named(app("data", dataset="images").selectbox, "Test environment")
    assert box.options == ["chosen automatically", "farm", "park", "zoo", "a fifth of all pictures"]
    assert re.search(r"training.*checks.*test.*environment farm", said(ok(box.set_value(("farm", "")).run()).success))


def test_a_cohort_from_one_site_can_be_trained_on_age(shared, tmp_path):
    (folder := tmp_path / "cohort").mkdir()
    ixi = shared / "data/brain/ixi"
    for file in (ixi / "participants.tsv", *sorted(ixi.glob("mni_3mm/*"))[:14]):
        shutil.copy(file, folder)
    uploads.point_to(OWNER, "mri", str(folder))
    Plan.of(lacim.Recipe("mri", "erm", data=folder)).source.study(folder)
    at = ok(named(app("data", dataset="mri").selectbox, "Label").set_value("age").run())
    assert named(at.selectbox, "Shift").value == "auto" and not at.error
    assert "a fifth of all subjects" in said(ok(named(at.selectbox, "Shift").set_value("site").run()).error)
    ok(named(at.selectbox, "Test environment").set_value(("", "1/5")).run())
    assert not at.error and not named(at.button, "Train on these").disabled


def test_a_picture_that_stands_for_a_sample_carries_the_answer_to_that_picture(shared, backbone):
    uploads.point_to(OWNER, "pets", str(shared / "data"))
    at = app("environments", dataset="pets")
    shown = re.findall(r'alt="[^"]*?(cat|dog)[^"]*" src="[^,]*,([^"]*)"', at.main.html[-1].value)
    answers = lacim.load("pets-lacim-ds-learned").predict([Image.open(io.BytesIO(b64decode(own))) for _, own in shown])
    # The page's JPEG may tip a doubtful one.
    assert len(shown) == 18 and sum(row["label"] == name for row, (name, _) in zip(answers, shown, strict=True)) >= 17


def test_runs_of_two_datasets_are_not_numbered_as_twins():
    for dataset in ("scenes", "digits"):
        worker.submit(lacim.Recipe(dataset, "erm"), OWNER)
    assert sorted(named(app("train").selectbox, "Run").options) == [
        "Plain model",
        "Plain model (drawn animals)",
    ]


def test_an_environment_that_the_images_cannot_fill_is_refused_beside_the_table():
    at = ok(named(app("environments", priors="size=1800").button, "Add an environment").click().run())
    assert "need 5" in said(at.error) and len(priors_in(at, "Images")) == 2


def test_a_name_that_arrives_after_its_run_was_deleted_is_dropped():
    run = worker.submit(lacim.Recipe("digits", "erm"), OWNER)
    field = named(app("train").text_input, "Its name")
    shutil.rmtree(run.folder)
    assert "No runs yet" in said(ok(field.set_value("late").run()).info) and not run.folder.exists()
