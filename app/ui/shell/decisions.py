"""What the user has said of the draft's shortcuts. It is saved with their own data, and else kept in the address."""

import zlib
from dataclasses import replace
from typing import Any

from lacim_core.config.recipe import Recipe
from lacim_core.data.dataset import Dataset
from lacim_core.methods.confounding import tags
from lacim_core.methods.confounding.anchor import BEST
from lacim_core.methods.confounding.confounder import ids
from lacim_core.models.plan import Plan
from lacim_core.networks import FAMILIES, backbones
from lacim_core.workspace.uploads import Upload
from ui.shell import data, draft, locations, state

_VERDICTS = ("confirm", "dismiss")


def plan() -> Plan:
    """LaCIM on the draft, before any decision. Built-in data is not told the context that it was drawn with."""
    own, network = draft.plan(), state.get("network")
    options: dict[str, Any] = {**draft.options(), "anchor": BEST if own.source.own_data else "learned"}
    options |= {"network": network} if network in (*FAMILIES, *backbones.ALIASES) else {}
    return data.planned(Recipe(own.recipe.dataset, own.source.opening[1], 0, options, own.recipe.data))


def verdicts(of: Plan) -> dict[str, str]:
    """ "confirm" or "dismiss", by the rule's id. Other rows or another network number their rules anew."""
    saved, same = _saved(), _saved().get("of") == _mark(of, data.built(of))
    return {id: verdict for verdict in _VERDICTS for id in ids(saved.get(verdict, "")) if same or id.isalpha()}


def decide(of: Plan, id: str, verdict: str) -> None:
    """With no `verdict`, the rule goes back to what was proposed."""
    chosen = verdicts(of) | {id: verdict}
    listed = {kind: ",".join(sorted(own for own in chosen if chosen[own] == kind)) for kind in _VERDICTS}
    _save(**listed, of=_mark(of, data.built(of)))


def tagged() -> dict[str, set[str]]:
    return tags.parsed(_saved().get("tags", ""))


def tag(name: str, codes: set[str]) -> None:
    """With no `name`, those files lose their tags."""
    others = {own: its - codes for own, its in tagged().items()}
    _save(tags=tags.as_text(others | ({name: others.get(name, set()) | codes} if name else {})))


def phrases() -> str:
    return _saved().get("context_words", "")


def set_phrases(text: str) -> None:
    _save(context_words=text)


def options(of: Plan) -> dict[str, str]:
    """Those that the plan's method takes. A context that the user gives takes the place of any verdict."""
    enough = phrases() or sum(map(len, tagged().values())) >= tags.FEWEST
    given = {name: _saved().get(name, "") for name in ("tags", "context_words")} if enough else {}
    if not (given and of.anchor in (BEST, "recorded")):
        chosen = verdicts(of) if of.anchor in (BEST, "learned") and any(map(_saved().get, _VERDICTS)) else {}
        given = {kind: ",".join(id for id in chosen if chosen[id] == kind) for kind in _VERDICTS}
    return {name: value for name, value in given.items() if value and name in of.recipe.options}


def applied(recipe: Recipe) -> Recipe:
    return replace(recipe, options={**recipe.options, **options(data.planned(recipe))})


def remember_names(of: Plan, names: dict[str, list[str]]) -> None:
    if _upload() and _saved().get("names") != (marked := {"of": _mark(of, data.built(of)), "rules": names}):
        _save(names=marked)


def names(of: Plan, dataset: Dataset, id: str) -> list[str] | None:
    """A rule's sides in words, if Shortcuts has named them for this very data."""
    held = locations.holding(of.recipe.dataset, of.data)
    named = held.rules.get("names", {}) if held else {}
    return named["rules"].get(id) if named and named["of"] == _mark(of, dataset) else None


def _mark(of: Plan, dataset: Dataset) -> str:
    train, files = dataset.train, dataset.inventory.digest if dataset.inventory else ""
    about = repr((files, of.method_options.network, dataset.spec.shape, "" if files else of.source.options)).encode()
    return f"{zlib.crc32(about + train.y.numpy().tobytes() + train.environment.numpy().tobytes()):08x}"


def _upload() -> Upload | None:
    return locations.chosen(state.get("dataset")) if draft.plan().source.own_data else None


def _saved() -> dict[str, Any]:
    if upload := _upload():
        return upload.rules
    return dict(zip(("of", *_VERDICTS), state.get("rules").split(";"), strict=False))


def _save(**values: Any) -> None:
    saved = _saved() | values
    if upload := _upload():
        upload.remember(rules=saved)
    else:
        state.put(rules=";".join(saved.get(name, "") for name in ("of", *_VERDICTS)))
