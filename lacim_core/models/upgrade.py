"""Bring what an earlier release stored into today's form, once, as it is read.

What takes a run's own files is in `upgrade_data`.

A stored recipe lists every option that its release had. Each step here adds those that came later, with the values
under which that release worked.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from lacim_core.config.recipe import FORMAT, Recipe
from lacim_core.errors import InputError
from lacim_core.system.storage import check_format

T = TypeVar("T")


def stored_recipe(document: Any, name: object = "the recipe") -> Recipe:
    """Read what `Recipe.to_json` wrote, in any release. `name` is the file that errors blame."""
    if not isinstance(document, dict):
        raise InputError(f"{name} holds no recipe")
    check_format(document, FORMAT, name)
    try:
        recipe = Recipe(
            **{key: document[key] for key in ("dataset", "method", "seed", "options")}, data=document.get("data")
        )
    except KeyError as error:
        raise InputError(f"{name} is damaged: its recipe has no {error.args[0]}") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    options, data = dict(recipe.options), recipe.data
    for step in (_added_in_2, _added_in_3, _added_in_4)[document["format"] - 1 :]:
        options = step(recipe.dataset, recipe.method, options) | options
    if document["format"] == 1 and recipe.dataset in ("scenes", "brain-phantom", "simulation"):
        data = None  # It was ignored.
    return Recipe(recipe.dataset, recipe.method, recipe.seed, options, data)


def began_with(call: Recipe, document: Any, name: object) -> bool:
    """Whether `call` could have begun an earlier release's run, whose defaults were not today's."""
    stored = stored_recipe(document, name)
    same = (call.dataset, call.method or "lacim-anchored", call.seed) == (stored.dataset, stored.method, stored.seed)
    return document["format"] < FORMAT and same


def stored_lesson(document: Mapping[str, Any]) -> dict[str, Any]:
    """A challenge that trained on the five views now learns its confounder."""
    lesson = {key: value for key, value in document.items() if key != "format"}
    match lesson:
        case {"challenge": {"options": {"anchor": "inferred"} as options} as challenge}:
            lesson["challenge"] = {**challenge, "options": {**options, "anchor": "learned"}}
    return lesson


def stored_spec(model: Mapping[str, Any]) -> dict[str, Any]:
    """Of a whole `model.json`. Earlier releases read every backbone by one rule, and the first recorded no digest."""
    spec = dict(model["spec"])
    if spec.get("features") and model["recipe"]["format"] < 4:
        revision, digest = spec.get("backbone") or ("", "")
        spec["backbone"] = [revision, digest, "plainly"]
    return spec


def stored_result(result: Mapping[str, Any]) -> dict[str, Any]:
    """With the keys of `shortcut` that came later. Nothing that was stored is changed."""
    if not isinstance(shortcut := result.get("shortcut"), dict):
        return dict(result)
    rules = [
        {"basis": "environments", "doubt": "", "cure": "full" if rule["used"] else "none"} | rule
        for rule in shortcut.get("rules", ())
    ]
    # The first release had only a test that other causes also trip.
    status, reason = ("suspected", "unchecked") if shortcut["view"] else ("none", "")
    if shortcut["anchor"] == "learned" or "alone" in shortcut:
        ignored = any(rule["used"] for rule in rules)
    else:
        ignored = shortcut["anchor"] == "recorded" or bool(shortcut["view"])
    added = {"status": status, "reason": reason, "ignored": ignored}
    return {**result, "shortcut": added | shortcut | {"rules": rules}}


def stored_answers(rules: Mapping[str, Any]) -> dict[str, Any]:
    """What a user said of an upload's rules. Numbered ones were not saved once, so nobody can say which they were."""
    if "of" not in rules and "names" not in rules:
        return dict(rules)
    said = {kind: str(rules.get(kind, "")).split(",") for kind in ("confirm", "dismiss")}
    kept = {kind: ",".join(id for id in ids if id.isalpha()) for kind, ids in said.items()}
    numbered = any(id[-1:].isdigit() for ids in said.values() for id in ids)
    return (
        {key: value for key, value in rules.items() if key not in ("of", "names")} | kept | {"to_ask_again": numbered}
    )


def stored_weights(tensors: Mapping[str, T]) -> dict[str, T]:
    """Without the tables that are now made again when training starts."""
    return {name: value for name, value in tensors.items() if name not in ("anchor.log_prior", "prior_means")}


def _added_in_2(dataset: str, method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    added: dict[str, Any] = {"feature_noise": 0}
    if dataset == "images":
        added["augmentation"] = "mirror"
    if method in ("lacim-anchored", "erm-adjusted"):
        added["margin"] = 0
    if "z_dim" in options or method.startswith("lacim-") or method in ("diva", "svae", "mmd-aae"):
        added["decoder"] = _first_decoder(dataset, method == "lacim-anchored", options.get("network", "compact"))
    return added


def _first_decoder(dataset: str, anchored: bool, network: object) -> str:
    if network not in ("compact", "paper"):
        return "additive" if anchored else "joint"
    if dataset in ("scenes", "pets", "images") and (anchored or network == "compact"):
        return "layered"
    if not anchored or dataset == "simulation":
        return "joint"
    return "scanner" if dataset != "digits" and network == "compact" else "stencil"


def _added_in_3(dataset: str, method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    added: dict[str, Any] = {"features": "whole"}
    if dataset == "images":
        added |= {"near_copies": "apart", "stratify": "contexts"}
    if dataset in ("mri", "ixi"):
        added |= {"context": "", "doubtful_sides": "keep", "doubtful_t1": "keep", "test_classes": "any"}
    return added


def _added_in_4(dataset: str, method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    added: dict[str, Any] = {}
    if dataset in ("images", "waterbirds"):
        added |= {"related": "apart", "splitting": "exact", "several_labels": "as-written"}
    if dataset in ("mri", "ixi"):
        added["own_split"] = "ignore"
    return added


def stored_deletion(document: Mapping[str, Any], owner: str, names: list[str]) -> dict[str, Any]:
    """A record in the bin, of the things with these `names`. Format 1 held only runs and data, and listed no places."""
    if document["format"] > 1:
        return dict(document)
    return {**document, "from": dict.fromkeys(names, "runs" if document["kind"] == "run" else f"uploads/{owner}")}
