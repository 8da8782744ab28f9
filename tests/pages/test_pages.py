import io
import shutil

import pytest
from PIL import Image, ImageDraw

import lacim_core as lacim
from driving import app, every_page, go, named, ok, priors_in, said, typed_priors
from lacim_core.jobs import worker
from lacim_core.models import catalog
from lacim_core.training.run import Run, State
from ui.widgets import text


@pytest.mark.parametrize(("a", "b"), [("erm", "lacim-anchored"), ("lacim-d", "lacim-ds"), ("erm", "erm")])
def test_every_page_opens_for_each_kind_of_pair(a, b):
    every_page(app(a=f"digits-{a}", b=f"digits-{b}", priors="size=100"))


def test_every_page_opens_for_the_simulation():
    at = app("saliency")
    named(at.sidebar.selectbox, "Dataset").set_value("simulation").run()
    assert (at.title[0].value, at.query_params["b"]) == ("Right for the wrong reason", "simulation-lacim-ds")
    every_page(at)


def test_every_page_opens_for_ten_classes_three_environments_and_another_shortcut():
    options = {"labels": "ten", "shortcut": "corner", "agreement": "0.9,0.8,0.7", "steps": 2, "size": 100}
    run = Run.create(recipe := lacim.Recipe(method="diva", options=options))
    lacim.train(recipe, run.folder)
    at = app(a=run.name, priors="labels=ten;agreement=0.9,0.8,0.7;size=100")
    assert at.query_params["b"] == run.name  # The pretrained models take other images.
    every_page(at)


def test_the_start_slider_moves_the_plain_classifier_and_not_lacim_d(erm):
    at, learned = app(), lacim.load("digits-lacim-d-learned")
    assert at.metric[1].label == text.plain("B: LaCIM (with our addition)")
    before = [float(metric.value[:-1]) for metric in at.metric]
    assert before == pytest.approx([100 * model.result["test"]["accuracy"] for model in (erm, learned)], abs=0.06)
    after = [float(metric.value[:-1]) for metric in at.slider[0].set_value(100).run().metric]
    assert after[0] > 99 and abs(after[1] - before[1]) < 3


def test_choices_carry_across_pages_and_live_in_the_address():
    at = app("intervene")
    first = at.query_params["image"]
    assert (image := named(at.button, "Another").click().run().query_params["image"]) != first
    named(at.sidebar.selectbox, "Model B").set_value("digits-lacim-d").run()
    go(at, "saliency")
    assert (at.query_params["image"], at.query_params["b"]) == (image, "digits-lacim-d")
    again = app("intervene", **at.query_params)
    assert f"**Test image {image}**" in said(again.markdown)
    assert named(again.sidebar.selectbox, "Model B").value == "digits-lacim-d"


def test_a_bad_address_falls_back_and_never_opens_a_path(tmp_path):
    elsewhere = shutil.copytree(catalog.locate("digits-erm"), tmp_path / "elsewhere")
    at = app("environments", dataset="cats", a=str(elsewhere), image="-3e9", priors="agreement=7;;=", run="../..")
    assert (at.query_params["dataset"], at.query_params["a"]) == ("digits", "digits-erm")
    assert not at.error and not go(at, "intervene").error and not go(at, "train").error


def test_a_damaged_saved_model_gets_a_message(home):
    folder = shutil.copytree(catalog.locate("digits-erm"), home / "runs/mine")
    (folder / "weights.safetensors").write_bytes(b"junk")
    assert "damaged" in app(a="mine").error[0].value
    (folder / "model.json").write_text("{")
    at = app()
    assert "not valid JSON" in at.sidebar.warning[0].value and at.metric


def test_editing_the_priors_changes_the_advice_and_the_recipe(no_worker):
    at = app("environments")
    assert at.success and "**outside**" in said(at.caption)
    named(at.selectbox, "Preset").set_value("No shortcut").run()
    assert "too alike" in said(at.warning)
    named(at.button, "Add an environment").click().run()
    typed_priors(at, 2, {"0-4 in green": 5, "5-9 in red": 5, "Images": 500})
    assert at.success and "**inside**" in said(at.caption)
    assert at.query_params["priors"] == "agreement=0.5,0.5,0.05;size=0,0,500"
    named(go(at, "train").button, "Start training").click().run()
    assert {run.recipe.method: run.recipe.options["size"] for run in Run.saved()} == {
        "erm": [0, 0, 500],
        "lacim-d": [0, 0, 500],
    }
    opened = {(run.recipe.options["steps"], run.recipe.options.get("anchor")) for run in Run.saved()}
    assert opened == {(400, None), (400, "learned")}


def test_too_many_images_get_a_message_and_the_table_stays_to_be_mended(no_worker):
    at = app("environments", priors="size=3000")
    assert "there are 3" in at.error[0].value and priors_in(at, "Images")
    named(go(at, "train").button, "Start training").click().run()
    assert at.error and not Run.saved()


