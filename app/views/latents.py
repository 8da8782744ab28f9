"""S and Z as scatter plots, with probes."""

import numpy as np
import streamlit as st

from lacim_core.analysis import latents
from lacim_core.datasets.base import Samples
from lacim_core.plan import Plan
from ui import charts, data, pages, pictures, state, text

POINTS, SHOWN = 400, 24
TEST, HOME = "Test images", "Training environments"


@st.cache_resource(max_entries=6, show_spinner=False)
def rows_of(name: str, which: str) -> Samples:
    model = data.model(name)
    if which == TEST:
        return data.gallery(model)[:POINTS]
    train = Plan.of(model.recipe).dataset().train
    return train[np.linspace(0, len(train) - 1, min(POINTS, len(train))).astype(int).tolist()]


@st.cache_data(max_entries=24, show_spinner="Projecting…")
def projected(name: str, which: str, how: str) -> dict[str, np.ndarray]:
    spaces = latents.latent_spaces(data.model(name), rows_of(name, which).x)
    return {space: latents.project(values, how) for space, values in spaces.items()}


def scatter(points: np.ndarray, groups: np.ndarray, names: tuple[str, ...], key: str, which: str) -> None:
    hidden = {"showticklabels": False, "showgrid": False, "showline": True, "mirror": True, "linecolor": "#ddd8ce"}
    chart = charts.figure(height=320, xaxis=hidden, yaxis=hidden)
    for index, name in enumerate(names):
        rows = np.flatnonzero(groups == index)
        chart.add_scatter(
            x=points[rows, 0],
            y=points[rows, 1],
            customdata=rows[:, None].tolist(),  # A selection's own index counts within one trace.
            name=name,
            mode="markers",
            marker=charts.marker(index, name, size=6),
            hovertemplate=f"{name}, image %{{customdata[0]}}<extra></extra>",
        )
    if which == TEST and (chosen := data.selected(data.gallery(side.model))) < len(points):
        ring = {"symbol": "circle-open", "size": 18, "color": "#1f2430", "line": {"width": 2}}
        chart.add_scatter(
            x=points[[chosen], 0],
            y=points[[chosen], 1],
            customdata=[[chosen]],
            mode="markers",
            marker=ring,
            name="selected image",
            hoverinfo="skip",
        )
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
    pictures.strip(samples.x[shown], [f"{caption}\nno. {row}" for row, caption in zip(shown, captions, strict=True)])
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
spec, source = sides[0].model.spec, sides[0].model.context_source
word = source.context_word
text.heading(
    "Latents",
    f"Each point is an image. If the split worked, S sorts them by label and ignores {word}, and Z sorts them by "
    f"{word}.",
)
with st.container(horizontal=True, gap="medium"):
    letters = {side.letter: side for side in sides}
    side = letters[st.radio("Model", list(letters), 1, lambda letter: letters[letter].title, horizontal=True)]
    by = st.radio("Mark by", [word, "label", "environment"], format_func=str.capitalize, horizontal=True)
    how = st.radio("Projection", ["PCA", "t-SNE"], horizontal=True)
    tool = st.radio("Select by", ["Click", "Lasso"], horizontal=True)
which = HOME if by == "environment" else TEST
samples, spec = rows_of(side.name, which), side.model.spec
assert samples.context is not None
groups, names = {
    word: (samples.context, spec.contexts),
    "label": (samples.y, spec.classes),
    "environment": (samples.environment, spec.environments),
}[by]
st.caption(
    "Near points are alike to the model; the axes have no units. "
    + (f"Each test subject appears in every {word}." if which == TEST else "Only training images have an environment.")
)
points, probes = projected(side.name, which, how), side.model.result["latents"]
for column, space in zip(st.columns(2, gap="large"), "sz", strict=True):
    with column:
        if space not in points:
            st.info("This model has no Z: all that it keeps of an image is on the left.")
            continue
        st.subheader(space.upper() if side.model.has_latents else "Last layer", anchor=False)
        scatter(points[space], groups.numpy(), names, f"scatter {space} {tool}", which)
        first, second = st.columns(2)
        first.metric("Label can be read", f"{probes[f'label_from_{space}']:.0%}")
        second.metric(f"{word.capitalize()} can be read", f"{probes[f'context_from_{space}']:.0%}")
st.caption(
    f"Accuracy of linear probes, on test images whose {word} and label are independent. Chance is "
    f"{1 / len(spec.classes):.0%} for the label and {1 / len(spec.contexts):.0%} for the {word}. {side.rule}."
)
picked_images(samples, which)
