"""The list of pages, and which datasets each one serves."""

from dataclasses import dataclass

import streamlit as st
from streamlit.navigation.page import StreamlitPage

_VECTOR_DATASETS = ("simulation",)
_PAPER = "From the paper"


@dataclass(frozen=True)
class Page:
    script: str
    title: str
    icon: str
    needs_images: bool = True
    section: str = ""


PAGES = (
    Page("start", "Start", "flag"),
    Page("environments", "Environments", "tune"),
    Page("train", "Train", "model_training", needs_images=False),
    Page("compare", "Compare", "leaderboard", needs_images=False),
    Page("intervene", "Intervene", "swap_horiz"),
    Page("saliency", "Saliency", "visibility"),
    Page("latents", "Latents", "scatter_plot"),
    Page("your_image", "Your image", "draw"),
    Page("simulation", "Simulation", "science", needs_images=False, section=_PAPER),
    Page("robustness", "Robustness", "shield", section=_PAPER),
    Page("theory", "Theory", "function", needs_images=False, section=_PAPER),
)


def path(script: str) -> str:
    return f"views/{script}.py"


def serving(dataset: str) -> list[Page]:
    return [page for page in PAGES if not (page.needs_images and dataset in _VECTOR_DATASETS)]


def navigate(dataset: str) -> StreamlitPage:
    """Draw the menu and give the page to run. One that does not serve the dataset leads to one that does."""
    shown = [page.title for page in serving(dataset)]
    menu: dict[str, list[StreamlitPage]] = {}
    for page in PAGES:
        # Hidden, not left out, or a change of dataset would end on "Page not found".
        entry = st.Page(
            path(page.script),
            title=page.title,
            icon=f":material/{page.icon}:",
            visibility="visible" if page.title in shown else "hidden",
        )
        menu.setdefault(page.section, []).append(entry)
    current = st.navigation(menu, expanded=True)
    if current.title not in shown:
        st.switch_page(path("simulation"))
    return current
