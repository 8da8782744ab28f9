"""Draw Start's story from plain values. The opening pair's are stored, so the first page need not wait for torch."""

from html import escape
from typing import TypedDict, cast

import streamlit as st

from lacim_core.system.paths import product_root
from lacim_core.system.storage import read_json
from ui.panels.compare import prior_curve
from ui.shell import pages, state
from ui.widgets import controls, graph, text

OPENING = product_root() / "pretrained/opening.json"


class Story(TypedDict):
    dataset: str
    models: list[str]
    title: str
    lead: str
    subject: str
    curves: prior_curve.Curves
    has_palette: bool
    examples: dict[str, str]  # HTML, by its title
    no_examples: str  # why


def opening() -> Story:
    return cast(Story, read_json(OPENING))


def stored() -> Story | None:
    """If the address asks for just that view."""
    if st.session_state["page"] != "start" or state.get("dataset") != state.DEFAULTS["dataset"]:
        return None
    story = opening()
    asked = (state.get(slot) in ("", name) for slot, name in zip("ab", story["models"], strict=True))
    return story if all(asked) and not state.get("palette") else None


def draw(story: Story) -> None:
    text.section(story["title"])
    st.markdown(story["lead"])
    left, right = st.columns([2, 3], gap="medium")
    with right:
        prior_curve.draw(story["curves"])
    with left:
        for title, pictures in story["examples"].items():
            st.html(f"<b>{escape(title)}</b>{pictures}")
        if story["no_examples"]:
            st.info(f"There are no examples to show. {text.sentence(story['no_examples'])}")
            pages.link("data", "Go to Data")
        if st.button("See where A fails and B does not", icon=":material/search:"):
            state.choose_dataset(story["dataset"])
            state.put(**dict.fromkeys(state.FILTERS, "") | {"only": "b-only", "image": ""})
            state.put(**dict(zip("ab", story["models"], strict=True)))
            st.switch_page(pages.path("intervene"))
        if story["has_palette"]:
            controls.palette()
    with text.fold("How LaCIM does it"), st.container(horizontal=True, vertical_alignment="center"):
        subject, word = story["subject"], story["curves"]["word"]
        graph.causal_graph(subject, word)
        st.markdown(
            f"LaCIM splits an image in two: **S** for its {subject}, and **Z** for its {word}. It answers from S "
            "alone. Solid arrows hold everywhere. Dashed ones change with the **environment**, which is where the data "
            "came from, and can make Z a shortcut to the label."
        )
