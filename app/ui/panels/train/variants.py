"""The methods as the Train page lists them."""

from dataclasses import dataclass, replace
from typing import Any

from lacim_core.config.options import Option, build, declared
from lacim_core.data.source import Source
from lacim_core.errors import InputError
from lacim_core.methods import METHODS
from lacim_core.methods.base import Method
from lacim_core.methods.defaults import method_values
from lacim_core.methods.lacim.anchoring import AnchoringOptions
from lacim_core.methods.options import LatentOptions
from lacim_core.models import naming
from lacim_core.models.plan import Plan
from lacim_core.networks import is_backbone
from lacim_core.shortcuts import origins
from lacim_core.shortcuts.origins import BEST

SHARED = ("preset", "network", "steps")
_DECIDED = ("confirm", "dismiss", "tags", "context_words", "context_names")  # on Shortcuts
_OF_A_BACKBONE = ("features", "feature_noise")
_SUMMARIES = {
    "plain": "learns from whatever cue works, a shortcut too.",
    "ours": "looks for a shortcut, and learns to ignore it.",
    "published": "the paper's model, without our addition.",
}


@dataclass(frozen=True)
class Variant:
    """A method, alone or with a use of the context that it does not have by default."""

    method: type[Method]
    options: dict[str, Any]

    def title_on(self, plan: Plan) -> str:
        """On that plan's data."""
        options = build(self.method.options_type, self.options)
        recipe = replace(plan.recipe, method=self.method.name)
        return naming.title(Plan(recipe, plan.source, self.method, options))

    def summary_on(self, source: Source) -> str:
        if self.method.name == source.opening[0] and not self.method.name.startswith("lacim"):
            return _SUMMARIES["plain"]
        if self.method.name == "lacim-d":
            return _SUMMARIES["ours" if self.options else "published"]
        return self.method.summary

    def editable(self, source: Source, network: str) -> dict[str, Option]:
        """Its own options, without those that the variant has settled, or that do nothing on this data and network."""
        known, hidden = declared(self.method.options_type), {*SHARED, *_DECIDED}
        if self.options:
            hidden.add("anchor")
        elif getattr(self.method.options_type, "anchor", "") == "none":
            hidden |= declared(AnchoringOptions).keys() - declared(LatentOptions).keys() - {"anchor"}
        if network != "ridge":
            hidden.add("simulated_scanners")
        if not is_backbone(network):
            hidden.update(_OF_A_BACKBONE)
        if "decoder" in known:
            suited = [form for form in known["decoder"].choices if self._takes(source, network, form)]
            known["decoder"] = replace(known["decoder"], choices=tuple(suited))
        return {name: option for name, option in known.items() if name not in hidden}

    def _takes(self, source: Source, network: str, decoder: str) -> bool:
        try:
            method_values(source, self.method, {**self.options, "network": network, "decoder": decoder}, "default")
        except InputError:
            return False
        return True


def variants() -> dict[str, Variant]:
    found = {}
    for name, method in METHODS.items():
        found[name] = Variant(method, {})
        for anchor in getattr(declared(method.options_type).get("anchor"), "choices", ()):
            if origins.added(build(method.options_type, {"anchor": anchor})):
                found[f"{name}-{anchor}"] = Variant(method, {"anchor": anchor})
    return found


def recommended(source: Source) -> list[str]:
    """The baseline, LaCIM, and a third for a second opinion."""
    baseline, ours = source.opening
    if source.kind == "vectors" and not source.own_data:
        return list(dict.fromkeys([baseline, ours, "erm"]))
    if source.own_data:
        return [baseline, f"{ours}-{BEST}", "groupdro" if baseline == "linear" else "linear"]
    return [baseline, f"{ours}-learned", ours]
