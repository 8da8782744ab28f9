"""What is on the page is what the user takes it for."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import lacim_core as lacim
import made_up
from driving import OWNER, app, component, go, named, ok, said, words
from lacim_core.domains.brains.maps import regions, scanner_check
from lacim_core.domains.brains.registration import template
from lacim_core.jobs import worker
from lacim_core.system.paths import runs_folder
from lacim_core.training.run import Run
from lacim_core.workspace import uploads

pytestmark = pytest.mark.usefixtures("no_worker")
QUICK = {"network": "compact", "steps": 1, "image_size": 32}


def test_a_reload_follows_the_training_and_then_every_page_shows_the_users_own_pair():
    at = ok(named(app("train", steps="1", priors="size=50").button, "Start training").click().run())
    plain, ours = sorted(Run.saved(), key=lambda run: run.recipe.method)
    worker._attempt(plain)
    assert named(app("train", **at.query_params).selectbox, "Run").value == ours.name
    at = app("compare", **at.query_params)
    assert "Training LaCIM" in at.get("progress")[1].proto.text
    assert named(at.button, "Make a report").disabled  # It would set the plain model against itself.
    worker.work()
    assert words(at.run()).count("Yours, trained") == 2 and not at.get("progress")
    assert not named(at.button, "Make a report").disabled
    models = named(at.sidebar.selectbox, "Model A")
    assert models.value == plain.name and ["pretrained" in own for own in models.options[:3]] == [False, False, True]
    assert named(go(at, "train").get("download_button"), "Download LaCIM")


def test_the_same_files_are_trained_on_once_and_again_when_one_has_moved(tmp_path):
    uploads.point_to(OWNER, "images", str(folder := made_up.picture_folder(tmp_path / "set", 4)))
    at, counts = app("train", dataset="images", network="compact", steps="1", methods="erm"), []
    for turn in range(3):
        if turn == 2:  # Its content and label stay the same.
            shutil.move(folder / "farm/cat/0.png", folder / "park/cat/9.png")
        named(at.button, "Start training").click().run()
        worker.work()
        counts.append(len(Run.saved()))
    assert counts == [1, 1, 2]


def test_other_data_has_neither_the_last_ones_models_nor_its_uploads(tmp_path, home):
    folders = [made_up.picture_folder(tmp_path / name, 3) for name in ("old", "new")]
    old, new = (uploads.point_to(OWNER, "images", str(folder)) for folder in folders)
    lacim.train(lacim.Recipe("images", "erm", options=QUICK, data=old.data), home / "runs/old")
    at = app("your_image", dataset="images", data=old.name)
    ok(at.file_uploader[0].upload("mine.png", (folders[0] / "zoo/cat/0.png").read_bytes()).run())
    assert component(at, "thumbnails")["tiles"][0]["name"] == "mine.png"
    named(go(at, "data").main.selectbox, "Data").set_value(new.name).run()
    assert "a" not in go(at, "start").query_params and "There is no model of" in words(go(at, "compare"))
    lacim.train(lacim.Recipe("images", "erm", options=QUICK, data=new.data), home / "runs/new")
    assert "mine.png" not in [tile["name"] for tile in component(go(at, "saliency"), "thumbnails")["tiles"]]


def test_an_upload_goes_by_its_folders_name(pictures):
    content = Path(shutil.make_archive(str(pictures.parent / "zipped"), "zip", pictures)).read_bytes()
    at = app("data", dataset="images")
    for title in ("maize", "maize (2)"):
        named(at.segmented_control, "Source").set_value("Upload zip files").run()
        named(at.file_uploader, "Your pictures").upload("maize.zip", content)
        named(at.button, "Use these files").click().run()
        assert f"**{title}**" in words(at)


def test_one_map_from_two_models_is_one_finding_and_the_next_scan_opens_at_its_own_place(home):
    lacim.load("brain-phantom-erm").save(home / "runs/twin")
    at = app("saliency", dataset="brain-phantom", a="brain-phantom-erm", b="twin", **{"saliency.at": "1,2,3"})
    view = component(at, "viewer")
    assert len(view["layers"]) == 1 and "one finding" in words(at) and view["at"] == [1, 2, 3]
    view = component(named(at.button, "Another").click().run(), "viewer")
    assert view["at"] == view["layers"][0]["peak"] != [1, 2, 3]


def test_a_scanner_swap_never_uses_the_heads_own_scanner_and_says_how_the_other_differs():
    at = app("intervene", dataset="brain-phantom", image="1")
    assert named(at.radio, "Put this head on").options == ["scanner A", "scanner C"]
    assert "from **scanner B**. Shown as **scanner A**" in words(at) and "% darker" in words(at)
    head = torch.from_numpy(template.at_side(template.tissue("t1"), 48))[None]
    assert scanner_check.difference(head, 1.1 * head) == "is 10% brighter"
    assert "under 1%" in scanner_check.difference(head, head)


def test_the_shipped_atlas_names_the_whole_brain_and_no_cortex_as_ventricle():
    atlas = regions.shipped()
    assert (atlas.labels[template.brain(template.FINE)] > 0).all()
    known = {
        (-4, 30, 20): "left anterior cingulate",
        (5, -30, 33): "right posterior cingulate",
        (-5, 9, 13): "left lateral ventricle",
        (24, -4, -20): "right amygdala",
        (-40, -14, 58): "left precentral gyrus",
        (0, -26, -34): "pons",
    }
    assert {point: atlas.name_at(point) for point in known} == known
    ventricle = np.isin(atlas.labels, [index for index, name in enumerate(atlas.names, 1) if "lateral vent" in name])
    assert (template.tissue("gm") + template.tissue("wm"))[ventricle].mean() < 0.5


def test_a_peak_between_two_regions_is_named_as_the_viewer_names_it():
    """Every peak of a coarse map lies between the atlas's voxels, and the viewer takes the one above."""
    atlas = regions.shipped()
    assert atlas.name_at((-47, -49, 57)) != atlas.name_at((-45, -47, 59)) == atlas.name_at((-46, -48, 58))


