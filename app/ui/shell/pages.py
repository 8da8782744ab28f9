"""The pages, which datasets each one serves, and the three paths through them."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from ui.shell import loading, state

if TYPE_CHECKING:
    from lacim_core.data.source import Source

_OPENING = state.DEFAULTS["dataset"]
WITH_OWN_PROGRESS = ("train", "lessons", "audit")  # The others show runs that are training above them.
_LEAVE_THE_SIDEBAR = ("environments", "intervene", "saliency", "latents", "your_image", "robustness")


def _any(source: "type[Source]") -> bool:
    return True


def _visible(source: "type[Source]") -> bool:
    return source.kind != "vectors"


def own_pictures(source: "Source | type[Source]") -> bool:
    return source.own_data and source.can("scenes")


@dataclass(frozen=True)
class Page:
    script: str  # and its address
    title: str
    icon: str
    serves: "Callable[[type[Source]], bool]" = _any
    # What an address with no dataset opens. The first menu is drawn before torch is imported, so this is also how it
    # knows which pages serve the opening dataset.
    dataset: str = _OPENING


PAGES = (
    Page("start", "Start", "flag"),
    Page("lessons", "Lessons", "school"),
    Page("data", "Data", "folder_open", lambda source: source.reads_data, "images"),
    Page("environments", "Environments", "tune", _visible),
    Page("shortcuts", "Shortcuts", "rule", _visible),
    Page("train", "Train", "model_training"),
    Page("compare", "Compare", "leaderboard"),
    Page("intervene", "Swaps", "swap_horiz", _visible),
    Page("saliency", "Saliency", "visibility", lambda source: source.kind == "images" or source.can("anatomy")),
    Page("latents", "S and Z", "scatter_plot", _visible),
    Page("your_image", "Try a picture", "draw", lambda source: source.can("handwriting") or source.can("scenes")),
    Page("your_scan", "Your scan", "neurology", lambda source: source.can("anatomy"), "mri"),
    Page("improve", "Improve and hand over", "trending_up", own_pictures, "images"),
    Page("audit", "Audit", "fact_check", own_pictures, "images"),
    Page("simulation", "Simulation", "science"),
    Page("robustness", "Robustness", "shield", _visible),
    Page("theory", "Theory", "function"),
)


@dataclass(frozen=True)
class Path:
    """One way through the app. The chosen dataset decides which one the menu shows."""

    title: str
    summary: str
    invitation: str  # on its button
    dataset: str  # that it begins with
    steps: Mapping[str, str]  # pages in order, each with a hint of what it is for
    advanced: tuple[str, ...]


LEARN = Path(
    "Learn",
    "See a shortcut fool a model, make one yourself, and cure it.",
    "Take the first lesson",
    _OPENING,
    {
        "lessons": "guess, then try",
        "environments": "set the shortcut",
        "train": "two models",
        "compare": "the result",
        "intervene": "change the context",
        "saliency": "where they look",
        "latents": "inside LaCIM",
    },
    ("data", "your_image", "shortcuts", "simulation", "robustness", "theory"),
)
PICTURES = Path(
    "My pictures",
    "Find a shortcut in your own pictures, and get a model that ignores it.",
    "Use my pictures",
    "images",
    {
        "data": "your pictures",
        "shortcuts": "what was found",
        "compare": "the result",
        "intervene": "other backgrounds",
        "saliency": "where they look",
        "your_image": "",
        "improve": "",
    },
    ("environments", "train", "latents", "audit", "robustness", "theory"),
)
BRAINS = Path(
    "Brain scans",
    "Map one T1 scan, or check whether scanners mislead a cohort's model.",
    "Open brain scans",
    "mri",
    {
        "your_scan": "one person",
        "data": "a cohort",
        "shortcuts": "its scanners",
        "compare": "the result",
        "saliency": "brain maps",
    },
    ("environments", "train", "intervene", "latents", "robustness", "theory"),
)
PATHS = (LEARN, PICTURES, BRAINS)


def datasets() -> "dict[str, type[Source]]":
    loading.hurry()
    from lacim_core.data import SOURCES

    return {name: source for name, source in SOURCES.items() if not source.can("unlisted")}


def is_offered(dataset: str) -> bool:
    return dataset == _OPENING or dataset in datasets()


def path(script: str) -> str:
    return f"views/{script}.py"


def named(script: str) -> Page:
    return next(page for page in PAGES if page.script == script)


def serving(dataset: str) -> list[Page]:
    if dataset == _OPENING:
        return [page for page in PAGES if page.dataset == _OPENING]
    source = datasets()[dataset]
    return [page for page in PAGES if page.serves(source)]


def has_data_page(dataset: str) -> bool:
    return named("data") in serving(dataset)


def path_of(dataset: str) -> Path:
    if dataset == _OPENING:
        return LEARN
    source = datasets()[dataset]
    if source.can("anatomy"):
        return BRAINS
    return PICTURES if source.own_data else LEARN


def steps(dataset: str) -> list[Page]:
    """Those of the dataset's path that serve it, in order."""
    served = {page.script: page for page in serving(dataset)}
    return [served[script] for script in path_of(dataset).steps if script in served]


def begin(chosen: Path) -> None:
    """Go to a path's first step. A dataset that belongs to it stays chosen."""
    if path_of(state.get("dataset")) is not chosen:
        state.choose_dataset(chosen.dataset)
    st.switch_page(path(steps(state.get("dataset"))[0].script))


def navigate(admitted: bool) -> StreamlitPage:
    """The page that the address names. One that does not serve the dataset leads to one that does."""
    entries = [st.Page(path(page.script), title=page.title, icon=f":material/{page.icon}:") for page in PAGES]
    current = st.navigation(entries, position="hidden")
    page = next(page for page in PAGES if page.title == current.title)
    if not state.is_given("dataset"):
        state.choose_dataset(page.dataset)
    dataset = state.get("dataset")
    if admitted and page not in serving(dataset):
        st.switch_page(path("data" if has_data_page(dataset) else "start"))
    st.session_state["page"] = page.script
    return current


def run(page: StreamlitPage, guard: Callable[[], AbstractContextManager[None]]) -> None:
    """A click on a page that never changes the sidebar runs that page alone, and not the menu too."""
    if st.session_state["page"] not in _LEAVE_THE_SIDEBAR:
        page.run()
        return

    @st.fragment
    def alone() -> None:
        with guard():
            copy(page).run()  # Each page object runs only once.

    alone()


def link(script: str, label: str) -> None:
    st.page_link(path(script), label=label, icon=f":material/{named(script).icon}:")
