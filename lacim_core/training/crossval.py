"""Hold out each environment, or each fold of subjects, in turn. Each turn is an ordinary recipe and an ordinary run."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lacim_core.analysis import comparison
from lacim_core.analysis.metrics import balanced
from lacim_core.config.options import as_json
from lacim_core.config.recipe import Recipe
from lacim_core.data.source import OwnData
from lacim_core.data.statistics import mean_score
from lacim_core.errors import InputError, unknown
from lacim_core.models.plan import Plan
from lacim_core.models.results import fair_test
from lacim_core.shortcuts.forecast import mean_of
from lacim_core.shortcuts.verdict import Test, Verdict

BY = {"environment": "test_environment", "subject": "test_fold"}  # the option that names what a run holds out
MAX_FOLDS = 20
_KEPT = ("accuracy", "interval", "auroc", "count", "classes", "absent_classes")


def turns(recipe: Recipe, by: str, folds: int = 5) -> list[Recipe]:
    """A complete recipe for each turn. Data that cannot fill one of them is refused before anything trains."""
    if by not in BY:
        raise unknown("way to cross-validate", by, BY)
    if not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"folds: give 2 to {MAX_FOLDS}, not {folds}")
    plan = Plan.of(recipe)
    if not isinstance(plan.source, OwnData):
        raise InputError(f"cross-validation is for your own data, images or mri; {recipe.dataset} has a fixed test set")
    if chosen := [name for name in BY.values() if plan.recipe.options[name]]:
        raise InputError(f"option {chosen[0]}: cross-validation holds out each in turn, so leave it out")
    if by == "subject":
        names = list(_folds(folds))
    elif len(names := list(plan.source.environments(plan.data))) < 2:
        raise InputError(f"{plan.data} has no two environments to hold out in turn: cross-validate by subject")
    # A site may lack a class. The table shows each turn's classes, and every subject is tested in one turn or another.
    lenient = {"test_classes": "any"} if "test_classes" in plan.recipe.options else {}
    recipes = [replace(plan.recipe, options={**plan.recipe.options, **lenient, BY[by]: name}) for name in names]
    for name, turn in zip(names, recipes, strict=True):
        try:
            Plan.of(turn).dataset()
        except InputError as error:
            raise InputError(f"with {name} held out: {error}") from error
    return recipes


@dataclass(frozen=True)
class Table:
    """Finished turns on one set of data."""

    by: str
    data: Plan  # of any one of them
    results: dict[str, dict[str, Mapping[str, Any]]]  # by the method's name, then by what was held out
    titles: dict[str, str]
    planned: tuple[str, ...] = ()  # every turn, if that is known
    files: str = ""  # a digest of the files that it ran on
    plans: dict[str, Plan] = field(default_factory=dict)  # of any one turn, by the method's name

    @property
    def settings(self) -> dict[str, Any]:
        """All that tells it from another cross-validation of the same folder."""
        options = {name: value for name, value in as_json(self.data.source.options).items() if name not in BY.values()}
        return options | {"folds": len(self.planned) if self.by == "subject" else "", "files": self.files[:6]}

    @property
    def held_out(self) -> list[str]:
        names = {name for results in self.results.values() for name in results} | set(self.planned)
        return sorted(names, key=lambda name: (len(name), name) if self.by == "subject" else (0, name))

    def to_json(self) -> dict[str, Any]:
        about = {"dataset": self.data.recipe.dataset, "by": self.by, "seed": self.data.recipe.seed}
        verdict = self.verdict()
        about |= {"verdict": verdict.to_json(list(self.results))} if verdict else {}
        return about | {"methods": {name: self._summary(name) for name in self.results}}

    def verdict(self) -> Verdict | None:
        """Of two methods that have finished. A fold of subjects shares any shortcut, and another environment need
        not."""
        summaries = [self._summary(name) for name in self.results]
        if len(summaries) != 2 or not all("mean" in own for own in summaries):
            return None
        plans = [self.plans[name] for name in self.results]
        turns = [[results[name] for results in self.results.values()] for name in self.held_out]
        each = [comparison.forecasts(plans, turn) for turn in turns]
        known = [own for own in each if own]
        forecasts = [mean_of(own) for own in zip(*known, strict=True)] if len(known) > len(each) / 2 else None
        shares = [comparison.test_may_share(result) for turn in turns for result in turn]
        test = Test([{"accuracy": own["mean"], "interval": own["interval"]} for own in summaries], any(shares))
        cures = [any(map(comparison.ignores_a_rule, results.values())) for results in self.results.values()]
        names = comparison.names(plans, list(self.titles.values()))
        return Verdict.of(forecasts, test, names, comparison.only_one(cures), comparison.inputs_of(plans[0]))

    def _summary(self, method: str) -> dict[str, Any]:
        """A method that lacks a turn gets no mean, since it would not be over the same data as the others'."""
        results = self.results[method]
        folds = [_turn(name, results[name]) for name in self.held_out if name in results]
        summary: dict[str, Any] = {"title": self.titles[method], "folds": folds}
        if len(folds) < len(self.held_out):
            return summary
        worst = min(folds, key=lambda fold: fold["balanced_accuracy"])
        mean = mean_score([balanced(fold) for fold in folds])
        return summary | {
            "mean": mean["accuracy"],
            "interval": mean["interval"],
            "worst": worst["balanced_accuracy"],
            "worst_interval": worst["balanced_interval"],
        }


