"""What the user did is kept, and what is shown is what they meant, on a second try too."""

import hashlib
import io
import shutil
import tomllib
from dataclasses import replace

import pytest

import lacim_core as lacim
import made_up
from driving import (
    OWNER,
    admitted,
    app,
    component,
    go,
    guessed,
    named,
    ok,
    pointed_at,
    priors_in,
    said,
    typed_priors,
    words,
)
from lacim_core.errors import InputError
from lacim_core.jobs import worker
from lacim_core.system.paths import product_root
from lacim_core.system.storage import write_json
from lacim_core.teaching import classroom, lessons
from lacim_core.teaching.course import Course
from lacim_core.training.run import Run
from lacim_core.workspace import album, bin, uploads

pytestmark = pytest.mark.usefixtures("no_worker")
QUICK = {"network": "compact", "steps": 1, "image_size": 32}
ON_TRAIN = {"dataset": "images", "network": "compact", "steps": "1", "methods": "erm,lacim-d"}


def uploaded(folder, owner=OWNER):
    files = [(path.relative_to(folder).as_posix(), io.BytesIO(path.read_bytes())) for path in folder.rglob("*.png")]
    return uploads.store(owner, "images", files)


def picture(tmp_path, number=0):
    return made_up.animal(tmp_path / f"{number}.png", 1, "snow", number).read_bytes()


def test_the_two_copies_of_the_servers_settings_are_the_same():
    top, inner = ((product_root() / place / ".streamlit/config.toml").read_text("utf-8") for place in (".", "app"))
    assert top == inner and tomllib.loads(top)["server"]["address"] == "127.0.0.1"


def test_a_lone_user_has_all_that_any_of_their_browsers_stored(pictures, tmp_path, home):
    upload = uploaded(pictures, "1" * 24)
    run = worker.submit(lacim.Recipe("images", "erm", options=QUICK, data=upload.data), "1" * 24)
    album.keep("2" * 24, "scenes", [("mine.png", picture(tmp_path))])
    Course.of("3" * 24).note("1-shortcut", guess="Over 90%", outcome="Under 60%", right=False)
    at = app("train", browser="z", dataset="images")
    assert named(at.selectbox, "Run").value == run.name and f"Data: **{upload.title}**" in words(at)
    assert app("your_image", browser="z", dataset="scenes").dataframe[0].value["File"].tolist() == ["mine.png"]
    assert "You have done 1" in app("lessons", browser="z").get("progress")[0].proto.text
    run.cancel()
    named(go(at, "data").button, "Remove this data").click().run()
    assert not upload.folder.exists()
    named(at.button, "Undo").click().run()
    assert upload.folder.exists()


def test_a_bin_of_the_first_format_is_restored(pictures, home):
    upload = uploaded(pictures)
    (folder := home / "bin" / OWNER / "0123").mkdir(parents=True)
    shutil.move(upload.folder, folder)
    write_json(folder / "about.json", {"format": 1, "title": "Old", "kind": "data", "when": 4e9})
    bin.listed(classroom.LONE_USER)[0].restore()
    assert upload.folder.is_dir()


def test_a_students_code_opens_their_work_in_another_browser(in_a_classroom):
    Course.of(OWNER).save(student="Ann")
    code, other = admitted("a").sidebar.code[0].value, go(admitted("b"), "lessons")
    for typed, outcome in (("abcd-efgh-jkmn", "No work is kept"), (f" {code.upper()}", "Your name is **Ann**")):
        named(other.text_input, "An earlier code").set_value(typed)
        assert outcome in words(ok(named(other.button, "Open that work").click().run()))


@pytest.mark.parametrize("button", ["Remove a", "Move these 2"])
def test_a_removed_picture_comes_back_with_its_mask(button, tmp_path):
    first, _ = album.keep(OWNER, "scenes", [("a.png", picture(tmp_path)), ("b.png", picture(tmp_path, 1))])
    (first.folder / "mask.png").write_bytes(picture(tmp_path))
    at = ok(named(app("your_image", dataset="scenes", image=first.key).button, button).click().run())
    assert not first.folder.exists()
    album.keep(classroom.LONE_USER, "scenes", [("c.png", picture(tmp_path, 2))])
    ok(named(at.button, "Undo").click().run())
    assert (first.folder / "mask.png").exists() and len(album.listed(OWNER, "scenes")) == 3


def test_beginning_the_course_again_can_be_undone_and_the_undoing_too():
    at = app("lessons")
    guessed(at, "Over 90%")
    ok(named(at.button, "Begin the course again").click().run())
    guessed(at, "Under 15%")
    assert ok(named(at.button, "Undo").click().run()).main.radio[0].value == "Over 90%"
    assert ok(named(at.button, "Restore").click().run()).main.radio[0].value == "Under 15%"


