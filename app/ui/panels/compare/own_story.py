"""Start, on the user's own pictures."""

import streamlit as st
import torch

from lacim_core.analysis.metrics import score
from ui.shell import contexts, data, locations, pages, selection, state
from ui.widgets import graph, pictures, text

_TITLE = "Right for the wrong reason"


def show() -> None:
    if not state.get("a"):
        if locations.chosen(state.get("dataset")) is None:
            st.switch_page(pages.path("data"))
        text.heading(_TITLE, "A model can score well by a shortcut. Find yours, and this page tells its story.")
        pages.link("shortcuts", "Look for shortcuts")
        return
    sides = data.pair()
    known, shown, spec = contexts.of(sides), selection.Gallery.of(sides), sides[0].model.spec
    if known.test is None:
        text.heading(_TITLE, "Neither model discounted a rule, and no context is recorded, so there is no story yet.")
        pages.link("shortcuts", "Look at the proposed rules")
        pages.link("compare", "Compare the models")
        return
    train, test = known.dataset.train, known.dataset.test
    usual = torch.tensor(known.usual)
    follows, common = known.test == usual[test.y.clamp_max(len(usual) - 1)], int(train.y.mode().values)
    text.heading(
        _TITLE,
        f"In your pictures each label has a usual **context** ({text.plain(known.names[usual[common]])} for "
        f"{text.plain(spec.classes[common])}). A model that leans on it does well on the usual pictures, and fails on "
        "the exceptions.",
    )
    left, right = st.columns([2, 3], gap="large")
    with left:
        graph.causal_graph("subject", "context")
        st.caption("LaCIM splits a picture into S and Z, and predicts from S alone.")
        if st.button("See where A fails and B does not", type="primary", icon=":material/search:"):
            state.put(**dict.fromkeys(state.FILTERS, "") | {"only": "b-only", "image": ""})
            st.switch_page(pages.path("intervene"))
        pages.link("compare", "All the figures, and the report")
    for title, among in (("the exceptions", ~follows), ("the usual pictures", follows)):
        if not among.any():
            continue
        with right:
            for column, side, own in zip(st.columns(2), sides, shown.answers, strict=True):
                found = score(own.right[among], test[among])
                with column.container(key=f"score-{side.letter}" if among is not follows else None):
                    st.metric(f"{text.plain(side.title)}, on {title}", f"{found['accuracy']:.0%}")
                    st.caption("{:.0%} to {:.0%}, ".format(*found["interval"]) + f"of {found['count']:,} in the test.")
            rows = among.nonzero()[:5, 0]
            marks = [
                list(zip("AB", hits, strict=True))
                for hits in torch.stack([a.right[rows] for a in shown.answers], 1).tolist()
            ]
            st.html(pictures.judged(test[rows].loaded().x, [spec.classes[y] for y in test.y[rows]], marks, 96))
