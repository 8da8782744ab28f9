"""The story in one screen."""

import streamlit as st

from lacim_core.data.priors import usual_context
from lacim_core.errors import InputError
from ui.panels import prior_curve
from ui.shell import data, pages
from ui.widgets import graph, pictures, text


def examples() -> None:
    gallery = data.gallery(model)
    assert gallery.context is not None
    usual = gallery.context == usual_context(gallery.y, len(spec.contexts))
    for title, among in ((f"With the usual {word}", usual), (f"With another {word}", ~usual)):
        rows = gallery[among.nonzero()[:: len(spec.contexts) - 1][:4, 0]].loaded()
        st.markdown(f"**{title}**")
        guesses = [side.model.logits(rows.x).argmax(1) == rows.y for side in sides]
        marks = [
            " ".join(f"{side.letter} {'✓' if hit[i] else '✗'}" for side, hit in zip(sides, guesses, strict=True))
            for i in range(len(rows))
        ]
        names = [caption.replace("\n", ", ") for caption in pictures.captions(rows, spec)]
        pictures.strip(rows.x, [f"{name}\n{mark}" for name, mark in zip(names, marks, strict=True)], 76)


sides = data.pair()
model = sides[0].model
source, spec = model.context_source, model.spec
word, trained_at = source.context_word, source.priors.agreement.mean(1)

text.heading(
    "Right for the wrong reason",
    f"An image's **{source.subject_word}** decides its label. But each label also has a usual **{word}** "
    f"({text.plain(spec.contexts[0])} for {spec.classes[0]}), which {trained_at.mean():.0%} of model A's training "
    "images had. Move the slider to see which cue each model learned."
    + (" **These brains are synthetic**, so nothing here is a clinical finding." if source.can("anatomy") else ""),
)
story, experiment = st.columns([2, 3], gap="large")
with experiment:
    prior_curve.show(sides)
    with st.container(horizontal=True):
        pages.link("lessons", "Take a lesson")
        pages.link("intervene", f"Swap the {word}")
        pages.link("environments", "Design the training data")
with story:
    graph.causal_graph(source.subject_word, word)
    st.caption(
        "Solid arrows hold everywhere. Dashed ones change with the environment, and can make Z a shortcut to the "
        "label. LaCIM splits an image into S and Z, and predicts from S alone."
    )
    try:
        examples()
    except InputError as error:
        st.info(f"There are no examples to show. {text.sentence(str(error))}")
        pages.link("data", "Go to Data")