def test_the_shortcut_can_be_changed_and_a_preset_changes_it_back():
    at = app("environments")
    named(at.selectbox, "Shortcut").set_value("texture").run()
    assert at.query_params["priors"] == "shortcut=texture"
    named(at.selectbox, "Preset").set_value("Strong shortcut").run()
    assert "priors" not in at.query_params and named(at.selectbox, "Shortcut").value == "colour"


def test_a_run_can_be_cancelled_resumed_opened_and_deleted(no_worker):
    at = app("train", priors="agreement=0.9,0.7")
    at.multiselect[0].set_value(["erm-adjusted"]).run()
    named(at.number_input, "Steps").set_value(3).run()
    named(at.button, "Start training").click().run()
    (run,) = Run.saved()
    named(ok(at).button, "Cancel").click().run()
    assert run.state is State.CANCELLED
    named(at.button, "Resume").click().run()
    worker.work()
    assert run.finished and "Test: " in said(ok(at.run()).success)
    named(at.button, "Open in Compare").click().run()
    assert (at.title[0].value, at.query_params["b"]) == ("Compare", run.name)
    assert "not a fair race" in said(at.warning)
    named(go(at, "train").button, "Delete this run").click().run()
    assert not Run.saved() and not ok(at.run()).error


def test_compare_shows_the_rule_in_pictures_and_tells_the_papers_method_from_ours():
    at = app("compare", a="digits-lacim-d")
    assert {f"**{text.plain('A: LaCIM-d (as published)')}**", f"**{text.plain('B: LaCIM (with our addition)')}**"} <= {
        item.value for item in at.markdown
    }
    assert "**Shortcut found.**" in said(at.caption) and "best matches **colour**" in said(at.markdown)
    assert "**5\\-9: break it**, 18 in training" in said(at.markdown)
    assert sum(item.value.count("<figure") for item in at.main.html) == 4 * 6


def test_two_shortcuts_can_be_chosen_trained_and_shown_on_every_page():
    at = app("environments")
    named(at.selectbox, "Shortcut").set_value("blur").run()
    named(at.selectbox, "Second shortcut").set_value("tag").run()
    assert at.query_params["priors"] == "shortcut=blur;second_shortcut=tag" and not at.error
    options = {"shortcut": "blur", "second_shortcut": "tag", "anchor": "recorded", "steps": 2, "size": 100}
    run = Run.create(recipe := lacim.Recipe(method="lacim-ds", options=options))
    lacim.train(recipe, run.folder)
    every_page(app(a=run.name, priors=f"{at.query_params['priors']};size=100"))


def test_compare_names_whichever_model_is_ahead(home):
    assert "Use Plain model" in said(app("compare", a="digits-erm", b="digits-lacim-d").info)
    assert "are the same model" in said(app("compare", a="digits-erm", b="digits-erm").info)
    shutil.copytree(catalog.locate("digits-erm"), home / "runs/copy")
    assert "Neither model is clearly ahead" in said(app("compare", a="digits-erm", b="copy").info)


def test_each_saliency_method_and_target_draws_its_own_map():
    at, seen = app("saliency"), set()
    for how in ("gradient", "smoothgrad", "integrated-gradients", "grad-cam", "occlusion"):
        at.session_state["shared"]["saliency.method"] = how
        for target in ("prediction", "s", "z"):
            ok(named(at.radio, "Explain").set_value(target).run())
            seen.add(at.main.html[-1].value)
    assert len(seen) >= 14 and "no Z" in said(at.info)  # Two Grad-CAM maps may both be blank.


def test_latents_by_environment_by_t_sne_and_for_a_plain_classifier():
    at = app("latents")
    assert "training images" in said(ok(named(at.radio, "Mark by").set_value("environment").run()).caption)
    ok(named(at.radio, "Model").set_value("A").run())
    assert len(ok(named(at.radio, "Projection").set_value("t-SNE").run()).metric) == 2


def test_an_upload_is_classified_and_a_bad_file_gets_a_message():
    at = app("your_image")
    at.session_state["image source"] = "Upload"
    image, buffer = Image.new("RGB", (300, 300), "white"), io.BytesIO()
    ImageDraw.Draw(image).line([(90, 60), (210, 60), (130, 250)], "blue", 12)
    image.save(buffer, "JPEG")
    ok(at.run().file_uploader[0].upload("seven.jpg", buffer.getvalue()).run())
    assert [metric.value[0] for metric in at.metric] == ["0", "5"]  # In green, only LaCIM sees a 7.
    ok(at.file_uploader[0].clear().upload("*my* [scan](x).png", b"%PDF-1.7").run())
    assert at.error[0].value == text.plain("*my* [scan](x).png is a PDF, not an image")


def test_theory_says_when_the_bound_is_infinite_and_when_the_rank_is_full():
    at = app("theory", priors="agreement=0.9,0.8:0.9,0.9:0.7")
    assert "rank 2 of 2" in said(at.success) and not at.warning
    assert "infinite" in said(named(at.slider, "Spread").set_value(1.2).run().warning)


def test_robustness_can_include_the_search():
    at = app("robustness")
    assert "B, search" in ok(at.toggle[0].set_value(True).run()).get("plotly_chart")[0].proto.spec
    assert "upper bound" in said(at.caption)
