import pytest

from driving import admitted, app, go, guessed, named, ok, said, typed_priors
from lacim_core.jobs import worker
from lacim_core.teaching import classroom, lessons
from lacim_core.training.run import Run
from ui.shell import identity

pytestmark = pytest.mark.usefixtures("no_worker")
GUIDED = [path.stem for path in sorted(lessons.folders()[0].glob("[1-6]*.toml"))]


@pytest.mark.parametrize("name", GUIDED)
def test_a_lesson_asks_then_lets_the_student_try_then_explains(name):
    at = app("lessons", **{"lessons.name": name})
    assert [heading.value for heading in at.subheader] == ["1. Guess"]
    guessed(at)
    assert not at.success and not at.error
    ok(named(at.button, "Explain it").click().run())
    assert "measured figure" in said(at.success, at.info) and "{" not in said(at.markdown) and not at.error
    ok(named(at.button, "Next").click().run())
    assert at.query_params["lessons.name"] != name and "lessons.guess" not in at.query_params


def test_the_challenge_refuses_a_design_over_budget_and_judges_a_trained_one(home):
    text = (lessons.folders()[0] / "7-challenge.toml").read_text("utf-8")
    (home / "lessons").mkdir(parents=True)
    (home / "lessons/quick.toml").write_text(text.replace("steps = 600", "steps = 2"), "utf-8")
    at = typed_priors(app("lessons", **{"lessons.name": "quick"}), 1, {"0-4 in green": 50})
    assert named(at.button, "Train on").disabled and "over budget" in said(at.warning)
    typed_priors(at, 1, {"0-4 in green": 98})
    ok(named(at.button, "Train on").click().run())
    worker.work()
    assert "Not yet" in said(ok(at.run()).warning)


@pytest.mark.parametrize(
    ("page", "label", "value"), [("start", "Test images", 73), ("theory", "Noise", 1.5), ("intervene", "How far", 0.9)]
)
def test_a_link_gives_the_same_view(page, label, value):
    at = app(page)
    before = said(at.metric)
    named(at.slider, label).set_value(value).run()
    again = app(page, browser="b", **at.query_params)
    assert named(again.slider, label).value == value and said(again.metric) == said(at.metric)
    assert page != "start" or said(at.metric) != before


def test_a_link_cannot_name_a_folder_on_the_server(tmp_path):
    at = app("environments", dataset="scenes", priors=f"backgrounds={tmp_path}")
    assert not at.error and named(at.text_input, "Folder of backgrounds").value == ""


def test_the_passcode_guards_every_page_and_guessing_is_slowed(in_a_classroom, monkeypatch):
    monkeypatch.setattr(identity, "_failures", identity.defaultdict(list))
    at = app("train")
    assert not at.sidebar.selectbox and [button.label for button in at.button] == ["Enter"]
    assert admitted("a").metric
    for attempt in (*["wrong"] * 8, classroom.passcode()):
        at.text_input[0].set_value(attempt)
        at.button[0].click().run()
    assert "Too many tries" in said(at.error)
    assert admitted("b").metric  # from the same address, as behind a proxy
    monkeypatch.setattr(identity, "_TRIES_FROM_AN_ADDRESS", 8)
    at = app("train")
    at.text_input[0].set_value(classroom.passcode())
    assert "Too many tries" in said(at.button[0].click().run().error)


def test_in_a_classroom_each_browser_has_its_own_runs_and_place_and_no_server_paths(in_a_classroom):
    ann, bob = (go(admitted(browser, dataset="simulation"), "train") for browser in "ab")
    for seed, at in enumerate((ann, bob)):
        named(at.number_input, "Seed").set_value(seed).run()
        ok(named(at.button, "Start training").click().run())
        assert not at.error, said(at.error)
    assert len(Run.saved()) == 4 and len(named(bob.selectbox, "Run").options) == 2
    assert "number 2 in the queue" in bob.get("progress")[0].proto.text
    nosy = go(admitted("c", dataset="images", run=named(ann.selectbox, "Run").value), "train")
    assert "No runs yet" in said(nosy.info) and "On this machine" not in go(nosy, "data").segmented_control[0].options
