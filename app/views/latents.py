"""S and Z as scatter plots, with probes."""

import numpy as np
import streamlit as st

from lacim_core.data.samples import Samples
from lacim_core.errors import InputError
from ui.shell import data, pages, state
from ui.widgets import charts, controls, pictures, scatter, text

SHOWN = 24
TEST, HOME = "Test images", "Training environments"


def rows_of(which: str) -> Samples:
    most = scatter.points_for(side.model)
    if which == TEST:
        return data.gallery(side.model)[:most]
    train = data.trained_on(side.model).train
    return train[np.linspace(0, len(train) - 1, min(most, len(train))).astype(int).tolist()]


def marks_of(samples: Samples) -> scatter.Marks:
    if by in attributes:
        assert samples.ds is not None
        return scatter.Marks(attributes[by], samples.ds[:, list(attributes).index(by)])
    groups = {
        "context": (samples.context, spec.contexts),
        "label": (samples.y, spec.classes),
        "environment": (samples.environment, spec.environments),
    }
    values, names = groups[by]
    assert values is not None
    return scatter.Marks(by, values, names)


def draw(space: str) -> None:
    key, chart = f"scatter {space} {tool}", scatter.chart(points[space], marks, ringed)
    chart.update_layout(dragmode="lasso" if tool == "Lasso" else "pan")  # Streamlit ignores clicks while a lasso is on.

    def remember() -> None:
        picked = [point["customdata"][0] for point in st.session_state[key]["selection"]["points"]]
        st.session_state["picked"] = (side.name, which, list(dict.fromkeys(picked)))

    charts.show(chart, key, on_select=remember, selection_mode=("points", "lasso"))


def picked_images(samples: Samples, which: str) -> None:
    name, among, picked = st.session_state.get("picked", ("", "", []))
    if (name, among) != (side.name, which) or not picked:
        st.info(
            "Click a point to see its image, or choose Lasso and draw round several.", icon=":material/lasso_select:"
        )
        return
    shown = picked[:SHOWN]
    text.section(f"{len(picked)} selected", f"The first {SHOWN} are shown." if len(picked) > SHOWN else "")
    captions = pictures.captions(samples[shown], spec)
    pictures.strip(
        samples[shown].loaded().x,
        [f"{caption}\nno. {row}" for row, caption in zip(shown, captions, strict=True)],
        64 if pictures.is_tiny(spec.shape) else 96,
    )
    if which != TEST:
        st.caption("These are training images, so the other pages do not take them.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row = st.selectbox("Send image", shown, width=140)
        for script in ("intervene", "saliency"):
            if st.button(f"Open in {script.capitalize()}"):
                state.put(image=row)
                st.switch_page(pages.path(script))


sides = data.pair()
word = sides[0].model.source.context_word
text.heading(
    "Latents",
    f"Each point is an image. If the split worked, S sorts them by label and ignores {word}, and Z sorts them by "
    f"{word}.",
)
with st.container(horizontal=True, gap="medium"):
    side = sides["AB".index(controls.choice("Model", "model", {side.letter: side.title for side in sides}, "B"))]
    spec = side.model.spec
    # Elsewhere d_s describes the environment, and says nothing of one image.
    attributes = {f"ds{index}": name for index, name in enumerate(spec.attributes) if side.model.source.can("anatomy")}
    ways = ({"context": word.capitalize()} if spec.contexts else {}) | {"label": "Label", "environment": "Environment"}
    form = {"widget": st.selectbox, "width": 170} if attributes else {}
    by = controls.choice("Mark by", "by", ways | attributes, **form)  # type: ignore[arg-type]
    how = controls.choice("Projection", "projection", ["PCA", "t-SNE"])
    tool = controls.choice("Select by", "tool", ["Click", "Lasso"])
data.test_set(side.model)
which = HOME if by == "environment" else TEST
samples = rows_of(which)
if len(samples) < 4:
    raise InputError(f"{len(samples)} images are too few to plot")
crossed = f"Each test subject appears in every {word}." if side.model.source.crossed else ""
st.caption(
    "Near points are alike to the model; the axes have no units. "
    + (crossed if which == TEST else "Only training images have an environment.")
)
points, marks = scatter.projected(side.model, samples, which, how), marks_of(samples)
ringed = data.selected(data.gallery(side.model)) if which == TEST else None
scatter.both_spaces(side, points, draw)
picked_images(samples, which)
