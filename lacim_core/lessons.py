"""Lessons: small TOML files whose figures, and whose right answers, come from the models that they name."""

import re
import tomllib
from bisect import bisect
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from types import UnionType
from typing import Any, get_origin

from lacim_core.datasets.base import ContextSource, Dataset
from lacim_core.datasets.priors import usual_context
from lacim_core.errors import InputError, unknown
from lacim_core.paths import home, product_root
from lacim_core.plan import Plan
from lacim_core.recipe import Recipe
from lacim_core.storage import check_format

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
class Lesson:
    title: str
    intro: str
    explanation: str
    models: dict[str, str] = field(default_factory=dict)  # by "a" and "b"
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


def read_lesson(path: Path) -> Lesson:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 1000} kB")
        document = tomllib.loads(path.read_text("utf-8-sig"))
        check_format(document, FORMAT, "it")
        return _lesson({key: value for key, value in document.items() if key != "format"})
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML in UTF-8: {error}") from error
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
        return f"{value:.0%}" if isinstance(value, float) and 0 <= value <= 1 else f"{value:,.4g}"

    return _FIGURE.sub(shown, text)


def _lesson(document: dict[str, Any]) -> Lesson:
    parts = {"guess": Guess, "challenge": Challenge}
    document |= {name: _built(kind, document[name], f"[{name}]") for name, kind in parts.items() if name in document}
    if isinstance(steps := document.get("steps", []), list):
        document["steps"] = [_built(Step, step, "[[steps]]") for step in steps]
    lesson = _built(Lesson, document, "the lesson")
    for step in lesson.steps:
        if step.activity not in ACTIVITIES:
            raise unknown("activity", step.activity, ACTIVITIES)
    if challenge := lesson.challenge:
        if not isinstance(Plan.of(challenge.recipe(challenge.start)).source, ContextSource):
            raise InputError(f"[challenge]: {challenge.dataset} has no priors of its own to design")
    elif not lesson.guess or not lesson.steps or set(lesson.models) not in ({"a"}, {"a", "b"}):
        raise InputError("it needs [models] with a and perhaps b, a [guess] and [[steps]]; or else a [challenge]")
    elif not all(isinstance(text, str) for text in (*lesson.guess.choices, *lesson.models.values())):
        raise InputError("choices and models must be text in quotes")
    elif (
        not all(isinstance(edge, int | float) for edge in lesson.guess.edges)
        or lesson.guess.edges != sorted(lesson.guess.edges)
        or len(set(lesson.guess.choices)) != len(lesson.guess.edges) + 1
    ):
        raise InputError("[guess] needs rising edges, one fewer than its different choices")
    return lesson


def _built(kind: Any, values: Any, where: str) -> Any:
    if not isinstance(values, dict):
        raise InputError(f"{where} must be a table")
    known = {item.name: item for item in fields(kind)}
    for name, value in values.items():
        if name not in known:
            raise unknown(f"key in {where}", name, known)
        wanted: Any = known[name].type
        wanted = (
            int | float
            if wanted is float
            else wanted
            if isinstance(wanted, UnionType)
            else get_origin(wanted) or wanted
        )
        if not isinstance(value, wanted):
            raise InputError(f"{name} in {where} has the wrong kind of value")
    needed = [name for name, item in known.items() if item.default is MISSING and item.default_factory is MISSING]
    if absent := [name for name in needed if name not in values]:
        raise InputError(f"{where} has no {absent[0]}")
    return kind(**values)
