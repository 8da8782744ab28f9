"""The methods as the Train page lists them."""

from dataclasses import dataclass
from typing import Any

from lacim_core.config.options import Option, build, declared
from lacim_core.data.source import Source
from lacim_core.methods import METHODS
from lacim_core.methods.base import LatentOptions, Method
from lacim_core.methods.confounding.anchor import BEST
from lacim_core.methods.lacim.anchoring import AnchoringOptions

SHARED = ("preset", "network", "steps")
_DECIDED = ("confirm", "dismiss", "tags", "context_words")  # on Shortcuts


@dataclass(frozen=True)
class Variant:
    """A method, alone or with an anchor that it does not have by default."""

    method: type[Method]
    options: dict[str, Any]

    @property
    def title(self) -> str:
        return self.method.title_with(build(self.method.options_type, self.options))

    @property
    def summary(self) -> str:
        return self.method.summary_with(build(self.method.options_type, self.options))

    def editable(self) -> dict[str, Option]:
        """Its own options, without those that the choice of variant has settled or made idle."""
        known, hidden = declared(self.method.options_type), {*SHARED, *_DECIDED}
        if self.options or getattr(self.method.options_type, "anchor", "") == "none":
            hidden |= {"anchor"} if self.options else declared(AnchoringOptions).keys() - declared(LatentOptions).keys()
        return {name: option for name, option in known.items() if name not in hidden}


def variants() -> dict[str, Variant]:
    found = {}
    for name, method in METHODS.items():
        found[name] = Variant(method, {})
        for anchor in getattr(declared(method.options_type).get("anchor"), "choices", ()):
            if method.added_anchor(build(method.options_type, {"anchor": anchor})):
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
