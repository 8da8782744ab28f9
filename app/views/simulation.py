"""Recovered against true S and Z, on synthetic vectors."""

import pandas as pd
import streamlit as st
from torch import Tensor

from lacim_core.data.samples import Samples
from lacim_core.domains.simulation import recovery
from lacim_core.models.plan import Plan
from ui.panels.compare import sweeps
from ui.shell import data, state
from ui.widgets import charts, controls, text

TABLE_5 = {
    "pool-LaCIM": (0.71, 0.41),
    "LaCIM-ds, m = 3": (0.81, 0.70),
    "LaCIM-ds, m = 5": (0.89, 0.78),
    "LaCIM-ds, m = 7": (0.91, 0.86),
}
METRICS = ["mcc_s", "mcc_z", "index_mcc_s", "index_mcc_z", "mcc_s_within", "mcc_z_within"]


@st.cache_resource(max_entries=8, show_spinner=False)
def held_out(name: str) -> Samples:
    return Plan.of(data.model(name).recipe).dataset().validation[::3]


def scatter(title: str, points: Tensor, environment: Tensor, key: str, latent: str) -> None:
    st.markdown(f"**{text.plain(title)}**")
    chart = charts.figure(f"{latent}, first coordinate", f"{latent}, second coordinate", 310)
    chart.update_layout(legend={"itemwidth": 30, "entrywidth": 8})
    for index in environment.unique().tolist():
        x, y = points[environment == index].T.numpy()
        chart.add_scatter(
            x=x, y=y, name=str(index + 1), mode="markers", marker=charts.marker(index, size=5, opacity=0.7)
        )
    charts.show(chart, key)


def recovered(sides: list[data.Side]) -> None:
    with st.container(horizontal=True, gap="large"):
        space = "SZ".index(controls.choice("Latent", "latent", ["S", "Z"]))
        within = controls.toggle(
            "Remove each environment's mean",
            "within",
            help="What is left is what the environment's number cannot tell.",
        )
    # Each seed and generator is another world, so a model from another one needs its own truth beside it.
    worlds = [(side.model.source.options, side.model.recipe.seed) for side in sides]
    panels: list[tuple[str, Tensor, Tensor]] = []
    for side, world in zip(sides, worlds, strict=True):
        rows = held_out(side.name)
        assert rows.truth is not None
        truth = rows.truth[:, space]
        if not panels or world != worlds[0]:
            panels.append((f"True {'SZ'[space]}", truth, rows.environment))
        estimate = recovery.aligned(recovery.recovered(side.model, rows)[space], truth)
        panels.append((side.title, estimate, rows.environment))
    for number, (column, (title, points, environment)) in enumerate(zip(st.columns(len(panels)), panels, strict=True)):
        with column:
            scatter(
                title,
                recovery.centred(points, environment) if within else points,
                environment,
                f"recovered {number}",
                "SZ"[space],
            )
    st.caption(
        "Held-out rows, marked by environment, as in the paper's Figure 4. A model has recovered the latent if its "
        "picture matches the true one, up to a stretch of each axis."
    )

    lines = [(f"{side.title} ({side.model.selection_rule})", side.model.result["latents"], "") for side in sides]
    lines += [
        ("The environment's number alone", lines[-1][1], "index_"),
        ("The attributes d_s alone", lines[-1][1], "ds_"),
    ]
    columns = {"Pooled S": "mcc_s", "Pooled Z": "mcc_z", "Within S": "mcc_s_within", "Within Z": "mcc_z_within"}
    st.dataframe(
        [
            {"Estimate": name} | {title: f"{scores[prefix + key]:.2f}" for title, key in columns.items()}
            for name, scores, prefix in lines
        ]
    )
    st.caption(
        "MCC is the correlation with the truth: 1 is perfect. **Pooled** takes it over all environments together, and "
        "flatters when they lie far apart, since an environment's number (its **index**) alone then scores well. "
        "**Within** an environment that earns nothing. The pooled model, likewise, is not told the environment."
    )


answer = text.title("Simulation")
st.caption(
    "Synthetic vectors whose true S and Z are known, so that recovery can be measured (the paper's section 7.8)."
)
if state.get("dataset") == "simulation":
    sides: tuple[data.Side, ...] = data.pair()
else:
    st.caption(
        "These are the pretrained simulation models. Choose the Simulation dataset in the sidebar to pick or train "
        "others."
    )
    sides = data.sides(["simulation-lacim-pooled", "simulation-lacim-ds"])
if latent_sides := [side for side in sides if side.model.has_latents]:
    scores = [f"**{own.model.result['latents']['mcc_s']:.2f}** for {text.plain(own.title)}" for own in latent_sides]
    answer.markdown(f"The S that a model finds correlates with the true one by {text.listed(scores)}.")
    recovered(latent_sides)
else:
    st.info("Neither model has an S and a Z to recover. Choose a LaCIM model in the sidebar.")

text.section("More environments", "Mean ± standard deviation over seeds, each of them another random world.")
grids = sweeps.shipped("simulation").by_grid()
*ours, theirs = st.tabs([*grids, "The paper's Table 5"])
for tab, rows in zip(ours, grids.values(), strict=True):
    with tab:
        sweeps.table(rows, METRICS)
theirs.dataframe(pd.DataFrame.from_dict(TABLE_5, "index", columns=["MCC S", "MCC Z"]))
theirs.caption("Quoted from Sun et al.: pooled MCC with a confounder per sample. Their random matrices are not ours.")
