"""The Shortcuts page, and what follows from it on the user's own pictures."""

import pytest
import torch

import made_up
from driving import app, component, every_page, go, named, ok, pointed_at, words
from lacim_core.domains.photos.waterbirds import Waterbirds
from lacim_core.jobs import worker
from lacim_core.methods.confounding import tags
from lacim_core.networks import words as siglip
from lacim_core.training.run import Run
from lacim_core.workspace import uploads

pytestmark = pytest.mark.usefixtures("no_worker")


def started(at, button):
    ok(named(at.button, button).click().run())
    return {run.recipe.method: run.recipe.options for run in reversed(Run.saved())}


def test_a_verdict_is_kept_with_the_data_and_goes_into_the_recipe(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    assert "will discount `surroundings`" in words(at) and named(at.button, "Name the rules in words")
    ok(named(at.button, "Dismiss").click().run())
    again = app("shortcuts", dataset="images")
    assert "will discount nothing" in words(again) and "You dismissed it" in words(again)
    assert started(go(again, "train"), "Start training")["lacim-d"]["dismiss"] == "surroundings"
    assert "will discount `surroundings`" in words(
        ok(named(go(again, "shortcuts").button, "Take it back").click().run())
    )


def test_tags_take_the_place_of_the_rules_and_can_be_removed_and_brought_back(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    named(at.segmented_control, "How").set_value("click").run()
    ok(named(at.text_input, "The contexts").set_value("snow, grass").run())
    codes = [tile["key"] for tile in component(at, "thumbnails")["tiles"]]
    (upload,) = uploads.listed(next(uploads.uploads_folder().iterdir()).name, "images")
    upload.remember(rules={"tags": tags.as_text({"snow": set(codes[:8:2]), "grass": set(codes[1:8:2])})})
    assert "will discount `tags`" in words(ok(at.run()))
    assert "will discount `surroundings`" in words(ok(named(at.button, "Remove the tags").click().run()))
    ok(named(at.button, "Bring the tags back").click().run())
    assert tags.parsed(started(at, "Train a plain")["lacim-d"]["tags"])["snow"] == set(codes[:8:2])


def test_rules_are_named_by_the_words_that_tell_their_sides_apart(one_folder, monkeypatch):
    def brightness(x, data=None):
        return torch.stack([x.mean((1, 2, 3)), -x.mean((1, 2, 3))], 1)

    def meanings(phrases):
        return torch.tensor([[float("snow" in own), float("grass" in own)] for own in phrases])

    for name, stand_in in {"is_at_hand": lambda: True, "of_pictures": brightness, "of_phrases": meanings}.items():
        monkeypatch.setattr(siglip, name, stand_in)
    said = words(go(pointed_at("images", one_folder), "shortcuts"))
    assert "of cat is “snow" in said and "of dog is “grass" in said


def test_one_button_trains_both_and_every_page_tells_of_the_rule(one_folder):
    at = go(pointed_at("images", one_folder), "shortcuts")
    assert set(started(at, "Train a plain")) == {"linear", "lacim-d"}
    worker.work()
    assert ok(at.run()).title[0].value == "Compare" and "the rule's own guess" in words(at)
    ok(named(go(at, "compare").button, "Count the answers").click().run())
    assert named(at.metric, "Answers of B that other surroundings flip")
    every_page(at)
    assert "on the exceptions" in go(at, "start").metric[0].label
    assert component(go(at, "latents"), "scatter")["hollow"]
    intervene, your_image = (
        next(h.proto.body for h in go(at, page).get("html") if "scenes" in h.proto.body[:600])
        for page in ("intervene", "your_image")
    )
    assert intervene == your_image and intervene.count("<figure>") == 3


def test_the_lesson_on_real_birds_shows_the_terms_and_then_trains_its_models(dinov2):
    at = app("lessons", **{"lessons.name": "8-real-birds"})
    assert "non-commercial" in words(at) and named(at.button, "Accept the terms")
    made_up.waterbirds(Waterbirds.usual_data())
    ok(named(ok(at.run()).button, "Train the two models").click().run())
    worker.work()
    ok(named(ok(at.run()).radio, "What does A score").set_value("Over 80%").run())
    assert "Each group has only 6 pictures" in words(ok(named(at.button, "Explain it").click().run()))
