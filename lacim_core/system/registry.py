"""Classes by name: those that are built in, and those that other packages list under an entry point."""

import warnings
from collections import UserDict
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib.metadata import entry_points
from inspect import isabstract
from typing import Any, TypeVar

from lacim_core.errors import InputError, unknown

T = TypeVar("T", bound=type)


class Registry(UserDict[str, T]):
    """It is filled on first use. A plug-in that fails is left out with a warning, and stops only those who name it."""

    def __init__(self, kind: str, base: type, built_in: Callable[[], Iterable[T]]) -> None:
        self.kind, self.base, self.built_in = kind, base, built_in
        self.failures: dict[str, str] = {}

    @cached_property
    def data(self) -> dict[str, T]:  # type: ignore[override]
        found: dict[str, Any] = {vars(member)["name"]: member for member in self.built_in()}
        for point in entry_points(group=f"lacim.{self.kind}s"):
            try:
                if point.name in found:
                    raise InputError("that name is taken")
                found[point.name] = self._checked(point.load(), point.name)
            except Exception as error:  # It is other people's code.
                self.failures[point.name] = f"the {self.kind} {point.name} of {point.value} cannot be loaded: {error}"
                warnings.warn(self.failures[point.name], stacklevel=2)
        return found

    def named(self, name: str) -> T:
        if name in self:
            return self[name]
        raise InputError(self.failures[name]) if name in self.failures else unknown(self.kind, name, self)

    def add(self, member: T) -> None:
        """A class may replace one of its own module and name, as when a notebook's cell is run again."""
        name = vars(member).get("name", "")
        if name in self and repr(self[name]) != repr(member):
            raise InputError(f"there is already a {self.kind} named {name}")
        self[name] = self._checked(member, name)

    def _checked(self, member: Any, name: str) -> T:
        if not (isinstance(member, type) and issubclass(member, self.base)):
            raise InputError(f"it is not a subclass of lacim_core.{self.base.__name__}")
        if isabstract(member):
            raise InputError(f"{member.__name__} must define {', '.join(sorted(vars(member)['__abstractmethods__']))}")
        if not (isinstance(name, str) and name.replace("-", "_").isidentifier()):
            raise InputError(f"{member.__name__} needs a `name` of letters, digits and hyphens")
        plugged: Any = member
        if vars(member).get("name", name) != name:
            raise InputError(f"its class is named {plugged.name}, and the entry point must be too")
        plugged.name = name
        plugged.title = vars(member).get("title", name)  # An inherited one would pass it off as another.
        return plugged
