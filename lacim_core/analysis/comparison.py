"""The verdict on two trained models."""

from collections.abc import Mapping, Sequence
from typing import Any

from lacim_core.analysis.metrics import balanced
from lacim_core.models.plan import Plan
from lacim_core.models.results import fair_test, used_rules
from lacim_core.shortcuts.forecast import Forecast
from lacim_core.shortcuts.verdict import LACIM, PLAIN, Test, Verdict

Result = Mapping[str, Any]


def names(plans: Sequence[Plan], otherwise: Sequence[str]) -> list[str]:
    """As they are called in a sentence. Only the usual pair, a plain model and LaCIM with its cure, has short names."""
    usual = {(plans[0].source.opening[0], False): PLAIN, (plans[0].source.opening[1], True): LACIM}
    short = [usual.get((plan.recipe.method, plan.anchor != "none"), "") for plan in plans]
    return short if sorted(short) == sorted([PLAIN, LACIM]) else list(otherwise)


def ignores_a_rule(result: Result) -> bool:
    return bool(used_rules(result))


def forecasts(plans: Sequence[Plan], results: Sequence[Result]) -> list[Forecast] | None:
    """Both models' for the same groups, if there are such.

    A solved head's forecast holds the plain head's too, since a plain model knows nothing of the user's tags.
    """
    own = [result.get("forecast") for result in results]
    if results[0].get("data_digest") != results[1].get("data_digest"):
        return None
    for plain, other in ((0, 1), (1, 0)):
        is_plain = plans[plain].recipe.method == "linear" and plans[plain].anchor == "none"
        alike = plans[plain].variant == plans[other].variant and not getattr(plans[plain].method_options, "penalty", 0)
        found = own[other]
        if is_plain and alike and found and "plain" in found and _networks(plans) == 1:
            return [found | found["plain"] if index == plain else found for index in range(2)]
    first, second = own
    return [first, second] if first and second and _groups(first) == _groups(second) else None


def verdict(plans: Sequence[Plan], results: Sequence[Result], titles: Sequence[str], p: float | None = None) -> Verdict:
    """`p` is that of a paired test on their test set. Built-in data breaks its shortcut there, so that decides."""
    source, called = plans[0].source, names(plans, titles)
    scores = [balanced(test) if plans[0].by_balance else test for test in map(fair_test, results)]
    remarks = [
        f"The checkpoint of {name} was chosen on test data, so its score here is that of its last step."
        for name, result in zip(called, results, strict=True)
        if "test_at_last_step" in result
    ]
    p = None if remarks else p  # It compared the checkpoints that were kept.
    if source.own_data:
        cures = [ignores_a_rule(result) for result in results]
        test = Test(scores, any(map(test_may_share, results)), p)
        found = Verdict.of(forecasts(plans, results), test, called, only_one(cures), inputs_of(plans[0]))
        if not any(cures) and any("shortcut" in result for result in results):
            remarks.append("Neither was trained to ignore anything.")
    else:
        found = Verdict.of(None, Test(scores, False, p), called)
    return Verdict(found.use, found.headline, (*found.reasons, *remarks))


def only_one(cures: Sequence[bool]) -> int | None:
    return cures.index(True) if sum(cures) == 1 else None


def inputs_of(plan: Plan) -> str:
    return "scans" if plan.source.kind == "volumes" else "pictures"


def test_may_share(result: Result) -> bool:
    """Without a forecast a model knows of no shortcut, unless its release made none."""
    if found := result.get("forecast"):
        return bool(found["test_shares_shortcut"])
    return "forecast" not in result and (ignores_a_rule(result) or "groups" in result["test"])


def _networks(plans: Sequence[Plan]) -> int:
    return len({(plan.method_options.network, plan.method_options.features) for plan in plans})


def _groups(forecast: Forecast) -> list[tuple[str, int]]:
    return [(own["label"], own["count"]) for own in forecast["groups"]]
