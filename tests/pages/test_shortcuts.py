"""The Shortcuts page, and what follows from it on the user's own pictures."""

import json
import re
from pathlib import Path

import pytest

import made_up
from driving import app, component, every_page, go, guessed, named, ok, pointed_at, unfolded, words
from lacim_core.domains.photos.waterbirds import Waterbirds
from lacim_core.jobs import worker
from lacim_core.shortcuts import tags
from lacim_core.training.run import Run
from lacim_core.workspace import uploads
from lacim_core.workspace.labelling import Labelling

pytestmark = pytest.mark.usefixtures("no_worker")


def started(at, button):
    ok(named(at.button, button).click().run())
    return {run.recipe.method: run.recipe.options for run in reversed(Run.saved())}


def upload_of():
    (upload,) = uploads.listed(next(uploads.uploads_folder().iterdir()).name, "images")
    return upload


def test_an_answer_and_names_are_kept_with_the_data_and_go_into_the_recipe(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    assert "the background alone tells the label" in words(at) and "Until you answer" in words(at)
    assert "surroundings" not in unfolded(at)
    ok(named(at.button, "Yes, it matters").click().run())
    for field, name in zip(at.text_input[:2], ("snow", "grass"), strict=True):
        field.set_value(name)
    ok(named(at.button, "Use these names").click().run())
    again = app("shortcuts", dataset="images")
    assert "fair evidence, so LaCIM may use it" in words(again) and re.search(
        "pictures are “(snow|grass)”", words(again)
    )
    options = started(go(again, "train"), "Start training")["lacim-d"]
    assert (options["dismiss"], options["context_names"]) == ("surroundings", "surroundings:snow,grass")
    assert "Until you answer" in words(ok(named(go(again, "shortcuts").button, "Change my answer").click().run()))


def test_an_earlier_releases_answers_are_kept_but_for_a_rule_that_it_only_numbered(one_folder):
    at = pointed_at("images", one_folder)
    stored = json.loads((Path(__file__).parents[1] / "formats/v3/about.json").read_text())
    upload_of().remember(rules=stored["rules"])
    assert "answer again" in words(go(at, "shortcuts")) and "You said that it is fair evidence" in words(at)
    assert started(at, "Train a plain")["lacim-d"]["confirm"] == ""


def test_tags_keep_their_names_and_pictures_and_wait_if_a_tagged_file_is_excluded(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    named(at.segmented_control, "Show").set_value("tag").run()
    ok(named(at.text_input, "The contexts").set_value("snow, grass").run())
    codes, upload = [tile["key"] for tile in component(at, "thumbnails")["tiles"]], upload_of()
    upload.remember(rules=upload.rules | {"tags": tags.as_text({"snow": {codes[0]}})})
    assert named(ok(at.run()).radio, "Tag as").options[:2] == ["snow", "grass"]
    given = {"snow": set(codes[:6:2]), "grass": set(codes[1:6:2])}
    upload.remember(rules=upload.rules | {"tags": tags.as_text(given)})
    assert re.search("recorded or tagged|could not be spread", words(ok(at.run())))
    assert [tile["key"] for tile in component(at, "thumbnails")["tiles"]] == codes
    assert not re.search(
        "recorded or tagged|could not be spread", words(ok(named(at.button, "Remove the tags").click().run()))
    )
    ok(named(at.button, "Bring the tags back").click().run())
    again = app("shortcuts", dataset="images", **{"shortcuts.view": "tag"})
    listed = [
        json.loads(own.proto.json) for own in again.get("bidi_component") if own.proto.component_name == "thumbnails"
    ]
    assert {tile["key"] for tile in listed[-1]["tiles"]} == set(codes[:6])
    upload.remember(options={"exclude": codes[0]})
    assert "Tag 1 more" in words(ok(again.run())) and not again.error
    upload.remember(options={})
    assert tags.parsed(started(ok(at.run()), "Train a plain")["lacim-d"]["tags"]) == given


def test_one_button_trains_both_and_every_page_gives_the_cards_verdict(one_folder, few_swaps):
    at = go(pointed_at("images", one_folder), "shortcuts")
    promised = ok(named(at.button, "No, ignore it").click().run()).info[-1].value
    assert set(started(at, "Train a plain")) == {"linear", "lacim-d"}
    worker.work()
    assert go(at, "compare").title[0].value == "Compare" and "the rule's own guess" in words(at)
    assert "Like training" not in [metric.label for metric in at.metric]  # The forecast says that, of more pictures.
    verdict = at.info[0].value
    assert verdict.startswith(promised) and go(at, "start").info[0].value == verdict
    ok(named(go(at, "compare").button, "Count the answers").click().run())
    assert named(at.metric, "Answers of B that another background flips")
    every_page(at)
    assert component(go(at, "latents"), "scatter")["hollow"]
    intervene, your_image = (
        next(h.proto.body for h in go(at, page).get("html") if "scenes" in h.proto.body[:600])
        for page in ("intervene", "your_image")
    )
    assert intervene == your_image and intervene.count("<figure>") == 3


def test_labels_can_be_taken_back_and_change_no_file_of_the_users(one_folder, pictures):
    before = {path: path.stat().st_mtime_ns for path in one_folder.rglob("*")}
    at = go(pointed_at("images", one_folder), "improve")
    assert "Add about" in words(at)
    named(at.segmented_control, "Show").set_value("pool").run()
    named(at.text_input, "Or the full path").set_value(str(pictures / "farm"))
    ok(named(at.button, "Rank them").click().run())
    for label in ("cat", "dog", "Undo the last", "Skip it"):
        ok(named(at.button, label).click().run())
    assert list(Labelling(upload_of()).labels.values()) == ["cat", ""]
    table = started(at, "Train again")["lacim-d"]["corrections"]
    assert named(at.button, "Train again").disabled and Path(table).is_relative_to(upload_of().about)
    assert not ok(named(at.button, "Undo the last").click().run()).error and Path(table).exists()
    assert not named(at.button, "Train again").disabled
    assert before == {path: path.stat().st_mtime_ns for path in one_folder.rglob("*")}


def test_the_lesson_on_real_birds_shows_the_terms_and_then_trains_its_models(dinov2):
    at = app("lessons", **{"lessons.name": "8-real-birds"})
    assert "non-commercial" in words(at) and named(at.button, "Accept the terms")
    made_up.waterbirds(Waterbirds.usual_data())
    ok(named(ok(at.run()).button, "Train the two models").click().run())
    worker.work()
    guessed(ok(at.run()), "Over 80%")
    assert "Each group has only 6 pictures" in words(ok(named(at.button, "Explain it").click().run()))


def test_other_data_opens_on_what_was_found(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    ok(named(at.segmented_control, "Show").set_value("tag").run())
    for dataset in ("digits", "images"):
        ok(named(go(at, "start").sidebar.selectbox, "Dataset").set_value(dataset).run())
    assert named(go(at, "shortcuts").segmented_control, "Show").value == "found"


def test_the_weights_follow_the_users_answer_whichever_side_lacim_is_on(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    started(ok(named(at.button, "Yes, it matters").click().run()), "Train a plain")
    worker.work()
    names, tables = sorted(run.name for run in Run.saved()), []
    for a, b in (names, names[::-1]):
        at = app("compare", dataset="images", a=a, b=b)
        tables.append(ok(named(at.button, "Each picture's group").click().run()).session_state["handed over"][-1])
    assert tables[0] == tables[1]


def test_tagging_says_what_to_do_first_and_that_its_figures_are_a_forecast(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    ok(named(at.segmented_control, "Show").set_value("tag").run())
    assert "Name them first" in words(at) and "A forecast" in words(at)
    ok(named(at.text_input, "The contexts").set_value("snow, grass").run())
    assert "Name them first" not in words(at) and "least sure" not in unfolded(at)
