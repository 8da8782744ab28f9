"""Models and sample images, loaded once and shared by every visitor."""

from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from lacim_core import catalog
from lacim_core.datasets.base import Samples
from lacim_core.errors import InputError
from lacim_core.methods import METHODS
from lacim_core.model import Model
from lacim_core.plan import Plan
from lacim_core.recipe import Recipe
from lacim_core.storage import MODEL_FILE
from ui import state

# Orange and blue stay apart for colour-blind eyes, and every chart repeats them with a line style or a symbol.
_STYLES = {"A": ("#c8640a", "dash", "square"), "B": ("#2457c5", "solid", "circle")}


@dataclass(frozen=True)
class Side:
    """One of the two models that are being compared."""

    letter: str
    name: str
    model: Model

    @property
    def title(self) -> str:
        return f"{self.letter}: {self.model.method.title}"

    @property
    def colour(self) -> str:
        return _STYLES[self.letter][0]

    @property
    def dash(self) -> str:
        return _STYLES[self.letter][1]

    @property
    def symbol(self) -> str:
        return _STYLES[self.letter][2]

    @property
    def rule(self) -> str:
        return f"Checkpoint: {self.model.selection_rule}"


@dataclass(frozen=True)
class Choice:
    """A model as the sidebar lists it, without its weights."""

    name: str
    plan: Plan
    pretrained: bool

    @property
    def label(self) -> str:
        title = METHODS[self.plan.recipe.method].title
        return title if self.pretrained else f"{title}, run {self.name}"


def choices(dataset: str) -> tuple[dict[str, Choice], list[str]]:
    """The dataset's models by name, and a message for each saved model that cannot be used."""
    entries, problems = catalog.entries()
    found = {}
    for entry in entries:
        try:
            if entry.recipe.dataset == dataset:
                found[entry.name] = Choice(entry.name, Plan.of(entry.recipe), entry.pretrained)
        except InputError as error:
            problems.append(f"{entry.name}: {error}")
    return found, problems


def model(name: str) -> Model:
    """By its listed name only: an address must never open a path on the server."""
    folder = catalog.folders().get(name)
    if folder is None:
        raise InputError(f"there is no model named {name}")
    return _open(folder, (folder / MODEL_FILE).stat().st_mtime_ns)


@st.cache_resource(max_entries=24, show_spinner=False)
def _open(folder: Path, modified: int) -> Model:
    return Model.open(folder)


def pair() -> tuple[Side, Side]:
    return Side("A", state.get("a"), model(state.get("a"))), Side("B", state.get("b"), model(state.get("b")))


def gallery(of: Model) -> Samples:
    """Test images that no model has trained on, each subject in every context, with its true label."""
    return _gallery(of.plan.variant)


@st.cache_resource(max_entries=6, show_spinner=False, hash_funcs={Recipe: Recipe.to_json})
def _gallery(variant: Recipe) -> Samples:
    dataset = Plan.of(variant).dataset()
    return dataset.test.first_subjects(2000 // len(dataset.spec.contexts))


def selected(samples: Samples) -> int:
    """The row of the gallery that the pages are looking at."""
    index = state.get("image")
    return int(index) % len(samples) if index.isdecimal() and len(index) < 10 else 0
