"""The list of pages, and which datasets each one serves."""

from dataclasses import dataclass

import streamlit as st
from streamlit.navigation.page import StreamlitPage


@dataclass(frozen=True)
class Page:
    script: str
    title: str
    icon: str
    serves: str  # "images", "vectors" or "all"


PAGES = (
    Page("start", "Start", "flag", "images"),
    Page("simulation", "Simulation", "science", "all"),
    Page("environments", "Environments", "tune", "images"),
    Page("train", "Train", "model_training", "all"),
    Page("compare", "Compare", "leaderboard", "all"),
    Page("intervene", "Intervene", "swap_horiz", "images"),
    Page("saliency", "Saliency", "visibility", "images"),
    Page("latents", "Latents", "scatter_plot", "images"),
    Page("your_image", "Your image", "draw", "images"),
    Page("robustness", "Robustness", "shield", "images"),
    Page("theory", "Theory", "function", "all"),
)
_VECTOR_DATASETS = ("simulation",)
_PAPER = ("simulation", "robustness", "theory")


def path(script: str) -> str:
    return f"views/{script}.py"


def available(dataset: str) -> dict[str, list[StreamlitPage]]:
    """The menu's sections for this dataset. Its first page is where the app opens."""
    kind = "vectors" if dataset in _VECTOR_DATASETS else "images"
    shown = [page for page in PAGES if page.serves in (kind, "all")]
    menu: dict[str, list[StreamlitPage]] = {}
    for page in shown:
        section = "From the paper" if kind == "images" and page.script in _PAPER else ""
        entry = st.Page(path(page.script), title=page.title, icon=f":material/{page.icon}:", default=page is shown[0])
        menu.setdefault(section, []).append(entry)
    return menu
