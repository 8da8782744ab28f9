"""Add a method or a dataset without a package."""

from typing import TypeVar

from lacim_core.data import SOURCES
from lacim_core.data.source import Source
from lacim_core.methods import METHODS

T = TypeVar("T", bound=type)


def register(member: T) -> T:
    """Make a subclass of `Method` or `Source` known by its `name`, in this process. It also works as a decorator.

    The command line, sweeps and the app run in other processes, and find only what an installed package lists under
    the entry points `lacim.methods` and `lacim.datasets`.

    >>> from lacim_core.methods.baselines.erm import Erm
    >>> _ = lacim.register(type("Again", (Erm,), {"name": "erm-again"}))
    >>> lacim.train(lacim.Recipe("simulation", "erm-again", options={"steps": 5}))
    <Model: erm-again on simulation, seed 0>
    """
    (SOURCES if issubclass(member, Source) else METHODS).add(member)
    return member
