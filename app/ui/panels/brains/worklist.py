"""The test scans as a list to work through, and all their maps at once."""

from collections.abc import Sequence

import streamlit as st

from lacim_core.domains.brains.maps import exports
from lacim_core.models.model import Model
from ui.panels.brains import atlases
from ui.panels.explore import gallery
from ui.shell import state
from ui.shell.selection import Gallery
from ui.widgets import controls


def show(shown: Gallery, how: str) -> None:
    rows, classes = gallery.matching(shown).tolist(), shown.model.spec.classes

    def about(row: int) -> dict[str, object]:
        answers = {
            side.title: f"{classes[own.guess[row]]} ({own.confidence[row]:.0%}) {'✓' if own.right[row] else '✗'}"
            for side, own in zip(shown.sides, shown.answers, strict=True)
        }
        quality = {"Quality": round(shown.files[row].quality, 2)} if shown.files else {}
        return (
            {"Scan": shown.name(row).removeprefix("Scan "), "True label": classes[shown.rows.y[row]]}
            | answers
            | quality
        )

    def pick() -> None:
        if chosen := st.session_state[key]["selection"]["rows"]:
            state.put(image=rows[chosen[0]])

    with st.expander(f"Worklist: {len(rows):,} scans", icon=":material/checklist:"):
        key = f"worklist {hash(tuple(rows))}"
        st.dataframe(list(map(about, rows)), key=key, on_select=pick, selection_mode="single-row", height=280)
        st.caption(
            "Tick a row to open its scan. The gallery's filters apply, and the Data page gives each code's subject."
        )
        models, titles = [side.model for side in shown.sides], [side.title for side in shown.sides]
        all_maps(models, "Every test scan's map, answer and region totals", how, titles)


def all_maps(models: list[Model], label: str, how: str, titles: Sequence[str] = ()) -> None:
    atlas, help = atlases.current(), "One zip file. It takes about a second for each scan and model."
    controls.download(label, lambda: exports.all_maps(models, how, atlas, titles), f"maps-{how}.zip", help=help)
