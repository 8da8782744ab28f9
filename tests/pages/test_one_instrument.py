"""One selection for every page, and what Train, Compare, Start and the lessons say."""

import io
import json
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import lacim_core as lacim
from benchmarks import publish
from driving import OWNER, app, component, go, guessed, named, ok, said, typed_priors, words
from lacim_core.analysis import slides
from lacim_core.models import catalog
from lacim_core.models.plan import Plan
from lacim_core.system import devices
from lacim_core.system.paths import product_root, runs_folder
from lacim_core.system.storage import write_json
from lacim_core.teaching import lessons
from lacim_core.teaching.course import Course
from lacim_core.training.run import PROGRESS_FILE, Run
from lacim_core.workspace import album, device
from ui.panels.compare import story
from ui.widgets import text

pytestmark = pytest.mark.usefixtures("no_worker")


def listed(at):
    return [int(tile["key"]) for tile in component(at, "thumbnails")["tiles"]]


@pytest.mark.parametrize("dataset", ["digits", "scenes", "pets", "brain-phantom"])
def test_one_click_from_start_reaches_an_input_that_only_lacim_gets_right_and_it_stays(dataset, shared, backbone):
    if dataset == "pets":
        from lacim_core.workspace import uploads

        uploads.point_to(OWNER, "pets", str(shared / "data"))
    at = ok(named(app(dataset=dataset).button, "See where A fails").click().run())
    image = at.query_params["image"]
    for page in ("intervene", "saliency", "latents"):
        assert re.search(r"\*\*(Test image|Phantom) \w+\*\*.*A: [^·]*✗ · B: [^✗]*✓", words(go(at, page))), page
        assert component(at, "thumbnails")["selected"] == image
    assert all(panel["ring"] for panel in component(at, "scatter")["panels"])


def test_the_filters_and_the_order_pick_the_right_rows(erm, digits):
    test, models = digits.test, (erm, lacim.load("digits-lacim-d-learned"))
    sure, guess = torch.stack([model.logits(test.x).softmax(1) for model in models]).max(2)
    rows = listed(app("saliency", only="a-only"))
    assert rows and ((guess[0] == test.y) & (guess[1] != test.y))[rows].all()
    rows = listed(app("saliency", only="breaks", label="1"))
    assert (test.y[rows] == 1).all() and not test.context[rows].any()
    rows = torch.tensor(listed(app("saliency", only="flips", context="1")))
    assert (guess[:, rows] != guess[:, rows - 1]).any(0).all() and test.context[rows].all()
    assert listed(app("saliency", order="unsure"))[0] == sure.sum(0).argmin()
    assert "passes these filters" in words(app("saliency", only="breaks", label="1", context="1"))


def test_a_real_pet_is_shown_in_each_scene_and_never_as_another_pet(shared, backbone):
    from lacim_core.workspace import uploads

    uploads.point_to(OWNER, "pets", str(shared / "data"))
    pieces = [item.value for item in app("intervene", dataset="pets").main.html]
    (row,) = (piece for piece in pieces if 'class="scenes"' in piece)
    assert len(set(re.findall(r'src="([^"]*)"', row))) == row.count("<b>A:</b>") == row.count("<b>B:</b>") > 1
    assert not any("swap-grid" in piece for piece in pieces)


def test_a_number_that_is_drawn_anew_falls_back_on_the_value_in_use():
    field = named(app("intervene").number_input, "Towards test image")
    assert field.proto.default == field.value > 0


def test_maps_have_a_scale_an_answer_and_a_sheet_that_can_be_saved(digits):
    at = app("saliency")
    assert at.segmented_control[1].value == "occlusion" and "Answer: **" in words(at)
    assert len(re.findall(r"colour-bar.*?[\d.]+ for", said(at.main.html))) == 2
    assert said(app("saliency", **{"saliency.show": "sheet"}).main.html).count("<figure") == 18
    png = slides.grid_png([[None, (digits.test.x[0], "$a ✓")]], "$\\title", headings=["$x^"])
    assert Image.open(io.BytesIO(png)).width >= 1200


def seven():
    ImageDraw.Draw(image := Image.new("RGB", (300, 300), "white")).line([(90, 60), (210, 60), (130, 250)], "black", 12)
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def test_uploads_have_a_row_each_follow_the_colour_and_outlast_a_refresh():
    at = app("your_image")
    at.session_state["image source"] = "Upload"
    at.run().file_uploader[0].set_value(
        [("a.png", seven(), "image/png"), ("a.png", seven() + b"\0", "image/png")]
    ).run()
    for colour, answer in (("green", "0-4"), ("red", "5-9")):
        table = ok(named(at.radio, "Colour").set_value(colour).run()).dataframe[0].value
        assert table["File"].tolist() == ["a.png", "a.png (2)"] and table.iloc[0, 2].startswith(answer)
        assert text.plain(table.iloc[0, 2]) == at.metric[0].value
    again = app("latents", **go(at, "latents").query_params)
    assert "**a.png**, your upload. A: 5-9" in words(again)
    assert [tile["name"] for tile in component(again, "thumbnails")["tiles"][:2]] == ["a.png (2)", "a.png"]
    assert "your upload" in words(app("latents", browser="b", **at.query_params))  # a lone user's other browser
    named(go(at, "your_image").button, "Remove a").click().run()
    assert [kept.name for kept in album.listed(OWNER, "digits")] == ["a.png (2)"]


