"""The list of pages, and which datasets each one serves."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st
from streamlit.navigation.page import StreamlitPage

if TYPE_CHECKING:
    from lacim_core.data.source import Source

_BUILD, _EXPLORE, _PAPER = "Build", "Explore", "From the paper"
_OPENING = "digits"
# The first menu is drawn while torch is still being imported, so it cannot ask the opening dataset what it can do.
_NOT_FOR_OPENING = ("data", "audit", "your_scan")
_LEAVE_THE_SIDEBAR = ("environments", "intervene", "saliency", "latents", "your_image", "robustness")


def _any(source: "type[Source]") -> bool:
    return True


def _visible(source: "type[Source]") -> bool:
    return source.kind != "vectors"


def _has_priors(source: "type[Source]") -> bool:
    from lacim_core.data.source import ContextSource

    return issubclass(source, ContextSource)


@dataclass(frozen=True)
class Page:
    script: str
    title: str
    icon: str
    serves: "Callable[[type[Source]], bool]" = _any
    section: str = ""


PAGES = (
    Page("start", "Start", "flag", lambda source: _has_priors(source) or (source.own_data and source.can("scenes"))),
    Page("lessons", "Lessons", "school"),
    Page("data", "Data", "folder_open", lambda source: source.reads_data, section=_BUILD),
    Page("environments", "Environments", "tune", _visible, section=_BUILD),
    Page("shortcuts", "Shortcuts", "rule", _visible, section=_BUILD),
    Page("train", "Train", "model_training", section=_BUILD),
    Page("compare", "Compare", "leaderboard", section=_EXPLORE),
    Page("audit", "Audit", "fact_check", lambda source: source.own_data and source.can("scenes"), section=_EXPLORE),
    Page("intervene", "Intervene", "swap_horiz", _visible, section=_EXPLORE),
    Page(
        "saliency",
        "Saliency",
        "visibility",
        lambda source: source.kind == "images" or source.can("anatomy"),
        section=_EXPLORE,
    ),
    Page("latents", "Latents", "scatter_plot", _visible, section=_EXPLORE),
    Page(
        "your_image",
        "Try a picture",
        "draw",
        lambda source: source.can("handwriting") or source.can("scenes"),
        section=_EXPLORE,
    ),
    Page("your_scan", "Your scan", "neurology", lambda source: source.can("anatomy"), section=_EXPLORE),
    Page("simulation", "Simulation", "science", section=_PAPER),
    Page("robustness", "Robustness", "shield", _visible, _PAPER),
    Page("theory", "Theory", "function", section=_PAPER),
)


def datasets() -> "dict[str, type[Source]]":
    from lacim_core.data import SOURCES

    return {name: source for name, source in SOURCES.items() if not source.can("unlisted")}


def is_offered(dataset: str) -> bool:
    return dataset == _OPENING or dataset in datasets()


def path(script: str) -> str:
    return f"views/{script}.py"


def serving(dataset: str) -> list[Page]:
    if dataset == _OPENING:
        return [page for page in PAGES if page.script not in _NOT_FOR_OPENING]
    return [page for page in PAGES if page.serves(datasets()[dataset])]


def has_data_page(dataset: str) -> bool:
    return any(page.script == "data" for page in serving(dataset))


def navigate(dataset: str, shown: bool = True) -> StreamlitPage:
    """Draw the menu and give the page to run. One that does not serve the dataset leads to one that does."""
    served = {page.title: page.script for page in serving(dataset)}
    menu: dict[str, list[StreamlitPage]] = {}
    for page in PAGES:
        # Hidden, not left out, or a change of dataset would end on "Page not found".
        entry = st.Page(
            path(page.script),
            title=page.title,
            icon=f":material/{page.icon}:",
            visibility="visible" if page.title in served else "hidden",
        )
        menu.setdefault(page.section, []).append(entry)
    current = st.navigation(menu, position="sidebar" if shown else "hidden", expanded=True)
    if shown and current.title not in served:
        homes = ("start", "data", "simulation" if dataset == "simulation" else "train")
        st.switch_page(path(next(script for script in homes if script in served.values())))
    st.session_state["page"] = served.get(current.title, "")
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
    icon = next(page.icon for page in PAGES if page.script == script)
    st.page_link(path(script), label=label, icon=f":material/{icon}:")
