"""The value of each option of a method that a recipe leaves out."""

from collections.abc import Mapping
from typing import Any

from lacim_core.config import options
from lacim_core.data.source import Source
from lacim_core.errors import InputError
from lacim_core.methods import tuned
from lacim_core.methods.base import LatentMethod, Method
from lacim_core.methods.paper_preset import paper_preset
from lacim_core.networks import FAMILIES, HEADS, backbones, is_backbone

_DECODERS = {
    "images": ("joint", "film", "stencil", "layered"),
    "volumes": ("joint", "scanner", "stencil"),
    "vectors": ("joint", "additive"),
}


def method_values(
    source: Source, method: type[Method], given: Mapping[str, Any], preset: str, recipe_format: int
) -> dict[str, Any]:
    """Each layer overrides those before it, and all override the default that an option is declared with."""
    known, first = options.declared(method.options_type), recipe_format == 1
    of_data = dict(source.first_method_defaults() if first else source.method_defaults())
    declared_anchor = getattr(method.options_type, "anchor", "none")
    if declared_anchor == "none" or of_data.get("anchor") not in known["anchor"].choices:
        of_data.pop("anchor", None)  # No dataset may give the paper's methods our addition unasked.

    def chosen(name: str, otherwise: str) -> str:
        return known[name].parse(name, given.get(name, of_data.get(name, otherwise))) if name in known else otherwise

    network = "paper" if preset == "paper" and "network" not in given else chosen("network", "compact")
    if reason := unsuited(network, source):
        raise InputError(f"option network: {reason}")
    if is_backbone(network):
        unchosen = network == backbones.DEFAULT and "network" not in given
        network = backbones.at_hand() if unchosen else backbones.recorded_name(network)
    anchor = known["anchor"].parse("anchor", given["anchor"]) if "anchor" in given else declared_anchor
    # Methods that were made for a recorded context have their own settings for it.
    anchored = anchor == "learned" or (anchor, declared_anchor) == ("recorded", "none")
    on_features = network not in FAMILIES and preset != "paper"
    generative = issubclass(method, LatentMethod)
    paper = paper_preset(source, method.name, generative) if preset == "paper" else {}
    layers: tuple[Mapping[str, Any], ...] = (
        tuned.TUNED.get(method.name, {}),
        tuned.ANCHORED if anchored else {},
        of_data,
        tuned.ON_FEATURES if on_features else {},
        tuned.ANCHORED_ON_FEATURES if on_features and anchored else {},
        tuned.ANCHORED_ON_VOLUMES if anchored and source.kind == "volumes" else {},
        tuned.ON_ANY_DATA.get(method.name, {}),
        paper,
    )
    if first and not anchored:
        layers = _first_layers(method.name, of_data, on_features, paper)
    layers += (given, {"network": network})
    values = {name: value for layer in layers for name, value in layer.items()}
    if "decoder" in known:
        form, kind = known["decoder"].parse("decoder", values.get("decoder", "auto")), source.kind
        kind = "vectors" if is_backbone(network) else kind
        suited = [name for name in _DECODERS[kind] if (name, network) != ("scanner", "paper")]
        if form == "auto":
            scene = source.can("scenes") and (first or not source.own_data)
            form = _usual_decoder(source, kind, network, scene, anchored, made_for_data=declared_anchor != "none")
        if form not in suited:
            raise InputError(f"option decoder: {form} does not suit this data and network; use {', '.join(suited)}")
        values["decoder"] = form
    return values


def unsuited(network: str, source: Source) -> str:
    """Why a network cannot take this data, or ""."""
    if network == "voxelwise" and not source.can("anatomy"):
        return "voxelwise takes only registered brain scans"
    if network == HEADS and source.kind != "vectors":
        return f"{HEADS} is for vectors of features"
    if is_backbone(network) and source.kind != "images":
        ours = ", ".join(name for name in FAMILIES if not unsuited(name, source))
        return f"{network!r} is not one of {ours}, and backbones take only images"
    return ""


def _first_layers(
    method: str, of_data: Mapping[str, Any], on_features: bool, paper: dict[str, Any]
) -> tuple[Mapping[str, Any], ...]:
    """As the release that wrote format 1 had them."""
    heads = {name: value for name, value in tuned.ON_FEATURES.items() if name not in tuned.NEW_ON_FEATURES}
    return (
        tuned.TUNED.get(method, {}) | tuned.FIRST_TUNED.get(method, {}),
        of_data,
        heads | tuned.TUNED_ON_FEATURES.get(method, {}) if on_features else {},
        paper | tuned.FIRST_PAPER if "reconstruction_weight" in paper else paper,
    )


def _usual_decoder(source: Source, kind: str, network: str, scene: bool, anchored: bool, made_for_data: bool) -> str:
    if kind == "vectors":
        return "additive" if network not in FAMILIES and (anchored or made_for_data) else "joint"
    if kind == "volumes" and network != "paper":
        return "scanner" if anchored or made_for_data else "joint"
    if anchored:
        return "film" if kind == "images" else "joint"
    if made_for_data:
        return "layered" if scene else "film" if source.can("scenes") else "stencil"
    return "layered" if scene and network == "compact" else "joint"
