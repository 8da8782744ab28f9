"""What a lesson can let a student try."""

from collections.abc import Sequence
from statistics import fmean

import streamlit as st

from lacim_core.errors import InputError
from lacim_core.serving import lessons
from lacim_core.training.run import Run
from ui.panels import answers, finding, prior_curve, swaps
from ui.shell import data
from ui.shell.data import Side
from ui.widgets import charts, controls, picker, scatter

_ON_ONE_IMAGE = ("pixel-swap", "latent-swap", "saliency")


def show(steps: Sequence[lessons.Step], sides: tuple[Side, ...], results: lessons.Results) -> None:
    if len({side.model.plan.variant for side in sides}) > 1 or len({step.activity for step in steps}) < len(steps):
        raise InputError("a lesson's models must take the same kind of input, and it can use each activity once")
    index = None
    for step in steps:
        st.markdown(lessons.filled(step.text, results))
        if step.activity in _ON_ONE_IMAGE:
            gallery = data.gallery(sides[0].model)
            index = picker.choose_image(gallery, sides[0].model.spec) if index is None else index
            _on_one_image(step.activity, sides, index)
        else:
            others = {"test-prior": prior_curve.show, "latents": _latents, "checkpoints": _checkpoints}
            (others | {"finding": _finding})[step.activity](sides)


def _on_one_image(activity: str, sides: tuple[Side, ...], index: int) -> None:
    gallery = data.gallery(sides[0].model)
    row = gallery[[index]].loaded()
    if activity == "pixel-swap":
        answers.in_every_context(sides, *answers.variants(sides[0].model, gallery, index), int(row.y[0]))
    elif activity == "saliency" and sides[0].model.spec.is_image:
        answers.saliency_maps(sides, row.x[0], "smoothgrad", mask=None if row.mask is None else row.mask[0])
    elif activity == "saliency":
        raise InputError("the saliency activity is for pictures")
    elif decoder := swaps.generative_side(sides):
        swaps.grid(decoder, row.x, swaps.donors(gallery, decoder.model), 88)


def _latents(sides: Sequence[Side]) -> None:
    model = sides[-1].model
    samples, word = data.gallery(model)[: scatter.points_for(model)], model.source.context_word
    marks = scatter.Marks("label", samples.y, model.spec.classes)
    if samples.context is not None and controls.choice("Mark the points by", "by", [word, "label"]) == word:
        marks = scatter.Marks(word, samples.context, model.spec.contexts)
    points = scatter.projected(model, samples, "Test images", "PCA")
    scatter.both_spaces(sides[-1], points, lambda space: charts.show(scatter.chart(points[space], marks), space))


def _finding(sides: Sequence[Side]) -> None:
    if "shortcut" not in sides[-1].model.result:
        raise InputError(
            "the finding activity needs a model that looks for a shortcut, such as one with anchor=learned"
        )
    finding.notice(sides[-1].model.result)
    finding.rules(sides[-1].model)


def _checkpoints(sides: Sequence[Side]) -> None:
    side = sides[0]
    history = Run(data.folder_of(side.name)).history
    if len(history) < 2 or "oracle" not in history[0]:
        raise InputError("the checkpoints activity needs a model that was trained with selection=oracle")
    steps, held_out = [row["step"] for row in history], [fmean(row["environments"].values()) for row in history]
    left, right = st.columns([1, 2], gap="large")
    with left:
        chosen = controls.number("Keep checkpoint", "checkpoint", 1, len(history), len(history)) - 1
        peek = controls.toggle("Peek at the test set", "peek")
        st.metric("Validation accuracy", f"{held_out[chosen]:.1%}")
        st.metric("Test accuracy", f"{history[chosen]['oracle']:.1%}" if peek else "hidden")
    chart = charts.figure("Training step", "Accuracy", 320, yaxis=charts.PERCENT)
    curves = {"Validation": held_out} | ({"Test": [row["oracle"] for row in history]} if peek else {})
    for index, (name, values) in enumerate(curves.items()):
        chart.add_scatter(
            x=steps, y=values, name=name, mode="lines+markers", line=charts.stroke(index), showlegend=True
        )
    chart.add_vline(steps[chosen], line={"color": charts.GREY, "dash": "dot"})
    with right:
        charts.show(chart, "checkpoints")