def test_a_lessons_link_carries_no_guess_and_a_hand_in_waits_for_the_name(in_a_classroom):
    ann = go(admitted("a"), "lessons")
    named(guessed(ann, "Over 90%").button, "Explain it").click().run()
    assert not {"lessons.guess", "lessons.explain"} & set(ann.query_params)
    bob = go(admitted("b", **{"lessons.guess": "2", "lessons.explain": "yes"}), "lessons")
    named(guessed(bob, "15% to 60%").button, "Explain it").click().run()
    assert Course.of(hashlib.sha256(b"b" * 32).hexdigest()[:24]).lessons["1-shortcut"]["right"]
    named(bob.text_input, "Your name").set_value("Bbo")
    assert named(bob.button, "Use this name").click().run().get("download_button")
    assert not named(bob.button, "Change it").click().run().get("download_button")


def test_the_challenge_opens_on_the_design_that_won(home):
    text = (lessons.folders()[0] / "7-challenge.toml").read_text("utf-8")
    quick = (
        text.replace('anchor = "learned", steps = 600', "steps = 1")
        .replace('"lacim-anchored"', '"erm"')
        .replace("0.88", "0.0")
    )
    (home / "lessons").mkdir(parents=True)
    (home / "lessons/quick.toml").write_text(quick, "utf-8")
    at = typed_priors(app("lessons", **{"lessons.name": "quick"}), 0, {"0-4 in green": 100, "Images": 100})
    typed_priors(at, 1, {"0-4 in green": 90, "Images": 100})
    assert not any("90" in value for value in at.query_params.values())  # A link would give the answer away.
    named(at.button, "Train on").click().run()
    worker.work()
    ok(named(at.run().button, "Remove the last").click().run())
    at = app("lessons", **{"lessons.name": "quick"})
    assert "You beat" in said(at.success) and [field.value for field in priors_in(at, "0-4 in green")] == [100, 90]


def test_a_methods_options_outlast_another_page_and_a_reload_and_are_named():
    at = app("train", methods="lacim-d")
    for label, value in (("Batch size", 32), ("Learning rate", 0.001), ("Size of Z", 3)):
        named(at.number_input, label).set_value(value).run()
    at = go(app("environments", **go(at, "environments").query_params), "train")
    assert "Batch size: 32; Learning rate: 0.001" in words(at)
    named(at.button, "Start training").click().run()
    options = Run.saved()[0].recipe.options
    assert (options["batch_size"], options["learning_rate"], options["z_dim"]) == (32, 0.001, 3)


def test_the_palette_keeps_the_priors_and_reaches_presets_and_lessons():
    at = ok(app(priors="agreement=0.9,0.7").toggle[0].set_value(True).run())
    assert [field.value for field in priors_in(go(at, "environments"), "0-4 in blue")] == [90, 70]
    assert priors_in(named(at.selectbox, "Preset").set_value("No shortcut").run(), "0-4 in blue")
    guessed(go(at, "lessons"), "Over 90%")
    assert "in **blue**" in words(at) or "in **orange**" in words(at)
    assert "green" not in words(at) + said(at.main.html)


def test_each_lesson_that_shows_colours_has_the_same_models_in_the_safe_palette():
    for name, lesson in lessons.listed()[0].items():
        usual = {slot: lacim.load(model) for slot, model in lesson.models.items()}
        if not usual or "green" not in usual["a"].spec.contexts or lesson.steps[0].activity == "checkpoints":
            continue
        safe = {slot: lacim.load(model) for slot, model in lesson.safe_models.items()}
        for slot, model in usual.items():
            assert safe[slot].plan.changes() == model.plan.changes() | {"palette": "safe"}, name
        first, second = ({slot: model.result for slot, model in own.items()} for own in (usual, safe))
        assert lesson.guess.answer(first) == lesson.guess.answer(second), name


def test_lesson_3_opens_on_digits_that_its_model_reads_rightly():
    at = app("lessons", **{"lessons.name": "3-s-and-z"})
    tiles = component(guessed(at, "Over 90%"), "thumbnails")["tiles"]
    assert all(right for tile in tiles for _, right in tile["marks"]) and "✗" not in words(at)


def test_a_lasso_outlasts_a_reload_and_belongs_to_its_test_set():
    def lasso():
        from ui.panels.explore import gallery
        from ui.shell import data, selection

        gallery.set_lasso(selection.Gallery.of(data.sides(["digits-erm"])), [3, 8, 700])

    from streamlit.testing.v1 import AppTest

    address = ok(AppTest.from_function(lasso, default_timeout=60).run()).query_params
    assert {tile["key"] for tile in component(app("saliency", **address), "thumbnails")["tiles"]} == {"3", "8", "700"}
    assert len(component(app("saliency", **address, palette="safe"), "thumbnails")["tiles"]) == 24


