"""A seeded walk through the app. After each move nothing is lost or broken, and what is shown is what is named."""

import io
import random
import re

import pytest

import made_up
from driving import app, component, go, ok, said, words
from lacim_core.jobs import worker
from lacim_core.teaching.classroom import LONE_USER
from lacim_core.training.run import Run
from lacim_core.workspace import bin, uploads

pytestmark = pytest.mark.usefixtures("no_worker")
PAGES = ("data", "environments", "train", "compare", "saliency", "latents", "audit")
FORM = {"dataset": "images", "network": "compact", "steps": "1", "methods": "erm,lacim-d"}


class Walk:
    def __init__(self, seed, folder):
        self.random, self.folder, self.page = random.Random(seed), folder, "data"
        self.at = app(self.page, **FORM)
        self.made = set()  # the name of every upload and run

    def visit(self, page=None):
        self.page = page or self.random.choice(PAGES)
        go(self.at, self.page)

    def press(self, *labels):
        buttons = [button for button in self.at.button if button.label.startswith(labels) and not button.disabled]
        return buttons and ok(self.random.choice(buttons).click().run())

    def reload(self):
        before = dict(self.at.query_params)
        self.at = app(self.page, browser=self.random.choice("abc"), **before)
        assert all(self.at.query_params.get(name) == before.get(name) for name in ("a", "b", "image", "data", *FORM))

    def upload(self):
        """Each set's files have its title in their names."""
        title = f"set{len(self.made)}x"
        folder = made_up.picture_folder(self.folder / title, 3)
        files = [
            (f"{path.parent.relative_to(folder).as_posix()}/{title}{path.name}", io.BytesIO(path.read_bytes()))
            for path in folder.rglob("*.png")
        ]
        (upload := uploads.store(LONE_USER, "images", files)).remember(title=title)
        self.made.add(upload.name)
        self.visit("data")
        self.choose("Data", upload.name)

    def choose(self, label, value):
        ok(next(box for box in self.at.selectbox if box.label == label).set_value(value).run())

    def train(self):
        self.visit("train")
        before, named = set(Run.saved()), re.search(r"Data: \*\*(\w+)", words(self.at))
        for _ in range(self.random.choice((1, 2))):
            self.press("Start training")
        worker.work()
        new = sorted(set(Run.saved()) - before, key=lambda run: run.recipe.method)
        assert len({run.recipe.method for run in new}) == len(new) and (named or not new)
        self.made |= {run.name for run in new}
        ok(self.at.run())
        runs = {run.name: run for run in Run.saved()}
        for slot, method in (("a", "erm"), ("b", "lacim-d")) if named else ():
            run = runs[self.at.query_params[slot]]
            assert run.recipe.method == method and title_of(run) == named[1]
            assert run in new or method not in [own.recipe.method for own in new]

    def other_model(self):
        if runs := Run.saved():
            self.choose("Model A", self.random.choice(runs).name)

    def other_picture(self):
        self.visit("saliency")
        self.press("Another")

    def remove(self):
        self.visit(self.random.choice(("data", "train")))
        self.press("Remove this data", "Delete this run")

    def undo(self):
        self.visit(self.random.choice(("data", "train")))
        self.press("Undo", "Restore")

    def check(self, home):
        kept = [*uploads.listed(LONE_USER, "images"), *Run.saved(), *bin.listed(LONE_USER)]
        assert sorted(thing.name for thing in kept) == sorted(self.made)
        at = self.at
        assert not at.exception and not at.error, said(at.error)
        assert str(home) not in words(at)
        runs = {run.name: run for run in Run.saved()}
        if "a" not in at.query_params:
            chosen = uploads.listed(LONE_USER, "images")
            chosen = [own for own in chosen if own.name == at.query_params.get("data")] or chosen[:1]
            assert not [run for run in runs.values() if not chosen or run.recipe.data == str(chosen[0].data)]
            return
        a, b = (runs[at.query_params[slot]] for slot in "ab")
        assert a.recipe.data == b.recipe.data
        assert f"on {title_of(a)}" in said(at.sidebar.caption).replace("\\", "")
        if self.page in ("saliency", "latents") and "is in the bin" not in words(at):
            assert all(tile["name"].startswith(title_of(a)) for tile in component(at, "thumbnails")["tiles"])
            assert re.search(rf"/{title_of(a)}\d.png\*\*, label", words(at))


def title_of(run):
    name = run.recipe.data.replace("\\", "/").rpartition("/")[2]
    return next(own.title for own in (*uploads.listed(LONE_USER, "images"), *bin.listed(LONE_USER)) if own.name == name)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_random_walk_loses_nothing_and_shows_what_it_names(seed, tmp_path, home):
    walk = Walk(seed, tmp_path)
    moves = ["upload", "train", *["visit", "reload", "remove", "undo"] * 3, *["other_model", "other_picture"] * 2]
    for move in ("upload", "train", *walk.random.sample(moves, len(moves))):
        print(move, "on", walk.page)
        getattr(walk, move)()
        walk.check(home)
