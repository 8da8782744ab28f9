"""The list of pages, and which datasets each one serves."""

from dataclasses import dataclass

import streamlit as st
from streamlit.navigation.page import StreamlitPage

_PAPER = "From the paper"
# The menu is drawn before the datasets are imported, so it lists their names itself.
_PICTURES, _SCANS = ("digits", "scenes", "pets", "images"), ("brain-phantom", "mri")
_SEEN = _PICTURES + _SCANS
DATASETS = (*_SEEN, "simulation")
_BUILT_IN = ("digits", "scenes", "pets", "brain-phantom")


@dataclass(frozen=True)
class Page:
    script: str
    title: str
    icon: str
    serves: tuple[str, ...] = DATASETS
    section: str = ""


PAGES = (
    Page("start", "Start", "flag", _BUILT_IN),
    Page("lessons", "Lessons", "school"),
    Page("data", "Data", "folder_open", ("pets", "images", "mri")),
    Page("environments", "Environments", "tune", _SEEN),
    Page("train", "Train", "model_training"),
    Page("compare", "Compare", "leaderboard"),
    Page("intervene", "Intervene", "swap_horiz", _SEEN),
    Page("saliency", "Saliency", "visibility", _SEEN),
    Page("latents", "Latents", "scatter_plot", _SEEN),
    Page("your_image", "Your image", "draw", _PICTURES),
    Page("your_scan", "Your scan", "neurology", _SCANS),
    Page("simulation", "Simulation", "science", section=_PAPER),
    Page("robustness", "Robustness", "shield", _SEEN, _PAPER),
    Page("theory", "Theory", "function", section=_PAPER),
)


def path(script: str) -> str:
    return f"views/{script}.py"


def serving(dataset: str) -> list[Page]:
    return [page for page in PAGES if dataset in page.serves]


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
        st.switch_page(path(next(script for script in ("start", "data", "simulation") if script in served.values())))
    st.session_state["page"] = served.get(current.title, "")
    return current


def link(script: str, label: str) -> None:
    icon = next(page.icon for page in PAGES if page.script == script)
    st.page_link(path(script), label=label, icon=f":material/{icon}:")
