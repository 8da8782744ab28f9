import io

import numpy as np
import pytest
import streamlit as st
from PIL import Image

import lacim_core as lacim
import made_up
from driving import OWNER, admitted, app, component, every_page, go, named, ok, pointed_at, said
from lacim_core.domains.brains.maps import groups
from lacim_core.jobs import worker
from lacim_core.training.run import Run
from lacim_core.workspace import album, uploads

pytestmark = pytest.mark.usefixtures("no_worker")


def trained(at, steps):
    named(go(at, "train").number_input, "Steps").set_value(steps).run()
    ok(named(at.button, "Start training").click().run())
    worker.work()
    assert [run.error for run in Run.saved()] == ["", ""]
    return ok(at.run())


@pytest.mark.parametrize("dataset", ["scenes", "brain-phantom"])
def test_every_page_opens_for_the_drawn_datasets(dataset):
    every_page(app(dataset=dataset, priors="size=24"))


@pytest.mark.parametrize("dataset", ["pets", "images", "mri"])
def test_with_no_data_every_page_says_how_to_get_some(dataset, backbone):
    at = app(dataset=dataset)
    every_page(at)
    assert go(at, "intervene").info and at.get("page_link")


def test_every_page_opens_for_the_pets(shared, backbone):
    at = pointed_at("pets", shared / "data")
    assert "Ready" in said(at.success)
    every_page(app(**at.query_params, priors="size=24"))


def test_own_pictures_go_from_audit_through_training_to_every_page(few_swaps, pictures, backbone):
    at = pointed_at("images", pictures)
    assert "**48 pictures** in 2 classes" in said(at.markdown)
    named(at.number_input, "Image size").set_value(64).run()
    every_page(trained(at, 5))
    assert "zoo" in said(go(at, "compare").caption)


def test_what_goes_with_the_label_is_listed_under_one_warning(tmp_path, backbone):
    rows = ["path,label,camera,season"]
    for number in range(40):
        label, camera, season = (("cat", "old", "winter"), ("dog", "new", "summer"))[number % 2]
        made_up.animal(tmp_path / f"set/{number}.png", number % 2, "snow", number)
        rows.append(f"{number}.png,{label},{camera},{season}")
    (tmp_path / "set/labels.csv").write_text("\n".join(rows))
    at = pointed_at("images", tmp_path / "set")
    assert "is about a fifth of all pictures" in said(at.success)
    (warning,) = at.warning
    assert warning.value.count("take it as a shortcut") == 1
    assert "- The label goes with the column camera" in warning.value
    assert "- The label goes with the column season" in warning.value


def test_own_scans_go_from_audit_through_training_to_every_page(loni):
    at = pointed_at("mri", loni)
    assert "30 scans of 30 subjects**, read as LONI" in said(at.markdown)
    ok(named(at.selectbox, "Shift").set_value("site").run())
    ok(named(at.checkbox, "Exclude").set_value(True).run())
    assert named(at.checkbox, "Exclude").value and "**Excluded:** 99" in said(at.markdown)
    assert named(at.selectbox, "Test environment").options == [
        "chosen automatically",
        "990",
        "991",
        "992",
        "993",
        "a fifth of all subjects",
    ]
    assert set(at.dataframe[-1].value["Sex"]) == {"male", "female"}
    assert "excluded by you\\: 1" in said(at.success)
    every_page(trained(at, 2))
    assert "_S_9" not in str(at.query_params)
    assert any({"Attributes only", "Linear on the voxels"} <= set(own.value) for own in go(at, "compare").dataframe)
    assert list(go(at, "saliency").dataframe[-1].value)[::4] == ["Scan", "Quality"]


def test_many_pictures_get_a_table_and_a_strange_one_gets_no_label(tmp_path):
    at = app("your_image", dataset="scenes")
    dog = made_up.animal(tmp_path / "dog.png", 1, "snow", 3).read_bytes()
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)).save(
        noise := io.BytesIO(), "PNG"
    )
    files = [
        ("dog.png", dog, "image/png"),
        ("noise.png", noise.getvalue(), "image/png"),
        ("a.png", b"%PDF", "image/png"),
    ]
    table = ok(at.file_uploader[0].set_value(files).run()).dataframe[0].value
    assert table["File"].tolist() == ["dog.png", "noise.png"] and "PDF" in said(at.error)
    assert [cell.split()[0] for cell in table.iloc[:, 2:4].to_numpy().ravel()] == ["cat", "dog", "unsure,", "unsure,"]
    at.session_state["shared"]["image"] = album.listed(OWNER, "scenes")[1].key
    assert "unlike the training data" in said(ok(at.run()).warning)
    for page in ("intervene", "saliency"):  # The same picture gets the same words everywhere.
        assert "A: unsure" in said(go(at, page).markdown)


def test_a_real_scan_meets_the_models_of_real_heads_first_and_a_bad_one_gets_a_message(shared):
    at, path = app("your_scan", dataset="brain-phantom"), shared / "inputs/volumes/refuse_all_zeros.nii.gz"
    assert ok(at.file_uploader[0].upload("zeros.nii.gz", path.read_bytes()).run()).error[0].value.startswith("zeros")
    real = (shared / "data/brain/ixi/mni_3mm/IXI012-HH-1211_T1w.nii.gz").read_bytes()
    assert "nothing of dementia" in said(ok(at.file_uploader[0].clear().upload("a_T1.nii.gz", real).run()).caption)
    assert [layer["title"].partition("Answer: ")[2][:9] for layer in component(at, "viewer")["layers"]] == [
        "age under"
    ] * 2
    go(go(at, "compare"), "your_scan")
    assert "no clinical meaning" in said(ok(named(at.radio, "Models").set_value("sidebar").run()).caption)
    assert "true region" not in said(at.caption)


