"""What the user has said of the draft's shortcuts. It is saved with their own data, and else kept in the address."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lacim_core.config.recipe import Recipe
from lacim_core.models.plan import Plan
from lacim_core.models.upgrade import stored_answers
from lacim_core.networks import FAMILIES, backbones
from lacim_core.shortcuts import answers, tags
from lacim_core.shortcuts.origins import BEST
from lacim_core.workspace.uploads import Upload
from ui.shell import data, draft, locations, state

_VERDICTS = ("confirm", "dismiss")


def plan() -> Plan:
    """LaCIM on the draft, before any decision. Built-in data is not told the context that it was drawn with."""
    own, network = draft.plan(), state.get("network")
    options: dict[str, Any] = {**draft.options(), "anchor": BEST if own.source.own_data else "learned"}
    options |= {"network": network} if network in (*FAMILIES, *backbones.ALIASES) else {}
    return data.planned(Recipe(own.recipe.dataset, own.source.opening[1], 0, options, own.recipe.data))


def pair(of: Plan) -> list[Recipe]:
    """A plain model and LaCIM, on the draft and with all that the user has said."""
    shorter = dict(of.source.lesson_options) if of.method_options.network == "compact" else {}
    given = {**draft.options(), **shorter, "network": of.method_options.network}
    plain = replace(of.recipe, method=of.source.opening[0], options=given)
    return [plain, applied(replace(of.recipe, options=given | {"anchor": of.anchor}))]


def verdicts(of: Plan) -> dict[str, str]:
    """ "confirm" or "dismiss", by the rule's id. Built-in data that is drawn anew numbers its rules anew."""
    saved = _saved()
    same = _upload() is not None or saved.get("of") == _mark(of)
    return {id: verdict for verdict in _VERDICTS for id in answers.ids(saved.get(verdict, "")) if same or id.isalpha()}


def decide(of: Plan, id: str, verdict: str) -> None:
    """With no `verdict`, the rule goes back to what was proposed."""
    chosen = verdicts(of) | {id: verdict}
    listed = {kind: ",".join(sorted(own for own in chosen if chosen[own] == kind)) for kind in _VERDICTS}
    _save(**listed, **({"to_ask_again": False} if _upload() else {"of": _mark(of)}))


def must_ask_again() -> bool:
    """Whether an answer was given to a numbered rule of an earlier release, which cannot be found again."""
    return bool(_saved().get("to_ask_again"))


def names() -> dict[str, tuple[str, ...]]:
    """What the user calls each rule's contexts."""
    return answers.names_in(_saved().get("context_names", ""))


def name(id: str, given: Sequence[str]) -> None:
    _save(context_names=answers.names_as_text(names() | {id: given}))


def tag_names() -> list[str]:
    """The contexts that can be tagged, whether or not any picture has them yet."""
    return list(dict.fromkeys([*_saved().get("tag_names", ()), *tagged()]))


def set_tag_names(given: Sequence[str]) -> None:
    _save(tag_names=list(given))


def tagged() -> dict[str, set[str]]:
    return tags.parsed(_saved().get("tags", ""))


def tags_at_hand(of: Plan) -> dict[str, set[str]]:
    """Without those of files that are gone or excluded. They are kept, in case the files come back."""
    inventory = data.built(of).inventory if tagged() else None
    return {own: codes & inventory.by_code.keys() for own, codes in tagged().items()} if inventory else {}


def tag(name: str, codes: set[str]) -> None:
    """With no `name`, those files lose their tags."""
    others = {own: its - codes for own, its in tagged().items()}
    _save(tags=tags.as_text(others | ({name: others.get(name, set()) | codes} if name else {})), tag_names=tag_names())


def phrases() -> str:
    return _saved().get("context_words", "")


def set_phrases(text: str) -> None:
    _save(context_words=text)


def options(of: Plan) -> dict[str, str]:
    """Those that the plan's method takes. Tags wait until there are enough to spread."""
    if of.anchor == "none":
        return {}
    chosen = verdicts(of) if any(map(_saved().get, _VERDICTS)) else {}
    given = {kind: ",".join(id for id in chosen if chosen[id] == kind) for kind in _VERDICTS}
    given["context_names"] = _saved().get("context_names", "")
    if of.anchor != "learned":
        own = tags_at_hand(of)
        enough = phrases() or sum(map(len, own.values())) >= tags.FEWEST
        given |= {"tags": tags.as_text(own), "context_words": phrases()} if enough else {}
    return {name: value for name, value in given.items() if value and name in of.recipe.options}


def applied(recipe: Recipe) -> Recipe:
    return replace(recipe, options={**recipe.options, **options(data.planned(recipe))})


def _mark(of: Plan) -> str:
    return f"{zlib.crc32(repr((of.method_options.network, of.source.options)).encode()):08x}"


def _upload() -> Upload | None:
    return locations.chosen(state.get("dataset")) if draft.plan().source.own_data else None


def _saved() -> dict[str, Any]:
    if upload := _upload():
        return stored_answers(upload.rules)
    return dict(zip(("of", *_VERDICTS), state.get("rules").split(";"), strict=False))


def _save(**values: Any) -> None:
    saved = _saved() | values
    if upload := _upload():
        upload.remember(rules=saved)
    else:
        state.put(rules=";".join(saved.get(name, "") for name in ("of", *_VERDICTS)))
