"""Lessons: small TOML files whose figures, and whose right answers, come from the models that they name."""

import json
import re
from bisect import bisect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from itertools import count
from pathlib import Path
from typing import Any

from lacim_core.config.recipe import Recipe
from lacim_core.data.dataset import Dataset
from lacim_core.data.priors import usual_context
from lacim_core.data.source import ContextSource
from lacim_core.errors import InputError, unknown
from lacim_core.models.plan import Plan
from lacim_core.models.upgrade import stored_lesson
from lacim_core.readers.text import read_toml
from lacim_core.system.paths import home, product_root
from lacim_core.system.storage import check_format

FORMAT = 1
MAX_BYTES = 100_000
ACTIVITIES = ("test-prior", "pixel-swap", "latent-swap", "latents", "saliency", "checkpoints", "finding")
_FIGURE = re.compile(r"\{([ab](?:\.\w+)+)\}")
Results = Mapping[str, Mapping[str, Any]]  # of the models "a" and "b"


@dataclass(frozen=True)
class Guess:
    question: str
    choices: list[str]
    figure: str  # such as a.test.accuracy
    edges: list[float]  # between one choice and the next

    def answer(self, results: Results) -> int:
        return bisect(self.edges, figure(self.figure, results))


@dataclass(frozen=True)
class Step:
    activity: str
    text: str = ""


@dataclass(frozen=True)
class Challenge:
    """Design training environments, within a budget, on which a method reaches a goal."""

    dataset: str
    method: str
    images: int
    rule_breakers: int  # training images that lack their class's usual context
    goal: float  # test accuracy
    start: dict[str, Any]  # the priors that the table opens with
    options: dict[str, Any] = field(default_factory=dict)

    def recipe(self, priors: Mapping[str, Any]) -> Recipe:
        return Recipe(self.dataset, self.method, options={**self.options, **priors})

    def spent(self, dataset: Dataset) -> tuple[int, int]:
        """The images and the rule breakers that a design uses."""
        train = dataset.train
        assert train.context is not None
        return len(train), int((train.context != usual_context(train.y, len(dataset.spec.contexts))).sum())


@dataclass(frozen=True)
class Training:
    """Models that are trained on the student's machine, where the data's terms keep them from being shipped."""

    text: str  # shown until they are ready
    dataset: str
    a: dict[str, Any]  # its `method`, and options of its own
    b: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)

    def plans(self) -> list[Plan]:
        both = [dict(own) for own in (self.a, self.b)]
        return [Plan.of(Recipe(self.dataset, own.pop("method", ""), options=self.options | own)) for own in both]


@dataclass(frozen=True)
class Lesson:
    title: str
    intro: str
    explanation: str
    models: dict[str, str] = field(default_factory=dict)  # by "a" and "b"
    safe_models: dict[str, str] = field(default_factory=dict)  # in their place, with the colour-blind palette
    training: Training | None = None  # in place of the models
    guess: Guess | None = None
    steps: list[Step] = field(default_factory=list)
    challenge: Challenge | None = None


def folders() -> tuple[Path, Path]:
    """The lessons that ship, then the teacher's own."""
    return product_root() / "app/lessons", home() / "lessons"


def listed() -> tuple[dict[str, Lesson], list[str]]:
    """Lessons by their file's name, and a message for each that is wrong. A teacher's replaces one of the same name."""
    paths = {path.stem: path for folder in folders() for path in sorted(folder.glob("[!.]*.toml"))}
    lessons, problems = {}, []
    for name, path in paths.items():
        try:
            lessons[name] = read_lesson(path)
        except InputError as error:
            problems.append(str(error))
    return lessons, problems


def numbers(names: Iterable[str]) -> dict[str, str]:
    """What each lesson is called on screen: the number that its name begins with, or else the next after those."""
    own = {name: re.match(r"(\d+)[a-z]?(?=-)", name) for name in names}
    following = count(1 + max((int(match[1]) for match in own.values() if match), default=0))
    return {name: match[0] if match else str(next(following)) for name, match in own.items()}


def read_lesson(path: Path) -> Lesson:
    document = read_toml(path, MAX_BYTES, path.name)
    try:
        check_format(document, FORMAT, "it")
        return _lesson(stored_lesson(document))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def figure(name: str, results: Results) -> float:
    """A number of a model's result, by a path such as `b.test.worst_group_accuracy`."""
    value: Any = results
    for part in name.split("."):
        if not isinstance(value, Mapping) or part not in value:
            raise unknown(f"part of the figure {name}:", part, value if isinstance(value, Mapping) else ())
        value = value[part]
    if not isinstance(value, int | float):
        raise InputError(f"the figure {name} is not one number")
    return value


def filled(text: str, results: Results) -> str:
    """Put in the figures that stand in braces: shares as percentages, and other numbers as they are."""

    def shown(match: re.Match[str]) -> str:
        value = figure(match[1], results)
        if isinstance(value, float) and 0 <= value <= 1:
            return f"{value:.0%}"
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"

    return _FIGURE.sub(shown, text)


def _lesson(document: dict[str, Any]) -> Lesson:
    from pydantic import TypeAdapter, ValidationError

    try:  # Through JSON, since in strict mode only that may give a table for a dataclass.
        lesson = TypeAdapter(Lesson).validate_json(json.dumps(document, default=repr), strict=True, extra="forbid")
    except ValidationError as error:
        raise _slip(min(error.errors(), key=lambda found: found["type"] == "missing")) from error
    for step in lesson.steps:
        if step.activity not in ACTIVITIES:
            raise unknown("activity", step.activity, ACTIVITIES)
    if challenge := lesson.challenge:
        if not isinstance(Plan.of(challenge.recipe(challenge.start)).source, ContextSource):
            raise InputError(f"[challenge]: {challenge.dataset} has no priors of its own to design")
    elif (
        not lesson.guess
        or not lesson.steps
        or not (lesson.training.plans() if lesson.training else set(lesson.models) in ({"a"}, {"a", "b"}))
    ):
        raise InputError("it needs [models] with a and perhaps b, a [guess] and [[steps]]; or else a [challenge]")
    elif lesson.safe_models and set(lesson.safe_models) != set(lesson.models):
        raise InputError("[safe_models] needs the same keys as [models]")
    elif (
        lesson.guess.edges != sorted(lesson.guess.edges)
        or len(set(lesson.guess.choices)) != len(lesson.guess.edges) + 1
    ):
        raise InputError("[guess] needs rising edges, one fewer than its different choices")
    return lesson


def _slip(error: Mapping[str, Any]) -> InputError:
    *tables, name = (part for part in error["loc"] if isinstance(part, str))
    kind = (
        {"guess": Guess, "challenge": Challenge, "training": Training, "steps": Step}.get(tables[0])
        if tables
        else Lesson
    )
    where = f"[{tables[0]}]" if tables else "the lesson"
    if error["type"] == "missing":
        return InputError(f"{where} has no {name}")
    if error["type"] == "unexpected_keyword_argument" and kind:
        return unknown(f"key in {where}", name, (item.name for item in fields(kind)))
    return InputError(f"{name} in {where} has the wrong kind of value")