def test_a_second_scan_is_asked_about_and_one_in_doubt_waits(tmp_path):
    first, second = (made_up.scan(tmp_path / f"{number}.nii", number).read_bytes() for number in (0, 1))
    at = ok(app("your_scan", dataset="brain-phantom").file_uploader[0].upload("ann_T1.nii", first).run())
    assert "On screen: **ann" in said(at.markdown) and component(at, "viewer")
    ok(at.file_uploader[0].set_value([("ann_T1.nii", first, "a/b"), ("bob.nii", second, "a/b")]).run())
    assert "On screen" not in said(at.markdown) and not at.metric
    ok(named(at.selectbox, "These files hold 2 scans").set_value("bob.nii").run())
    assert "On screen: **bob" in said(at.markdown) and "says that it is a T1" in said(at.warning)
    assert not at.metric and ok(named(at.button, "It is a T1").click().run()).metric


def test_a_difference_shows_all_that_is_significant_or_says_that_nothing_is(monkeypatch):
    t = np.zeros((48, 48, 48), np.float32)
    t[20, 20, 20], t[30, 30, 30] = 40, -6
    found = iter([groups.Difference(t, 5.0), groups.Difference(-t, 50.0)])
    monkeypatch.setattr(groups, "difference", lambda *_: next(found))
    monkeypatch.setattr(groups, "subject_maps", lambda *_: None)
    at = app("saliency", dataset="brain-phantom", **{"saliency.show": "mean", "saliency.against": "0"})
    view = component(at, "viewer")
    assert view["threshold"] == 0 and view["key"] == ["higher in NC", "higher in AD"]
    assert "1 voxels are higher in AD, and 1 in NC" in view["layers"][0]["title"] and not view["layers"][1]["peak"]
    assert "No significant difference was found for B" in said(at.info)
    ok(named(at.toggle, "Show the unthresholded").set_value(True).run())
    assert component(at, "viewer")["layers"][1]["peak"]
    st.cache_resource.clear()


def test_group_means_and_any_attribute():
    at = app("saliency", dataset="brain-phantom", **{"saliency.show": "mean"})
    assert "mean gradient map of 70 test subjects" in said(at.caption)
    named(go(at, "latents").selectbox, "Mark by").set_value("ds0").run()
    assert component(at, "scatter")["legend"][0][0].startswith("age ")


def test_another_student_sees_neither_an_upload_nor_what_was_trained_on_it(pictures, in_a_classroom):
    mine = go(admitted("a", dataset="images"), "data")
    files = [(path.relative_to(pictures).as_posix(), io.BytesIO(path.read_bytes())) for path in pictures.rglob("*.png")]
    upload = uploads.store(OWNER, "images", files)
    recipe = lacim.Recipe(
        "images", "erm", options={"network": "compact", "steps": 1, "image_size": 32}, data=upload.data
    )
    run = worker.submit(recipe, OWNER)
    worker.work()
    assert "**48 pictures**" in said(mine.run().markdown) and mine.query_params["a"] == run.name
    theirs = go(admitted("b", dataset="images", data=upload.name, a=run.name, run=run.name), "data")
    assert (
        "pictures**" not in said(theirs.main.markdown)
        and "a" not in theirs.query_params
        and "No runs yet" in said(go(theirs, "train").info)
    )


def test_a_phantoms_answer_is_marked_as_synthetic_in_the_page_itself():
    notice = app("saliency", dataset="brain-phantom").main.caption[1].value
    assert "synthetic" in notice and "not for diagnosis" in notice
    assert "diagnosis" not in said(app("saliency").main.caption)


def test_preparation_that_fails_leaves_its_message_and_no_progress_bar(loni):
    pointed_at("mri", loni)
    at = app("environments", dataset="mri", priors="label=absent")
    assert "absent" in said(at.error) and not at.get("progress")


def test_cross_validation_goes_from_train_to_compare(pictures):
    at = go(pointed_at("images", pictures), "train")
    at.multiselect[0].set_value(["linear"]).run()
    named(at.radio, "Hold out").set_value("environment").run()
    named(at.selectbox, "Network").set_value("compact").run()
    named(at.number_input, "Steps").set_value(2).run()
    ok(named(at.button, "Start training").click().run())
    worker.work()
    at.session_state["shared"]["compare.show"] = "crossval"
    assert list(go(at, "compare").dataframe[0].value["Held out"]) == ["farm", "park", "zoo", "Mean", "Worst"]


def test_an_audit_leads_in_one_click_to_a_comparison_with_lacim(pictures, backbone):
    at = go(pointed_at("images", pictures), "audit")
    assert "choose a file" in named(at.button, "Audit it").click().run().error[0].value
    table = "path,prediction\n" + "".join(f"{path.relative_to(pictures)},cat\n" for path in pictures.glob("*/*/*"))
    at.file_uploader[0].upload("answers.csv", table.encode())
    assert "50.0%" in said(ok(named(at.button, "Audit it").click().run()).main.html)
    ok(named(at.button, "Train LaCIM").click().run())
    worker.work()
    assert ok(at.run()).metric[0].value == "50.0%" and len(at.metric) == 2
    assert Run.saved()[0].recipe.options["anchor"] == "auto"


def test_the_settings_that_opened_for_a_problem_stay_open_once_it_is_mended(loni):
    uploads.point_to(OWNER, "mri", str(loni)).remember(options={"shift": "site", "test_environment": "absent"})
    at = app("data", dataset="mri")
    assert at.error and named(at.expander, "Settings").proto.expanded
    ok(named(at.selectbox, "Test environment").select_index(1).run())
    assert not at.error and named(at.expander, "Settings").proto.expanded
