"""The three paths: where each leads, what its menu holds, and the words on its pages."""

import re

import pytest

from driving import OWNER, app, go, named, ok, unfolded, words
from lacim_core.config.options import declared
from lacim_core.data import SOURCES
from lacim_core.methods import METHODS
from lacim_core.workspace import uploads
from ui.shell import advice, pages

pytestmark = pytest.mark.usefixtures("no_worker")


def menu(at):
    """Its pages, Advanced aside."""
    folded = {link.proto.page for fold in at.sidebar.expander for link in fold.get("page_link")}
    return [link.proto.page for link in at.sidebar.get("page_link") if link.proto.page not in folded]


@pytest.mark.parametrize(
    ("button", "title", "steps"),
    [
        ("Take the first lesson", "The shortcut", "lessons environments train compare intervene saliency latents"),
        ("Use my pictures", "Data", "data shortcuts compare intervene saliency your_image"),
        ("Open brain scans", "Your scan", "your_scan data shortcuts compare saliency"),
    ],
)
def test_one_click_from_start_opens_a_path_whose_menu_holds_its_steps_in_order(button, title, steps):
    at = ok(named(app().button, button).click().run())
    listed, steps = menu(at), steps.split()
    assert at.title[0].value == title and listed[1 : len(steps) + 1] == steps and len(listed) <= 8
    assert at.main.get("page_link")[0].proto.page == steps[1] and "step 1 of" in words(at)


@pytest.mark.parametrize("dataset", sorted(pages.datasets()))
def test_no_page_that_serves_a_dataset_is_missing_from_its_menu(dataset):
    path = pages.path_of(dataset)
    elsewhere = {page.script for page in pages.serving(dataset)} - {"start", *path.steps, *path.advanced}
    assert elsewhere <= (set() if path is pages.LEARN else {"lessons", "simulation"})


@pytest.mark.parametrize(("page", "dataset"), [("your_scan", "mri"), ("data", "images"), ("lessons", "digits")])
def test_an_address_with_no_dataset_opens_its_page(page, dataset):
    at = app()
    del at.session_state["shared"]["dataset"]
    at.query_params.clear()
    assert go(at, page).query_params["dataset"] == dataset and at.session_state["page"] == page


def test_start_says_what_the_task_is_and_what_each_model_scores(erm):
    told = words(app())
    assert (
        "tell the digits 0-4 from 5-9" in told
        and f"Plain model scores **{erm.result['test']['accuracy']:.0%}**" in told
    )


@pytest.mark.parametrize("dataset", ["digits", "brain-phantom"])
def test_outside_a_fold_no_step_shows_an_options_name_or_a_private_word(dataset):
    types = (own.options_type for own in (*METHODS.values(), *SOURCES.values()))
    names = "|".join(name for own in types for name in declared(own))
    private = rf"\b({names})=|--set|`lacim |confounder|discount|anchor|surroundings|\b(whole|env)\d|Plain classifier"
    at = app(dataset=dataset)
    for page in ("start", *(page.script for page in pages.steps(dataset) if page.script != "shortcuts")):
        assert not re.findall(private, unfolded(go(at, page)), re.IGNORECASE), page


def test_data_says_what_it_found_before_any_setting(pictures):
    uploads.point_to(OWNER, "images", str(pictures))
    at = app("data", dataset="images")
    assert "**48 pictures** in 2 classes: cat (24) and dog (24)" in unfolded(at)
    folded = {box.id for fold in at.expander for kind in ("selectbox", "number_input") for box in fold.get(kind)}
    assert {box.id for box in (*at.selectbox, *at.number_input)} == folded


def test_a_message_names_the_control_and_offers_a_button_for_its_advice(pictures, monkeypatch):
    def refuse():
        advice.show("option image_size: too few; test on a fifth (test_fold=1/5), or set anchor=learned. See a=b.png")

    uploads.point_to(OWNER, "images", str(pictures)).remember(options={"test_environment": "farm"})
    monkeypatch.setattr("ui.shell.notice.show", refuse)
    at = app(dataset="images")
    assert re.search(r"Image size: too few.*“Test fold: a fifth.*choose “Context in training.*a=b.png", words(at))
    ok(named(at.button, "Test fold").click().run())
    assert uploads.listed(OWNER, "images")[0].options == {"test_fold": "1/5"}


def test_train_lists_each_method_once_and_no_option_that_the_data_cannot_use():
    at = app("train")
    assert len(at.multiselect[0].options) == len(METHODS) + 1
    assert not [box for box in at.selectbox if "scanner" in f"{box.label} {box.options}".lower()]
    assert "scanner" in str(named(app("train", dataset="brain-phantom").selectbox, "Decoder").options)