def test_the_pair_is_the_one_just_trained_and_a_second_click_starts_nothing(tmp_path):
    for count in (3, 4):
        folder = made_up.picture_folder(tmp_path / f"set{count}", count)
        upload, before = uploads.point_to(OWNER, "images", str(folder)), Run.saved()
        earlier = {"a": before[0].name, "b": before[1].name} if before else {}
        at = app("train", **ON_TRAIN, **earlier, data=upload.name)
        named(named(at.button, "Start training").click().run().button, "Start training").click().run()
        plain, ours = sorted(set(Run.saved()) - set(before), key=lambda run: run.recipe.method)
        for run in (plain, ours):
            worker._attempt(run)
            at = app("compare", **ok(at.run()).query_params)
        assert (at.query_params["a"], at.query_params["b"]) == (plain.name, ours.name)
        assert f"on set{count}" in words(at) and "trained" not in at.query_params


def test_open_in_compare_never_makes_lacim_the_baseline(home):
    model = lacim.load("digits-lacim-d-learned")
    for name, source in (("first", "digits-lacim-d"), ("second", "digits-lacim-d"), ("plain", "digits-erm")):
        options = {**(own := lacim.load(source)).recipe.options, "agreement": [0.9, 0.7] if name != "plain" else [0.8]}
        run = Run.create(recipe := replace(own.recipe, options=options), home / "runs" / name)
        replace(own, plan=own.plan.of(recipe)).save(run.folder)
    at = named(app("train", run="first").button, "Open in Compare").click().run()
    assert (at.query_params["a"], at.query_params["b"]) == ("digits-erm", "first")
    at = named(app("train", run="plain").button, "Open in Compare").click().run()
    assert at.query_params["a"] == "plain" and lacim.load(at.query_params["b"]).plan.title == model.plan.title


def test_the_selection_stays_on_its_picture_when_a_model_excludes_another(pictures, home):
    whole = lacim.train(lacim.Recipe("images", "erm", options=QUICK, data=pictures), home / "runs/whole")
    dataset = whole.plan.dataset()
    first, *_, last = dataset.inventory.of(dataset.test)
    lacim.train(lacim.Recipe("images", "erm", 0, QUICK | {"exclude": first.code}, pictures), home / "runs/less")
    at = app("saliency", dataset="images", a="whole", image=str(len(dataset.test) - 1))
    assert f"**{last.name}**" in words(at)
    assert f"**{last.name}**" in words(named(at.sidebar.selectbox, "Model A").set_value("less").run())


def test_data_in_the_bin_is_named_and_no_path_is_shown(pictures, home):
    (upload := uploaded(pictures)).remember(title="Zoo")
    worker.submit(lacim.Recipe("images", "erm", options=QUICK, data=upload.data), OWNER)
    worker.work()
    at = ok(named(app("train", dataset="images").button, "Answers, S and Z").click().run())
    assert named(at.get("download_button"), "Save the file")
    bin.put_data(upload, OWNER)
    named(at.button, "Answers, S and Z").click().run()
    for page in ("train", "saliency", "latents"):
        shown = words(at if page == "train" else go(at, page)) + said(at.code)
        assert "data, Zoo, is in the bin" in shown and str(home) not in shown, page


def test_a_refusal_in_a_callback_keeps_its_words(monkeypatch):
    def refuse(*_):
        raise InputError("that is too many")

    at = app("environments")
    monkeypatch.setattr("ui.shell.draft.save", refuse)
    assert "that is too many" in words(ok(named(at.slider, "Test images").set_value(30).run()))
    assert named(at.button, "Back to the page").click().run().title


def test_two_levels_named_class_leave_the_form_to_be_mended(pictures):
    at = pointed_at("images", pictures)
    named(at.selectbox, "Level 1").set_value("class")
    ok(named(at.button, "Read the folders so").click().run())
    assert "class is named twice" in words(at) and named(at.selectbox, "Level 1").value == "class"
    assert "Ready" in said(at.success) and "**contexts**" not in words(at)


def test_train_and_audit_name_the_data_and_three_methods_are_offered(pictures):
    uploads.point_to(OWNER, "images", str(pictures)).remember(title="Zoo")
    at = app("train", dataset="images", network="compact", steps="2")
    assert [box.value for box in at.checkbox] == [True, True, False] and "Data: **Zoo**" in words(at)
    at.checkbox[0].uncheck().run()
    named(at.button, "Start training").click().run()
    (run,) = Run.saved()
    assert (run.recipe.method, run.recipe.options["anchor"]) == ("lacim-d", "auto")
    worker.work()
    assert f"of {run.history[-1]['worst']['count']})" in said(at.run().main.html)
    assert "Worst class (" in said(at.main.html) and "Worst group" not in said(at.main.html)
    assert "Data: **Zoo**" in words(go(at, "audit"))
