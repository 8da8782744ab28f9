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
    known, of_data = options.declared(method.options_type), source.method_defaults()

    def chosen(name: str, otherwise: str) -> str:
        return known[name].parse(name, given.get(name, of_data.get(name, otherwise))) if name in known else otherwise

    network = "paper" if preset == "paper" and "network" not in given else chosen("network", "compact")
    if is_backbone(network):
        if source.kind != "images":
            raise InputError(f"option network: {network!r} is not compact or paper, and backbones take only images")
        unchosen = network == backbones.DEFAULT and "network" not in given
        network = backbones.at_hand() if unchosen else backbones.recorded_name(network)
    declared_anchor = getattr(method.options_type(), "anchor", "none")
    anchor = known["anchor"].parse("anchor", given["anchor"]) if "anchor" in given else declared_anchor
    # Methods that were made for a recorded context have their own settings for it.
    anchored = anchor == "learned" or (anchor, declared_anchor) == ("recorded", "none")
    if network == HEADS and source.kind != "vectors":
        raise InputError(f"option network: {HEADS} is for vectors of features")
    on_features = network not in FAMILIES and preset != "paper"
    generative = issubclass(method, LatentMethod)
    layers = (
        tuned.TUNED.get(method.name, {}),
        tuned.ANCHORED if anchored else {},
        {name: value for name, value in of_data.items() if name != "anchor" or declared_anchor != "none"},
        tuned.ON_FEATURES if on_features else {},
        tuned.ANCHORED_ON_FEATURES if on_features and anchored else {},
        tuned.ANCHORED_ON_VOLUMES if anchored and source.kind == "volumes" else {},
        tuned.ON_ANY_DATA.get(method.name, {}),
        paper_preset(source, method.name, generative) if preset == "paper" else {},
        {"feature_noise": 0, **tuned.TUNED_ON_FEATURES.get(method.name, {})}
        if on_features and recipe_format == 1
        else {},
        given,
        {"network": network},
    )
    values = {name: value for layer in layers for name, value in layer.items()}
    if "decoder" in known:
        form, kind = known["decoder"].parse("decoder", values.get("decoder", "auto")), source.kind
        kind = "vectors" if is_backbone(network) else kind
        suited = [name for name in _DECODERS[kind] if (name, network) != ("scanner", "paper")]
        if form == "auto":
            scene = source.can("scenes") and (recipe_format == 1 or not source.own_data)
            form = _usual_decoder(source, kind, network, scene, anchored, made_for_data=declared_anchor != "none")
        if form not in suited:
            raise InputError(f"option decoder: {form} does not suit this data and network; use {', '.join(suited)}")
        values["decoder"] = form
    return values


def _usual_decoder(source: Source, kind: str, network: str, scene: bool, anchored: bool, made_for_data: bool) -> str:
    if kind == "vectors":
        return "additive" if network not in FAMILIES and (anchored or made_for_data) else "joint"
    if kind == "volumes" and network == "compact":
        return "scanner" if anchored or made_for_data else "joint"
    if anchored:
        return "film" if kind == "images" else "joint"
    if made_for_data:
        return "layered" if scene else "film" if source.can("scenes") else "stencil"
    return "layered" if scene and network == "compact" else "joint"
