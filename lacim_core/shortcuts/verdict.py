"""Which of two models to use, when, and at what price. Every page, report and command shows this one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lacim_core.shortcuts.forecast import Forecast
from lacim_core.shortcuts.rules import FEWEST

PLAIN, LACIM = "the plain model", "LaCIM"
_WORTH_IT = 0.02  # A smaller lead is no reason to choose.
_CHEAP, _AT_WORST = 0.03, 0.08
_LEVEL = 0.05
_MOST_NAMED = 3


@dataclass(frozen=True)
class Test:
    """Two models' scores on one test set."""

    scores: Sequence[Mapping[str, Any]]
    shares_shortcut: bool
    p: float | None = None  # of a paired test

    @property
    def ahead(self) -> int:
        return int(self.scores[1]["accuracy"] > self.scores[0]["accuracy"])

    @property
    def lead(self) -> float:
        return abs(self.scores[1]["accuracy"] - self.scores[0]["accuracy"])

    @property
    def is_clear(self) -> bool:
        if self.p is not None:
            return self.p < _LEVEL
        return bool(self.scores[1 - self.ahead]["interval"][1] < self.scores[self.ahead]["interval"][0])


@dataclass(frozen=True)
class Verdict:
    use: int | None  # which model, for data in which a shortcut may break. None if either will do, or nobody can tell
    headline: str
    reasons: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join([self.headline, *self.reasons])

    def to_json(self, names: Sequence[str] = ("plain", "lacim")) -> dict[str, Any]:
        return {"use": None if self.use is None else names[self.use], "text": self.text}

    @classmethod
    def of(
        cls,
        forecasts: Sequence[Forecast] | None,
        test: Test | None = None,
        names: Sequence[str] = (PLAIN, LACIM),
        cured: int | None = None,
        inputs: str = "pictures",
    ) -> "Verdict":
        """The `forecasts` must be for the same groups. `cured` is the model that alone was trained to ignore the rule.

        The forecast decides. A test in which the shortcut breaks is heard where that cannot tell, or is plainly wrong.
        """
        if forecasts is None:
            return _by_test(test, names, "") if test else cls(None, "There is nothing to choose by.", ())
        if test and not forecasts[0]["goes_with_label"]:
            tested = _by_test(replace(test, shares_shortcut=False), names, "")
            why = f"The {forecasts[0]['word']} says little of the label, so the test set can decide."
            return cls(tested.use, tested.headline, (why, *tested.reasons))
        found = _by_forecast(forecasts, names, cured, inputs)
        if test is None:
            return found
        if test.shares_shortcut:
            return cls(
                found.use, found.headline, (*found.reasons, "The test set shares the shortcut, so it has no say.")
            )
        word, tested = forecasts[0]["word"], _by_test(test, names, forecasts[0]["word"])
        if found.use == test.ahead or (not test.is_clear and (found.use is None or test.lead < _CHEAP)):
            return cls(found.use, found.headline, (*found.reasons, *tested.reasons))
        headline = tested.headline if test.is_clear else f"It cannot be told which is better if the {word} changes."
        return cls(tested.use, headline, (*tested.reasons, *found.reasons))


def _by_forecast(forecasts: Sequence[Forecast], names: Sequence[str], cured: int | None, inputs: str) -> Verdict:
    word, usual = forecasts[0]["word"], [own["usual"]["accuracy"] for own in forecasts]
    changed = [own["balanced_accuracy"] for own in forecasts]
    if cured is None and all(forecasts[0][key] == forecasts[1][key] for key in ("groups", "usual")):
        return _of_equals(forecasts[0], inputs)
    if forecasts[0]["too_few"]:
        unknown = (
            f"The figures for that cannot be known, since {_too_few(forecasts[0], inputs)}.",
            *_rarest(forecasts, names),
        )
        # The price must be small, and known to be: on a few inputs a cure can harm unseen.
        is_cheap = cured is not None and usual[1 - cured] - usual[cured] <= _CHEAP
        if cured is not None and is_cheap and usual[1 - cured] - forecasts[cured]["usual"]["interval"][0] <= _AT_WORST:
            headline = f"Use {names[cured]} if the {word} may change, since it was trained to ignore it."
            return Verdict(cured, headline, (*unknown, _price(cured, usual, names, inputs)))
        headline = f"It cannot be told yet which is better if the {word} changes: add {inputs} that break the shortcut."
        return Verdict(None, headline, (*unknown, _price(int(usual[1] > usual[0]), usual, names, inputs)))
    best = int(changed[1] > changed[0])
    low, high = forecasts[best]["interval"]
    figures = (
        f"If the {word} changes, expect about {changed[best]:.0%} from {names[best]} ({low:.0%} to {high:.0%}), "
        f"against {changed[1 - best]:.0%} from {names[1 - best]}."
    )
    if changed[best] - changed[1 - best] >= _WORTH_IT:
        when = f" if the {word} may change" if usual[1 - best] - usual[best] >= 0.005 else ""
        return Verdict(best, f"Use {names[best]}{when}.", (figures, _price(best, usual, names, inputs)))
    better = int(usual[1] > usual[0])
    if usual[better] - usual[1 - better] >= _WORTH_IT:
        headline = f"Use {names[better]} on {inputs} like yours. If the {word} changes, the two do about as well."
        return Verdict(better if better == best else None, headline, (figures, _price(better, usual, names, inputs)))
    return Verdict(None, "Either model will do.", (figures, _price(better, usual, names, inputs)))


