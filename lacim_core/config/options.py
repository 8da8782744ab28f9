"""Options declared once, on dataclass fields, for the command line, the forms and stored recipes."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, TypeVar

from lacim_core.errors import InputError

T = TypeVar("T")
TEXT = r"[^\0\n]{0,1000}"


@dataclass(frozen=True)
class Option:
    """What one option accepts.

    `separators` makes it a list, outermost first: with ",:" the text "0.9:0.8,0.7" reads as ((0.9, 0.8), (0.7,)).
    """

    label: str
    help: str
    kind: type = float
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()
    separators: str = ""
    pattern: str = ""  # text that is accepted, besides any choices
    is_path: bool = False  # it names a folder or file on this machine, so it stays out of links

    def parse(self, name: str, value: Any) -> Any:
        """Turn command-line text or a JSON value into a checked value."""
        return self._nested(name, value, self.separators)

    def _nested(self, name: str, value: Any, separators: str) -> Any:
        if not separators:
            return self._choice(name, value) if self.choices or self.pattern else self._number(name, value)
        if isinstance(value, str):
            value = value.split(separators[0])
        parts = value if isinstance(value, list | tuple) else [value]
        return tuple(self._nested(name, part, separators[1:]) for part in parts)

    def _choice(self, name: str, value: Any) -> str:
        if self.pattern and isinstance(value, str | int) and re.fullmatch(self.pattern, str(value)):
            return str(value)
        if not self.choices:
            raise InputError(f"option {name}: {str(value)[:80]!r} is not text of a length and form that it takes")
        if value not in self.choices:
            raise InputError(f"option {name}: {value!r} is not one of {', '.join(self.choices)}")
        return str(value)

    def _number(self, name: str, value: Any) -> float:
        try:
            number = float(value) if isinstance(value, str | Real) and not isinstance(value, bool) else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number) or (self.kind is int and not number.is_integer()):
            raise InputError(f"option {name}: {value!r} is not a {'whole ' if self.kind is int else ''}number")
        if not self.low <= number <= self.high:
            raise InputError(f"option {name}: {value} is outside {self.low:.10g} to {self.high:.10g}")
        return int(number) if self.kind is int else number


def option(default: Any, label: str, help: str, **accepts: Any) -> Any:
    """Declare a dataclass field as an option. `accepts` are the remaining fields of `Option`.

    `label` and `help` are shown in the app. A number takes `low` and `high`, and text takes `choices`.

    >>> lacim.option("soft", "Form", "Which form the penalty has.", choices=("soft", "hard")).default
    'soft'
    """
    if type(default) is int:
        accepts.setdefault("kind", int)
    return field(default=default, metadata={"option": Option(label, help, **accepts)})


def declared(options_type: type) -> dict[str, Option]:
    """The options of a dataclass by name. A subclass may change a default without declaring the option again."""
    return {
        item.name: item.metadata["option"]
        for base in reversed(options_type.__mro__)
        if hasattr(base, "__dataclass_fields__")
        for item in fields(base)
        if "option" in item.metadata
    }


def build(options_type: type[T], values: Mapping[str, Any]) -> T:
    """Fill an options dataclass from those of `values` that it declares."""
    known = declared(options_type)
    return options_type(**{name: known[name].parse(name, value) for name, value in values.items() if name in known})


def as_json(options: Any) -> dict[str, Any]:
    """Every value of an options dataclass, in the shortest JSON form that `build` reads back."""

    def plain(value: Any) -> Any:
        if not isinstance(value, tuple):
            return value
        items = [plain(item) for item in value]
        return items[0] if len(items) == 1 and not isinstance(items[0], list) else items

    return {name: plain(getattr(options, name)) for name in declared(type(options))}


def as_text(value: Any, separators: str) -> str:
    """A value as it is typed after `--set name=`."""
    if isinstance(value, list | tuple):
        return separators[0].join(as_text(item, separators[1:]) for item in value)
    return f"{value:.10g}" if isinstance(value, float) else str(value)