def _turn(held_out: str, result: Mapping[str, Any]) -> dict[str, Any]:
    test = fair_test(result)
    score = balanced(test)
    turn = {"held_out": held_out} | {key: test[key] for key in _KEPT if key in test}
    turn |= {"balanced_accuracy": score["accuracy"], "balanced_interval": score["interval"]}
    return turn | ({"shortcut": result["shortcut"]["status"]} if "shortcut" in result else {})


def tables(runs: Iterable[tuple[Plan, Mapping[str, Any]]]) -> list[Table]:
    """Gather finished runs, newest first, that differ only in their method and in what they held out."""
    gathered: dict[Any, dict[Recipe, dict[str, Any]]] = defaultdict(dict)
    plans = {}
    for plan, result in runs:
        recipe = plan.recipe
        if by := next((by for by, name in reversed(BY.items()) if recipe.options.get(name)), None):
            held, blank = recipe.options[BY[by]], dict.fromkeys(BY.values(), "")
            data = replace(recipe, method="", options=as_json(plan.source.options) | blank)
            method = replace(recipe, options={**recipe.options, **blank})
            key = by, held.partition("/")[2] if by == "subject" else "", data, result.get("data_digest")
            gathered[key].setdefault(method, {}).setdefault(held, result)
            plans[method] = plan
    found = []
    for (by, folds, _, files), methods in gathered.items():
        if len({name for results in methods.values() for name in results}) < 2:
            continue
        table = Table(by, plans[next(iter(methods))], {}, {}, _folds(int(folds or 0)), files or "")
        for recipe, results in methods.items():
            name, title = recipe.method, plans[recipe].title
            if sum(other.method == name for other in methods) > 1:
                changes = plans[recipe].changes().items()
                own = [f"{key}={value}" for key, value in changes if key in vars(plans[recipe].method_options)]
                name, title = ", ".join([name, *own]), ", ".join([title, *own])
            table.results[name], table.titles[name], table.plans[name] = results, title, plans[recipe]
        found.append(table)
    return found


def titles(found: Sequence[Table], name_of: Callable[[Path], str] = lambda data: data.name) -> list[str]:
    """A different one for each. Those of one folder add the settings in which they differ."""

    def plain(table: Table) -> str:
        return f"{name_of(table.data.data) if table.data.data else ''}, by {table.by}, seed {table.data.recipe.seed}"

    def full(table: Table) -> str:
        rivals = [other.settings for other in found if plain(other) == plain(table)]
        own = [(name, value) for name, value in table.settings.items() if any(r.get(name) != value for r in rivals)]
        return ", ".join([plain(table), *(f"{name} {str(value)[:30] or 'none'}" for name, value in own)])

    named = list(map(full, found))
    return [name if named.count(name) == 1 else f"{name} ({named[at:].count(name)})" for at, name in enumerate(named)]


def _folds(count: int) -> tuple[str, ...]:
    return tuple(f"{fold}/{count}" for fold in range(1, count + 1))