def _of_equals(forecast: Forecast, inputs: str) -> Verdict:
    word, (low, high) = forecast["word"], forecast["interval"]
    if forecast["too_few"]:
        changed = f"The figure if the {word} changes cannot be known, since {_too_few(forecast, inputs)}."
    else:
        changed = f"If the {word} changes, expect about {forecast['balanced_accuracy']:.0%} ({low:.0%} to {high:.0%})."
    usual = f"On {inputs} like yours they score about {forecast['usual']['accuracy']:.0%}."
    return Verdict(None, f"The two models do alike, and neither ignores the {word}.", (usual, changed))


def _rarest(forecasts: Sequence[Forecast], names: Sequence[str]) -> list[str]:
    """What little can be said: the two models on the smallest group that can be judged, if they differ there."""
    judged = [pair for pair in zip(*(own["groups"] for own in forecasts), strict=True) if pair[0]["count"] >= FEWEST]
    first, second = min(judged, key=lambda pair: pair[0]["count"], default=(None, None))
    if first is None or second is None or first["accuracy"] == second["accuracy"]:
        return []
    return [
        f"Of the {first['count']:,} in {second['label']} ({second['context']}), {names[0]} gets "
        f"{first['accuracy']:.0%} "
        f"right and {names[1]} {second['accuracy']:.0%}."
    ]


def _price(model: int, usual: Sequence[float], names: Sequence[str], inputs: str) -> str:
    own, other = round(100 * usual[model]), round(100 * usual[1 - model])
    if own == other:
        return f"On {inputs} like yours both score about {own}%."
    points = f"{abs(own - other)} point{'s' * (abs(own - other) > 1)} {'ahead' if own > other else 'behind'}"
    return f"On {inputs} like yours {names[model]} is {points}, at {own}% against {other}%."


def _too_few(forecast: Forecast, inputs: str) -> str:
    sizes = {(own["label"], own["context"]): own["count"] for own in forecast["groups"]}
    named = [f"{label} ({context}) has {sizes[label, context] or 'none'}" for label, context in forecast["too_few"]]
    more = f", and {len(named) - _MOST_NAMED} more groups are as small" if len(named) > _MOST_NAMED else ""
    return f"there are too few {inputs}: {', '.join(named[:_MOST_NAMED])}{more}"


def _by_test(test: Test, names: Sequence[str], word: str) -> Verdict:
    ahead, behind = (test.scores[own]["accuracy"] for own in (test.ahead, 1 - test.ahead))
    where = "In the test set, where the shortcut does not hold," if word else "In the test set"
    chance = (
        "" if test.p is None else " (paired test, p < 0.001)" if test.p < 0.001 else f" (paired test, p = {test.p:.2g})"
    )
    scores = f"{where} {names[test.ahead]} scores {ahead:.1%} and {names[1 - test.ahead]} {behind:.1%}{chance}."
    if test.shares_shortcut:
        why = (
            "The test set is like the training set, so it rewards any shortcut, and these models have no "
            "forecast in common."
        )
        return Verdict(None, "It cannot be told which is better on new data.", (why, scores))
    if not test.is_clear:
        return Verdict(None, "Neither model is clearly ahead.", (scores,))
    return Verdict(test.ahead, f"Use {names[test.ahead]}{f' if the {word} may change' if word else ''}.", (scores,))
