"""Theorem 7.1's bound and Theorem 7.6's rank condition, with sliders."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import streamlit as st

from lacim_core.analysis import theory
from lacim_core.domains.simulation.simulation import Simulation
from ui.shell import data, draft, pages
from ui.widgets import charts, controls, text


def bound() -> None:
    text.section("How wrong can a new environment make you?")
    st.markdown(
        "Theorem 7.1 limits how far the best prediction can move between two environments. Here S is one number, "
        r"standard normal in training; $X = S + \text{noise}$; and $g(S) = E[Y \mid S]$ is a sigmoid."
    )
    st.latex(
        r"\bigl|E_\text{train}[Y \mid x] - E_\text{test}[Y \mid x]\bigr| \le \|g'\|_\infty \, \|\pi_x'\|_\infty \,"
        r"\mathrm{Var}_\text{train}(S \mid x)"
    )
    st.latex(r"\text{where} \quad \pi_x(s) = p_\text{test}(s \mid x) \,/\, p_\text{train}(s \mid x)")
    sliders, picture = st.columns([1, 2], gap="large")
    with sliders:
        test = NormalDist(
            controls.number("Mean of S in the test", "mean", -2.0, 2.0, 0.5, step=0.1),
            controls.number("Spread of S in the test", "spread", 0.2, 1.5, 0.6, step=0.05),
        )
        example = theory.OneDimension(
            NormalDist(0, 1),
            test,
            controls.number("Noise in X", "noise", 0.1, 2.0, 0.8, step=0.05),
            controls.number("Steepness of g", "steepness", 0.5, 6.0, 2.0, step=0.5),
        )
    with picture:
        xs = np.linspace(-3, 3, 61).tolist()
        gaps, bounds = [example.gap(x) for x in xs], [example.bound(x) for x in xs]
        chart = charts.figure("The observed x", "Change in the best prediction", 330, yaxis={"range": [0, 1]})
        chart.add_scatter(x=xs, y=gaps, name="True gap", mode="lines", line=charts.stroke(0) | {"width": 3})
        if math.isinf(bounds[0]):
            st.warning(
                "The bound is infinite. The test's spread is not below training's, so the ratio π grows without limit "
                "in a tail. The true gap is still finite. Lower the spread to see the bound."
            )
        else:
            chart.add_scatter(
                x=xs, y=np.minimum(bounds, 10), name="Bound", mode="lines", line=charts.stroke(1) | {"width": 3}
            )
        charts.show(chart, "bound")
        st.caption("The gap never passes the bound. Above 1 the bound says nothing, since Y lies between 0 and 1.")


def report(name: str, found: theory.Diversity, environments: int) -> None:
    words = f"**{name}**: rank {found.rank} of {found.needed}, from {environments} environments."
    if found.holds:
        st.success(f"{words} The condition holds.", icon=":material/check:")
    elif environments < found.environments_needed:
        st.warning(f"{words} It fails: add environments, to {found.environments_needed} or more.")
    else:
        st.warning(f"{words} It fails: there are enough environments, but they differ in too few ways. Vary them more.")
    st.caption(
        f"Strength of each direction (singular values): {', '.join(f'{value:.3g}' for value in found.strengths)}. "
        "One near 0 counts in theory and hardly in practice."
    )


def rank() -> None:
    text.section("Are your environments diverse enough?")
    st.markdown(
        "Theorem 7.6 says S and Z can be identified if, among other things, the differences between the "
        "environments' natural parameters have full rank. A model can do well without it."
    )
    left, right = st.columns([1, 2], gap="large")
    presets = {preset.title: preset for preset in draft.plan().source.presets}
    with left:  # A look at a preset here leaves the user's design as it is.
        title = controls.choice("Training data", "data", ["As you set it", *presets], widget=st.selectbox)
    plan = draft.with_preset(presets[title]) if title in presets else draft.plan()
    source = plan.source
    if source.kind != "vectors" and (dataset := data.built(plan)).priors:
        with left:
            pages.link("environments", "Edit the environments")
        sizes = dataset.train.environment.bincount().tolist()
        with right:
            found = theory.diversity(theory.context_log_odds(dataset.priors, sizes, len(dataset.spec.contexts)))
            report(f"P({source.context_word} | label)", found, len(sizes))
            st.caption(
                "The theorem is about the prior of (S, Z). It is checked here on the part that you can edit: one "
                "log-odds for each class."
            )
    elif isinstance(source, Simulation):
        count = controls.number("Environments", "count", 2, 9, min(source.options.environments, 9), left.slider)
        natural = Simulation(replace(source.options, environments=count)).natural_parameters(seed=0)
        with right:
            for name, parameters in zip("SZ", natural.unbind(1), strict=True):
                report(name, theory.diversity(parameters.numpy()), count)
    else:
        right.info("Your environments come from your data and not from priors, so their parameters are not known.")


text.heading(
    "Theory",
    "A new environment can do only so much harm, and S and Z can be told apart if environments differ enough. "
    "Here are those two theorems, on small examples.",
)
bound()
rank()
