"""What the user entered is used as it was entered, and is still there when they come back."""

import pytest

import lacim_core as lacim
from driving import OWNER, admitted, app, go, guessed, named, ok, priors_in, typed_priors, words
from lacim_core.teaching import classroom, lessons
from lacim_core.teaching.course import Course
from lacim_core.training.run import Run
from lacim_core.workspace import uploads

pytestmark = pytest.mark.usefixtures("no_worker")
DESIGN = "agreement=0.9,0.7"


def test_a_prior_that_arrives_with_the_click_is_trained_on_and_a_wrong_one_stops_it():
    at = app("environments")
    for typed, page in ((185, "Environments"), (85, "Train")):
        priors_in(at, "0-4 in green")[1].set_value(typed)
        if named(at.button, "Train on these").disabled:
            at.run()
        assert ok(named(at.button, "Train on these").click().run()).title[0].value == page
    assert at.query_params["priors"] == "agreement=1,0.85:0.98"


def test_a_number_out_of_range_is_named_and_nothing_starts():
    at = app("train")
    named(at.number_input, "Steps").set_value(-5)
    ok(named(at.button, "Start training").click().run())
    assert "Steps is -5, and must be" in words(at) and not Run.saved()
    named(at.number_input, "Steps").set_value(5)
    named(at.button, "Start training").click().run()
    assert [run.recipe.options["steps"] for run in Run.saved()] == [5, 5]


def test_priors_options_and_models_come_back_with_their_dataset():
    chosen = {"priors": DESIGN, "b": "digits-lacim-ds", "steps": "7", "options": "erm.batch_size=9"}
    at = app("theory", **chosen)
    named(at.sidebar.selectbox, "Dataset").set_value("simulation").run()
    assert "priors" not in at.query_params
    assert chosen.items() <= named(at.sidebar.selectbox, "Dataset").set_value("digits").run().query_params.items()


def test_a_look_at_a_preset_loses_no_design():
    at = app("theory", priors=DESIGN)
    assert "rank 0" in words(named(at.selectbox, "Training data").set_value("No shortcut").run())
    assert at.query_params["priors"] == DESIGN
    named(go(at, "environments").selectbox, "Preset").set_value("No shortcut").run()
    assert named(at.selectbox, "Preset").set_value("Your own").run().query_params["priors"] == DESIGN


@pytest.mark.parametrize(
    ("b", "after"), [("digits-lacim-d", "digits-lacim-d-safe-palette"), ("digits-lacim-ds", "digits-lacim-ds")]
)
def test_the_palette_keeps_the_chosen_models_or_gives_their_twins(b, after):
    at = app(b=b)
    assert at.toggle[0].set_value(True).run().query_params["b"] == after
    assert at.toggle[0].set_value(False).run().query_params["b"] == b


def test_choices_come_back_with_the_users_other_data(pictures):
    first, second = (uploads.point_to(OWNER, "images", str(pictures / part)) for part in ("farm", "zoo"))
    at = app("data", dataset="images", data=first.name, label="1")
    assert "label" not in named(at.main.selectbox, "Data").set_value(second.name).run().query_params
    assert named(at.main.selectbox, "Data").set_value(first.name).run().query_params["label"] == "1"


def test_a_guess_is_locked_only_by_its_button():
    at = app("lessons")
    for passed in at.main.radio[0].options:  # as an arrow key does
        at.main.radio[0].set_value(passed).run()
    assert not Course.of(OWNER).lessons
    assert guessed(at, 1).main.radio[0].disabled


def test_a_lesson_that_was_done_under_other_choices_keeps_its_outcome():
    Course.of(classroom.LONE_USER).note("1-shortcut", guess="Under 60%", outcome="Under 60% (28%)", right=True)
    at = app("lessons")
    assert at.main.radio[0].value == "Under 60%" and "was right" in at.success[0].value


def test_lessons_go_by_the_numbers_in_their_names_and_their_answers_lie_in_all_places():
    found = lessons.listed()[0]
    assert lessons.numbers(["6-a", "6b-b", "7-c", "mine"]) == {"6-a": "6", "6b-b": "6b", "7-c": "7", "mine": "8"}
    assert named(app("lessons").selectbox, "Lesson").options[6].startswith("Lesson 6b:")
    answers = [
        lesson.guess.answer({slot: lacim.load(name).result for slot, name in lesson.models.items()})
        for lesson in found.values()
        if lesson.models
    ]
    assert max(map(answers.count, answers)) <= len(answers) // 2


def test_a_link_gives_the_challenge_no_design():
    address = {"lessons.name": "7-challenge", "lessons.design": '{"agreement":[1,0.96],"size":1000,"label_noise":0}'}
    at = app("lessons", **address)
    assert [field.value for field in priors_in(at, "0-4 in green")] == [98, 98]
    del address["lessons.design"]
    assert "96" not in str(typed_priors(app("lessons", **address), 1, {"0-4 in green": 96}).query_params)


def test_signing_out_leaves_the_next_student_nothing_in_any_tab(in_a_classroom):
    Course.of(OWNER).save(student="Ann")
    at, left_open = go(admitted("a"), "lessons"), go(admitted("a"), "lessons")
    named(at.button, "I have it: sign out").click().run()
    for tab in (at, left_open.run()):
        named(tab.text_input, "Classroom passcode").set_value(classroom.passcode())
        assert "Ann" not in words(go(tab.button[0].click().run(), "lessons"))
    assert "Ann" in words(go(admitted("a"), "lessons"))


def test_a_code_replaces_open_work_only_after_a_warning(in_a_classroom):
    Course.of(OWNER).save(student="Ann")
    at = guessed(go(admitted("b"), "lessons"))
    named(at.text_input, "An earlier code").set_value("a" * 32)
    named(at.button, "Open that work").click().run()
    assert "Write that down" in words(at) and "Ann" not in words(at)
    assert "Ann" in words(named(at.button, "I have it: open").click().run())
