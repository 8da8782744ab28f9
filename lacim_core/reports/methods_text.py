"""A paragraph on how two models were made and judged, to paste into a paper. It names no option."""

from collections.abc import Sequence

from lacim_core import __version__
from lacim_core.analysis.sentences import LIMIT, inputs_of
from lacim_core.models.model import Model
from lacim_core.models.results import used_rules
from lacim_core.shortcuts.heads import FOLDS

_BACKBONES = {"dinov2-small": "DINOv2-small (Oquab et al., 2023)", "resnet18": "ResNet-18", "resnet50": "ResNet-50"}
_ORIGINS = {
    "surroundings": "estimated from the backgrounds",
    "environments": "estimated from a cue whose agreement with the label differed between environments",
    "whole": "estimated from the whole input and confirmed by inspection",
    "scanner": "estimated from technical traces in the scans",
    "tags": "recorded or given for some or all inputs, and otherwise predicted from those",
}


def paragraph(models: Sequence[Model], names: Sequence[str], tested: int, swapped: int) -> str:
    second = models[1]
    spec, inputs, shortcut = second.spec, inputs_of(second.spec), second.result.get("shortcut", {})
    said = [f"We classified {inputs} into {len(spec.classes)} classes with LaCIM Explorer {__version__}."]
    if spec.features:
        network = second.plan.method_options.network
        said.append(
            f"Pictures were resized to {spec.shape[-1]} px and described by a frozen "
            f"{_BACKBONES.get(network, 'pretrained network')}."
        )
    said += [f"{name[0].upper()}{name[1:]}: {_model(model)}" for name, model in zip(names, models, strict=True)]
    if "surroundings" in shortcut.get("alone", {}):
        said.append(
            "For a background-only baseline, each picture's most salient region and a margin around it were painted "
            "out, and a ridge classifier on the rest was scored by leave-one-subject-out cross-validation."
        )
    used = used_rules(second.result)
    if origins := dict.fromkeys(_ORIGINS[rule["basis"]] for rule in used):
        said.append(f"Contexts were {', and '.join(origins)}.")
    if second.result.get("forecast"):
        how = (
            f"{FOLDS}-fold cross-validation of the training set"
            if "plain" in (second.result["forecast"] or {})
            else f"{inputs} left out of fitting"
        )
        said.append(
            "Expected accuracy under a change of context is the unweighted mean over groups of class and "
            f"context, by {how}. "
            "Intervals are 95% Wilson intervals over subjects, combined across groups by the MOVER method."
        )
    said.append(f"Neither classifier was trained on the test set of {tested:,} {inputs}.")
    said += [
        f"The checkpoint of {name} was chosen on test data, which overstates its scores there."
        for name, model in zip(names, models, strict=True)
        if model.plan.method_options.selection == "oracle"
    ]
    if swapped:
        said.append(
            f"For {swapped:,} of them, the subject was cut out automatically and pasted on backgrounds of each context."
        )
    return " ".join(said)


def _model(model: Model) -> str:
    rules = used_rules(model.result)
    is_solved = bool(model.spec.parts) and (
        model.recipe.method == "linear" or "alone" in model.result.get("shortcut", {})
    )
    if not is_solved or model.recipe.method == "groupdro":
        return model.plan.summary
    text = "a class-balanced logistic regression with an L2 penalty"
    if any(rule["cure"] == "full" for rule in rules):
        text = (
            "a logistic regression in which groups of class and context counted equally, with a penalty on the "
            "feature directions that tell contexts apart"
        )
    elif rules:
        text += (
            ", with a further penalty on the feature directions that the background explains, as strong as "
            f"cost under {LIMIT} of cross-validated accuracy"
        )
    if model.has_latents:
        text += (
            ". It is the S branch of a latent causal invariant model (Sun et al., 2020), to which this way of "
            "fitting is an addition"
        )
    return f"{text}."