def test_compare_says_that_the_second_of_a_first_pair_is_still_training(pictures):
    uploads.point_to(OWNER, "images", str(pictures))
    at = app("train", dataset="images", network="compact", steps="1", methods="erm,lacim-d")
    ok(named(at.button, "Start training").click().run())
    worker._attempt(min(Run.saved(), key=lambda run: run.recipe.method))
    assert "still training" in said(go(at, "compare").info) and "train another" not in said(at.info)
    assert [bar.proto.text.startswith("**Training") for bar in at.get("progress")] == [False, True]
    assert "These are for" in words(at) and "neither model is clearly better" not in words(at)


def test_the_search_on_measurements_is_not_called_an_accuracy():
    page = words(app("compare", dataset="simulation"))
    assert "R², on the first" in page and "accuracy, on the first" not in page


def test_a_second_worker_is_kept_warm_only_for_built_in_data(monkeypatch):
    asked = []
    monkeypatch.setattr(worker, "keep_warm", lambda for_files: asked.append(for_files))
    for dataset in ("digits", "images"):
        app("train", dataset=dataset)
    assert asked == [False, True]


def test_a_pages_settings_outlast_a_change_of_dataset():
    at = ok(named(app("saliency").segmented_control, "Show").set_value("sheet").run())
    ok(named(at.sidebar.selectbox, "Dataset").set_value("scenes").run())
    assert named(at.segmented_control, "Show").value == "sheet"


def first_of_a_pair_trained(pictures):
    uploads.point_to(OWNER, "images", str(pictures))
    at = app("train", dataset="images", network="compact", steps="1", methods="erm,lacim-d")
    ok(named(at.button, "Start training").click().run())
    plain, ours = sorted(Run.saved(), key=lambda run: run.recipe.method)
    worker._attempt(plain)
    return ok(at.run()), ours


def test_a_run_that_ends_while_the_page_is_drawn_still_becomes_model_b(pictures, monkeypatch):
    at, ours = first_of_a_pair_trained(pictures)
    monkeypatch.setattr(worker, "keep_warm", lambda for_files: worker.work())  # after the sidebar, before the runs
    assert named(ok(at.run()).selectbox, "Run").value == ours.name == at.query_params["b"]


def test_the_second_of_a_pair_stays_in_view_when_it_fails_whatever_the_order_of_their_names(pictures, monkeypatch):
    numbers = iter((2, 1))  # Within one second, names sort by the method and not by time.
    monkeypatch.setattr("lacim_core.training.run.new_folder", lambda recipe: runs_folder() / f"run-{next(numbers)}")
    at, ours = first_of_a_pair_trained(pictures)
    ours.fail("it ran out of luck")
    ours.dequeue()
    assert "it ran out of luck" in words(ok(at.run()))
