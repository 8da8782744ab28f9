"""Name models by what tells them apart."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

from lacim_core.config.recipe import Recipe
from lacim_core.models.plan import Plan
from lacim_core.shortcuts import origins

Key = TypeVar("Key")
_MOST_NAMED = 3
_SPELT = {"test_environment": "without {}", "test_fold": "fold {}", "steps": "{} steps"}
_SPELT |= {"exclude": "some excluded", "manifest": "edited table", "network": "{}", "palette": "{} palette"}
_SPELT |= {"confirm": "told what to ignore", "dismiss": "told what matters", "tags": "with your tags"}
_SPELT |= {"corrections": "with your corrections", "context_names": "named contexts"}
_CONTEXT_FROM = {"learned": "finds the context", "recorded": "told the context", "none": "uses no context"}
_SHARES = ("agreement", "test_agreement", "label_noise")


def title(plan: Plan) -> str:
    """What a model is called wherever it is shown. It tells the paper's method from ours."""
    method, stated = plan.recipe.method, plan.method_type.title
    if method in ("erm", "linear"):
        usual = "linear" if plan.source.opening[0] == "linear" else "erm"
        return "Plain model" if method == usual else {"erm": "Plain network", "linear": "Linear model"}[method]
    if method == "lacim-anchored":
        return "LaCIM (our variant)"
    if origins.added(plan.method_options):
        return f"{'LaCIM' if method == 'lacim-d' else stated} (with our addition)"
    return f"{stated} (as published)" if method.startswith("lacim") else stated


@lru_cache(1024)
def traits(recipe: Recipe) -> dict[str, str]:
    """What a complete recipe has changed from the defaults, in words, by option. The data's options come first."""
    plan = Plan.of(recipe)
    known = plan.declared
    words = {name: _spelt(name, text, known[name].is_path) for name, text in plan.changes().items()}
    words = {name: text for name, text in words.items() if text}
    data = {"data": f"on {plan.data.name}"} if plan.data and plan.source.own_data else {}
    return words | data | ({"seed": f"seed {recipe.seed}"} if recipe.seed else {})


def differences(recipes: Mapping[Key, Recipe]) -> dict[Key, str]:
    """For each, those of its traits that not all the others share. It may be nothing."""
    own = {key: traits(recipe) for key, recipe in recipes.items()}
    counts = Counter(pair for words in own.values() for pair in words.items())

    def telling(words: dict[str, str]) -> str:
        rarest_first = sorted(words.items(), key=counts.__getitem__)
        unshared = [text for name, text in rarest_first if counts[name, text] < len(own)]
        return ", ".join(unshared[:_MOST_NAMED])

    return {key: telling(words) for key, words in own.items()}


def names(plans: Mapping[Key, Plan]) -> dict[Key, str]:
    """Each one's title, with what differs among those of one title and dataset."""
    groups: dict[tuple[str, str], dict[Key, Recipe]] = defaultdict(dict)
    for key, plan in plans.items():
        groups[title(plan), plan.recipe.dataset][key] = plan.recipe
    found = {key: words for group in groups.values() for key, words in differences(group).items()}
    return {key: ", ".join(filter(None, (title(plan), found[key]))) for key, plan in plans.items()}


def describe_priors(plan: Plan) -> str:
    options = plan.recipe.options
    if plan.source.own_data and options.get("sampling", "none") == "none" and not plan.source.crossed:
        held = f"fold {options['test_fold']}" if options["test_fold"] else options["test_environment"]
        return f"as it is, without {held}" if held else "as it is"
    if "agreement" not in options:
        return f"{options['environments']} environments" if "environments" in options else ""
    own, rates = traits(plan.recipe), plan.source.options.agreement
    first = _spelt("agreement", ",".join(":".join(map(str, row)) for row in rates))
    return ", ".join([first, *(own[name] for name in ("size", "label_noise", "test_agreement") if name in own)])


def _spelt(name: str, text: str, is_path: bool = False) -> str:
    if name == "anchor":
        return _CONTEXT_FROM.get(text, "")
    if name in _SHARES:
        text = (
            "/".join(":".join(f"{100 * float(rate):.4g}" for rate in row.split(":")) for row in text.split(",")) + "%"
        )
    elif name == "size":
        return f"{text.replace(',', '+').replace('+0', '+the other')} images{'' if ',' in text else ' each'}"
    return _SPELT.get(name, f"{name.replace('_', ' ')}{'' if is_path else ' {}'}").format(text[:40])
