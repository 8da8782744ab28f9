"""The value of each option of a method that a recipe leaves out."""

from collections.abc import Mapping
from typing import Any

from lacim_core.config import options
from lacim_core.data.source import Source
from lacim_core.errors import InputError
from lacim_core.methods import tuned
from lacim_core.methods.base import Method
from lacim_core.methods.paper_preset import paper_preset
from lacim_core.networks import FAMILIES, HEADS, backbones, is_backbone

_DECODERS = {
    "images": ("joint", "film", "stencil", "layered"),
    "volumes": ("joint", "scanner", "stencil"),
    "vectors": ("joint", "additive"),
}


def method_values(source: Source, method: type[Method], given: Mapping[str, Any], preset: str) -> dict[str, Any]:
    """Later wins: the declared default, the method's table, the data's, the table for the kind of input, the preset,
    and what was given."""
    known, of_data = options.declared(method.options_type), source.method_defaults()
    declared_anchor = getattr(method.options_type, "anchor", "none")

    def chosen(name: str, otherwise: str) -> str:
        return known[name].parse(name, given.get(name, of_data.get(name, otherwise))) if name in known else otherwise

    network = "paper" if preset == "paper" and "network" not in given else chosen("network", "compact")
    if reason := unsuited(network, source):
        raise InputError(f"option network: {reason}")
    if is_backbone(network):
        network = backbones.recorded_name(network)
    anchor = known["anchor"].parse("anchor", given["anchor"]) if "anchor" in given else declared_anchor
    # Methods that were made for a recorded context have their own settings for it.
    anchored = anchor == "learned" or (anchor != "none" and declared_anchor == "none")
    inputs = source.kind if network in FAMILIES or preset == "paper" else "features"
    if inputs == "features" and is_backbone(network) and chosen("features", "whole") == "parts":
        inputs, anchored = "parts", anchor != "none"
    values: dict[str, Any] = {
        **tuned.of_method(method.name, anchored),
        **of_data,
        **tuned.of_inputs(method.name, anchored, inputs),
        **(paper_preset(source, method.name, method.generative) if preset == "paper" else {}),
        **given,
        "network": network,
    }
    if not is_backbone(network):
        values["features"] = "whole"
    if "decoder" in known:
        form, kind = known["decoder"].parse("decoder", values.get("decoder", "auto")), source.kind
        kind = "vectors" if is_backbone(network) else kind
        suited = [name for name in _DECODERS[kind] if (name, network) != ("scanner", "paper")]
        if form == "auto":
            scene = source.can("scenes") and not source.own_data
            form = _usual_decoder(source, kind, network, scene, anchored, made_for_data=declared_anchor != "none")
        if form not in suited:
            raise InputError(f"option decoder: {form} does not suit this data and network; use {', '.join(suited)}")
        values["decoder"] = form
    return values


def unsuited(network: str, source: Source) -> str:
    """Why a network cannot take this data, or ""."""
    if network in ("ridge", "voxelwise") and not source.can("anatomy"):
        return f"{network} takes only registered brain scans"
    if network == HEADS and source.kind != "vectors":
        return f"{HEADS} is for vectors of features"
    if is_backbone(network) and source.kind != "images":
        ours = ", ".join(name for name in FAMILIES if not unsuited(name, source))
        return f"{network!r} is not one of {ours}, and backbones take only images"
    return ""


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
