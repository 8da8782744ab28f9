"""Draw Start from plain values. Those of the opening pair are stored, so the first page need not wait for torch."""

from typing import TypedDict, cast

import streamlit as st

from lacim_core.system.paths import product_root
from lacim_core.system.storage import read_json
from ui.panels.compare import prior_curve
from ui.shell import pages, state
from ui.widgets import controls, graph, text

OPENING = product_root() / "pretrained/opening.json"


class Story(TypedDict):
    models: list[str]
    lead: str
    subject: str
    curves: prior_curve.Curves
    safe_palette: bool | None  # None where there is no such choice
    examples: dict[str, str]  # HTML, by its title
    no_examples: str  # why


def stored() -> Story | None:
    """If the address asks for just that view."""
    if st.session_state["page"] != "start" or state.get("dataset") != state.DEFAULTS["dataset"]:
        return None
    story = cast(Story, read_json(OPENING))
    asked = (state.get(slot) in ("", name) for slot, name in zip("ab", story["models"], strict=True))
    return story if all(asked) and not state.get("palette") else None


def draw(story: Story) -> None:
    text.heading("Right for the wrong reason", story["lead"])
    left, right = st.columns([2, 3], gap="large")
    with right:
        prior_curve.draw(story["curves"])
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button("See where A fails and B does not", type="primary", icon=":material/search:"):
                state.put(**dict.fromkeys(state.FILTERS, "") | {"only": "b-only", "image": ""})
                st.switch_page(pages.path("intervene"))
            if st.button("Use my pictures", icon=":material/add_photo_alternate:"):
                state.put(dataset="images", **dict.fromkeys(state.OF_A_DATASET, ""))
                st.switch_page(pages.path("data"))
            pages.link("lessons", "Take a lesson")
            pages.link("environments", "Design the training data")
    with left:
        graph.causal_graph(story["subject"], story["curves"]["word"])
        st.caption(
            "Solid arrows hold everywhere. Dashed ones change with the environment, and can make Z a shortcut to the "
            "label. LaCIM splits an image into S and Z, and predicts from S alone."
        )
        if story["safe_palette"] is not None:
            controls.palette(story["safe_palette"])
        for title, pictures in story["examples"].items():
            st.markdown(f"**{title}**")
            st.html(pictures)
        if story["no_examples"]:
            st.info(f"There are no examples to show. {text.sentence(story['no_examples'])}")
            pages.link("data", "Go to Data")
