"""Start, on the user's own pictures."""

import streamlit as st

from lacim_core.analysis import sentences
from lacim_core.errors import InputError
from lacim_core.models.results import rules_of
from lacim_core.reports import shortcuts
from ui.panels.compare import verdict
from ui.shell import data, locations, pages
from ui.widgets import text


def show() -> None:
    sides = data.pair()
    model, found = sides[1].model, sides[1].model.result.get("shortcut")
    text.section(f"In {text.plain(locations.title(model.plan.data))}" if model.plan.data else "In your pictures")
    card = next((rule for rule in rules_of(model.result) if "grid" in rule), None)
    if found:
        st.markdown(text.plain(card["sentence"] if card else sentences.of_finding(found)))
    verdict.show(*sides)
    try:
        if card:
            st.html(shortcuts.grid(card, data.trained_on(model)))
    except InputError as error:
        st.caption(f"The pictures cannot be shown. {text.sentence(str(error))}")
    pages.link("compare", "All the figures, and the report")
    pages.link("improve", "What to do next")
