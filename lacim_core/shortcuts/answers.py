"""What the user says of the rules: which should not matter, which are fair evidence, and what their contexts are
called."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from lacim_core.config.options import option

_ID = r"(surroundings|scanner|(env|whole)[1-9]\d{0,2})"
_IDS = rf" *({_ID}( *, *{_ID}){{0,9}})? *"
_NAMES = rf"({_ID}:[^|:\0\n]{{1,4000}}(\|(?=.)|$)){{0,10}}"


@dataclass(frozen=True)
class Answers:
    confirm: str = option(
        "", "Rules that should not matter", "Ids from `lacim shortcuts`, with commas.", kind=str, pattern=_IDS
    )
    dismiss: str = option(
        "", "Rules that are fair evidence", "Ids from `lacim shortcuts`, with commas.", kind=str, pattern=_IDS
    )
    context_names: str = option(
        "", "Names of contexts", "For rules that were found, such as surroundings:land,water.", kind=str, pattern=_NAMES
    )


def ids(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def names_in(text: str) -> dict[str, tuple[str, ...]]:
    """The option `context_names`, by the rule's id."""
    pairs = (part.partition(":") for part in text.split("|") if part)
    return {id: tuple(unquote(name).strip() for name in names.split(",")) for id, _, names in pairs}


def names_as_text(names: Mapping[str, Sequence[str]]) -> str:
    return "|".join(f"{id}:{','.join(quote(name, ' ') for name in own)}" for id, own in names.items() if any(own))
