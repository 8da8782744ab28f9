"""The story in one screen."""

from contextlib import suppress

import numpy as np
import streamlit as st

from lacim_core.data.priors import usual_context
from lacim_core.errors import InputError
from ui.panels import prior_curve
from ui.shell import data, pages, state
from ui.widgets import graph, pictures, text

SAFE = {"a": "digits-erm-blue-and-orange", "b": "digits-lacim-d-blue-and-orange", "priors": "palette=safe"}


def examples() -> None:
    test = data.gallery(model)
    assert test.context is not None
    usual = test.context == usual_context(test.y, len(spec.contexts))
    for title, among in ((f"With the usual {word}", usual), (f"With another {word}", ~usual)):
        rows = test[among.nonzero()[:: len(spec.contexts) - 1][:4, 0]].loaded()
        st.markdown(f"**{title}**")
        hits = [(side.model.logits(rows.x).argmax(1) == rows.y).tolist() for side in sides]
        names = [caption.replace("\n", ", ") for caption in pictures.captions(rows, spec)]
        pictures.judged(rows.x, names, [list(zip("AB", pair, strict=True)) for pair in zip(*hits, strict=True)], 76)


def usual_share() -> float:
    """Of model A's training images, so that a large environment counts for more than a small one."""
    priors = source.priors
    sizes = list(priors.size) if all(priors.size) else [1] * len(priors.size)
    if any(priors.size) and not all(priors.size):
        with suppress(InputError):
            sizes = data.built(model.plan).train.environment.bincount().tolist()
    return float(np.average(priors.agreement.mean(1), weights=sizes))


def palette() -> None:
    st.session_state["safe palette"] = source.options.palette == "safe"
    st.toggle(
        "Colour-blind palette",
        key="safe palette",
        on_change=lambda: state.put(**(SAFE if st.session_state["safe palette"] else dict.fromkeys(SAFE, ""))),
        help="Blue and orange digits, with the two models that were trained on those.",
    )


sides = data.pair()
model = sides[0].model
source, spec = model.context_source, model.spec
word = source.context_word

text.heading(
    "Right for the wrong reason",
    f"An image's **{source.subject_word}** decides its label. But each label also has a usual **{word}** "
    f"({text.plain(spec.contexts[0])} for {spec.classes[0]}), which {usual_share():.0%} of model A's training "
    "images had. Move the slider to see which cue each model learned."
    + (" **These brains are synthetic**, so nothing here is a clinical finding." if source.can("anatomy") else ""),
)
story, experiment = st.columns([2, 3], gap="large")
with experiment:
    prior_curve.show(sides)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("See where A fails and B does not", type="primary", icon=":material/search:"):
            state.put(**dict.fromkeys(state.FILTERS, "") | {"only": "b-only", "image": ""})
            st.switch_page(pages.path("intervene"))
        pages.link("lessons", "Take a lesson")
        pages.link("environments", "Design the training data")
with story:
    graph.causal_graph(source.subject_word, word)
    st.caption(
        "Solid arrows hold everywhere. Dashed ones change with the environment, and can make Z a shortcut to the "
        "label. LaCIM splits an image into S and Z, and predicts from S alone."
    )
    if source.can("handwriting") and word == "colour" and len(spec.classes) == 2:
        palette()
    try:
        examples()
    except InputError as error:
        st.info(f"There are no examples to show. {text.sentence(str(error))}")
        pages.link("data", "Go to Data")