def test_seed_steps_and_methods_outlast_another_page_and_a_refresh_and_runs_get_names():
    at = app("train")
    at.multiselect[0].set_value(["erm"]).run()
    named(at.number_input, "Seed").set_value(7).run()
    named(at.number_input, "Steps").set_value(3).run()
    at = go(app("environments", **go(at, "environments").query_params), "train")
    named(at.button, "Start training").click().run()
    named(at.number_input, "Seed").set_value(8).run()
    ok(named(at.button, "Start training").click().run())
    table = at.dataframe[-1].value
    assert sorted(table["Run"]) == ["Plain model, seed 7", "Plain model, seed 8"]
    assert {*table["Steps"], *table["Priors"]} == {"3", "agreement 100/98%"}
    ok(named(at.text_input, "Its name").set_value("*Mine*").run())
    assert Run(runs_folder() / named(at.selectbox, "Run").value).title == "*Mine*"
    assert "*Mine*" in named(at.selectbox, "Run").options


def test_the_verdict_uses_the_cards_measure_and_warns_of_unequal_budgets(home):
    at = app("compare", dataset="brain-phantom")
    first, second = (float(metric.value[:-1]) for metric in at.metric if metric.label == "Test")
    assert f"{first:.1f}%" in (verdict := said(at.info).replace("\\", "")) and f"{second:.1f}%" in verdict
    assert "Use LaCIM" in verdict and "paired test" in verdict
    model = lacim.load("digits-erm")
    replace(model, plan=model.plan.of(replace(model.recipe, options={**model.recipe.options, "steps": 5}))).save(
        home / "runs/short"
    )
    assert "different budgets: steps 1200 against 5" in words(app("compare", b="short"))


def test_many_seeds_open_on_the_data_that_is_shown(home):
    model = lacim.load("digits-erm")
    options = {**model.recipe.options, "agreement": [0.5, 0.5]}
    replace(model, plan=model.plan.of(replace(model.recipe, options=options))).save(home / "runs/even")
    for b, title in (("digits-lacim-d-learned", "Strong shortcut"), ("even", "No shortcut")):
        box = named(app("compare", b=b, **{"compare.show": "many"}).selectbox, "Table")
        assert title in box.options[box.index]


def test_start_weighs_environments_by_size_and_has_the_safe_palette(home):
    model = lacim.load("digits-erm")
    for name, size in (("given", [3000, 100]), ("rest", [0, 100])):
        options = {**model.recipe.options, "agreement": [0.99, 0.7], "size": size}
        replace(model, plan=model.plan.of(replace(model.recipe, options=options))).save(home / "runs" / name)
        assert "But 98% of the training images" in words(app(a=name))
    at = ok(app().toggle[0].set_value(True).run())
    assert "(blue for 0-4)" in words(at) and "Test accuracy" in words(at)
    assert "(green for 0-4)" in words(at.toggle[0].set_value(False).run())


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        ({"0-4 in green": 95, "5-9 in red": 95, "Wrong labels": 25}, "agreement=0.95,0.98;label_noise=0.25,0"),
        ({"0-4 in green": 150}, "must be from 0 to 100%"),
        ({"Wrong labels": 60}, "must be from 0 to 50%"),
        ({"Images": 4000}, "need 4,020 images, and there are 3,600"),
    ],
)
def test_the_priors_are_percentages_and_none_is_bent_into_range(edit, outcome):
    at = app("environments")
    assert "share 3,600 images" in words(at)
    assert outcome in typed_priors(at, 0, edit).query_params.get("priors", words(at))


def test_the_course_locks_a_guess_marks_what_is_done_and_hands_in():
    at = app("lessons", **{"lessons.name": "2-more-data"})
    assert "0 of 9" in at.get("progress")[0].proto.text
    guessed(at, "Under 30%")
    assert "A: Plain model, agreement 100%" in [re.sub("[\\\\\u2060]", "", metric.label) for metric in at.metric]
    at = app("lessons", **{"lessons.name": "2-more-data", "lessons.guess": "0"})
    assert at.main.radio[0].disabled and at.main.radio[0].value == "Under 30%"
    named(at.button, "Explain it").click().run()
    named(at.text_input, "Your name").set_value("<Kim>")
    named(at.button, "Use this name").click().run()
    assert [title.endswith("✓") for title in named(at.selectbox, "Lesson").options[:3]] == [False, True, False]
    page = Course.of(OWNER).hand_in(lessons.listed()[0])
    assert "&lt;Kim&gt;" in page and "1 of 9" in page and "<td>Under 30%</td>" in page and "<td>wrong</td>" in page


