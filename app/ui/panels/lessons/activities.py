"""What a lesson can let a student try."""

from collections.abc import Sequence
from statistics import fmean

import streamlit as st

from lacim_core.analysis import saliency
from lacim_core.errors import InputError
from lacim_core.teaching import lessons
from lacim_core.training.run import Run
from ui.panels.compare import prior_curve
from ui.panels.explore import answers, gallery, maps, scene_swap, swaps
from ui.panels.train import finding
from ui.shell import data, selection, state
from ui.shell.data import Side
from ui.widgets import charts, controls, pictures, scatter

_ON_ONE_IMAGE = ("pixel-swap", "latent-swap", "saliency")


def show(steps: Sequence[lessons.Step], sides: tuple[Side, ...], results: lessons.Results) -> None:
    if len({side.model.plan.variant for side in sides}) > 1 or len({step.activity for step in steps}) < len(steps):
        raise InputError("a lesson's models must take the same kind of input, and it can use each activity once")
    others = {"test-prior": prior_curve.show, "latents": _latents, "checkpoints": _checkpoints, "finding": _finding}
    chosen = None
    for step in steps:
        st.markdown(lessons.filled(step.text, results))
        if step.activity in _ON_ONE_IMAGE:
            shown = selection.Gallery.of(sides)
            _on_one_image(step.activity, shown, chosen := chosen or gallery.choose(shown))
        else:
            others[step.activity](sides)


def _on_one_image(activity: str, shown: selection.Gallery, chosen: selection.Selected) -> None:
    if activity == "pixel-swap" and shown.model.source.can("scenes"):
        scene_swap.show(shown.sides, chosen)
    elif activity == "pixel-swap":
        answers.in_every_context(shown.sides, *answers.variants(shown, chosen), chosen.label)
    elif activity == "saliency" and shown.model.spec.is_image:
        maps.side_by_side(shown.sides, chosen, saliency.usual_method(shown.model))
    elif activity == "saliency":
        raise InputError("the saliency activity is for pictures")
    elif decoder := swaps.generative_side(shown.sides):
        swaps.of_one(shown.sides, decoder, chosen, 88)


def _latents(sides: Sequence[Side]) -> None:
    model = sides[-1].model
    samples, word = data.gallery(model)[: scatter.points_for(model)], model.source.context_word
    marks = scatter.Marks("label", samples.y, model.spec.classes)
    if samples.context is not None and controls.choice("Mark the points by", "by", [word, "label"]) == word:
        marks = scatter.Marks(word, samples.context, model.spec.contexts)
    found, words = scatter.projected(model, samples, "a lesson", "PCA"), pictures.captions(samples, model.spec)
    ringed = int(row) if (row := state.get("image")) in map(str, range(len(samples))) else None
    scatter.draw(sides[-1], found, marks, words, ringed, clicked=lambda row: state.put(image=row))
    scatter.probes(sides[-1])


def _finding(sides: Sequence[Side]) -> None:
    if "shortcut" not in sides[-1].model.result:
        raise InputError(
            "the finding activity needs a model that looks for a shortcut, such as LaCIM with our addition"
        )
    finding.notice(sides[-1].model.result)
    finding.rules(sides[-1].model)


def _checkpoints(sides: Sequence[Side]) -> None:
    side = sides[0]
    history = Run(data.folder_of(side.name)).history
    if len(history) < 2 or "oracle" not in history[0]:
        raise InputError("the checkpoints activity needs a model whose checkpoint was chosen on the test")
    steps, held_out = [row["step"] for row in history], [fmean(row["environments"].values()) for row in history]
    left, right = st.columns([1, 2], gap="large")
    with left:
        titles = {str(number): f"{step:,}" for number, step in enumerate(steps, 1)}
        label, help = "Keep the model as it was at step", "A checkpoint is a copy of the model, saved during training."
        chosen = int(controls.choice(label, "checkpoint", titles, str(len(steps)), st.select_slider, help=help)) - 1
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
