"""Where each training input's context comes from, as the option `anchor` says. A method gets only the contexts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lacim_core.config.options import option
from lacim_core.data.dataset import Dataset
from lacim_core.data.samples import DataSpec
from lacim_core.errors import InputError
from lacim_core.networks import words
from lacim_core.shortcuts import tags
from lacim_core.shortcuts.answers import Answers

BEST = "auto"
_HELP = {
    "none": "ignore no context.",
    BEST: "recorded if the data has a context, and otherwise learned.",
    "learned": "our addition, which finds it in the inputs, with no context labels.",
    "recorded": "use each training image's context.",
}
_WITHDRAWN = "inferred"  # Models that were trained with it still open.


def anchor_option(default: str) -> str:
    choices = tuple(name for name in _HELP if default == "none" or name not in ("none", BEST))
    help = " ".join(f"{choice}: {_HELP[choice]}" for choice in choices)
    return option(default, "Context in training", help, choices=choices, pattern=_WITHDRAWN)


@dataclass(frozen=True)
class ContextOptions(Answers):
    anchor: str = anchor_option("recorded")
    context_words: str = option(
        "",
        "Contexts in words",
        f"Phrases such as on land|on water, which sort the pictures. It downloads {words.DOWNLOAD_MB} MB once.",
        kind=str,
        pattern=tags.PHRASES,
    )
    tags: str = option(
        "",
        "Tagged files",
        "Some files' contexts, by the codes that `lacim inspect` gives, as land:CODE,CODE|water:CODE.",
        kind=str,
        pattern=tags.TAGS,
    )


def added(options: Any) -> str:
    """The anchor, if these options give a method one that it does not have by default."""
    anchor = getattr(options, "anchor", "none")
    is_default = anchor == getattr(type(options), "anchor", "none")
    return "" if is_default or anchor in ("none", _WITHDRAWN) else anchor


def is_told(spec: DataSpec, options: Any) -> bool:
    """Whether training reads contexts that were recorded or tagged, which most methods never see."""
    if getattr(options, "anchor", "none") != "recorded" or getattr(options, "groups", "context") != "context":
        return False
    return bool(spec.contexts) or tags.are_given(options)


def implied(given: Mapping[str, Any]) -> str | None:
    """The anchor that the user's own contexts or decisions call for."""
    if given.get("tags") or given.get("context_words"):
        return "recorded"
    return BEST if given.get("confirm") else None


def settled(dataset: Dataset, options: Any) -> str:
    """The anchor that training uses on this data. A method that cannot do without one learns what is not recorded."""
    anchor = getattr(options, "anchor", "none")
    told = tags.are_given(options) or tags.of_column(dataset)
    if anchor == _WITHDRAWN:
        raise InputError("option anchor: the five fixed views of inferred are gone; use anchor=learned")
    if anchor == "recorded" and not told and type(options).anchor == "none":
        raise InputError("option anchor: this data has no recorded context; use anchor=learned")
    if anchor in (BEST, "recorded") and isinstance(options, ContextOptions):
        return "recorded" if told else "learned"
    return anchor