def test_lesson_5_chooses_in_steps_and_the_simulation_explains_its_words():
    at = app("lessons", **{"lessons.name": "5-choosing-on-the-test"})
    guessed(at)
    steps = [f"{row['step']:,}" for row in Run(catalog.locate("digits-vrex-oracle")).history]
    assert at.select_slider[0].options == steps and "called a *checkpoint*" in words(at)
    at = app("simulation")
    assert "first coordinate" in at.get("plotly_chart")[0].proto.spec
    assert "**Pooled**" in words(at) and "**Index**" in words(at)


def test_pages_show_the_test_set_that_was_held_out_with_file_names(pictures, tmp_path, home):
    folder = shutil.copytree(pictures, tmp_path / "set")
    lacim.train(
        lacim.Recipe("images", "lacim-d", options={"network": "compact", "steps": 2}, data=folder), home / "runs/m"
    )
    for place in ("farm", "park", "zoo"):
        shutil.copytree(folder / place / "dog", folder / place / "ant")
    for page in ("intervene", "latents"):
        at = app(page, dataset="images", only="wrong" if page == "latents" else "")
        assert not at.error and "24 files are new" in words(at) and re.search(r"\*\*zoo/(cat|dog)/\d.png", words(at))


def test_an_unexpected_error_does_not_send_the_user_to_a_cloud(monkeypatch):
    from streamlit import config

    at = app()
    monkeypatch.setattr("ui.shell.notice.show", lambda: 1 / 0)
    usual = config.get_option
    monkeypatch.setattr(config, "get_option", lambda name: "none" if name == "client.showErrorDetails" else usual(name))
    assert at.run().exception[0].message.startswith("Something went wrong in LaCIM Explorer")


def test_train_opens_on_a_run_of_this_dataset_and_shows_its_test_score_before_it_ends():
    own, _ = (
        Run.create(Plan.of(lacim.Recipe(name, "erm")).recipe, runs_folder() / name) for name in ("digits", "scenes")
    )
    write_json(own.folder / PROGRESS_FILE, {"history": [], "test": lacim.load("digits-erm").result["test"]})
    with own.lock():
        at = app("train")
    assert named(at.selectbox, "Run").value == own.name
    assert re.match(r"Test: \d.* still being taken", said(at.success))


def test_the_device_is_chosen_on_train_and_kept_for_the_worker(monkeypatch):
    monkeypatch.setattr(devices, "present", lambda: ["mps"])
    monkeypatch.setattr(devices, "trouble", lambda name: "")
    at = app("train")
    assert "Trains on the Apple GPU" in words(at)
    named(at.selectbox, "Device").set_value("cpu").run()
    assert "Trains on the CPU" in words(app("train")) and device.for_training().type == "cpu"
    device.choose("auto")
    monkeypatch.setattr(devices, "trouble", lambda name: "no kernel image")
    assert "does not work (no kernel image)" in words(app("train"))


def test_the_stored_start_is_the_live_one_and_its_slider_works_with_no_torch():
    at, stored = app(), json.loads(story.OPENING.read_text())
    assert stored["models"] == [at.query_params["a"], at.query_params["b"]]
    assert stored == publish.opening_story()
    at.slider[0].set_value(80).run()
    script = f"""
import sys, streamlit
sys.modules["torch"] = None
from ui.shell import loading
loading.under_way, loading.rerun_when_done = lambda: True, streamlit.stop
from streamlit.testing.v1 import AppTest
at = AppTest.from_file({str(product_root() / "app/main.py")!r}, default_timeout=120).run()
print(*(metric.value for metric in at.slider[0].set_value(80).run().metric), at.button[0].id)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=product_root() / "app", capture_output=True, text=True)
    # With another id, a click on the stored page would be lost once the models had loaded.
    assert done.stdout.split() == [*(metric.value for metric in at.metric), at.button[0].id], done.stderr


def test_train_shows_s_and_z_at_each_report_until_the_steps_end():
    run, shown = Run(runs_folder() / "watched"), []

    def look(report):
        page = "" if shown else words(app("train"))
        shown.append((run.frame, "first two principal components" in page and "**Provisional**, at step 1" in page))

    lacim.train(lacim.Recipe(method="lacim-d", options={"size": 100, "steps": 2}), run.folder, on_report=look)
    (first, drawn), (second, _) = shown
    assert drawn and run.frame is None
    assert first["classes"] == second["classes"] and first["s"] != second["s"] != second["z"]
    assert set(first["contexts"]) == {"green", "red"} and len(first["z"]) == len(first["contexts"]) == 96


def test_each_picture_of_the_slide_carries_the_answer_to_that_picture():
    at, model = app("intervene", **{"intervene.move": "s"}), lacim.load("digits-lacim-d-learned")
    shown = re.findall(r'alt="\w+\n(\S+) \((\d+)%\)" src="[^,]*,([^"]*)"', at.main.html[-1].value)
    pixels = np.stack([Image.open(io.BytesIO(b64decode(source))) for *_, source in shown])
    sure, guess = model.logits(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255).softmax(1).max(1)
    assert [label for label, *_ in shown] == [model.spec.classes[y] for y in guess] and guess[0] != guess[4]
    assert [int(percent) for _, percent, _ in shown] == pytest.approx((100 * sure).tolist(), abs=1.5)
