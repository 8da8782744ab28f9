"""Families of networks, by name."""

from lacim_core.networks.compact import Compact
from lacim_core.networks.family import Family
from lacim_core.networks.paper import Paper
from lacim_core.networks.vectors import Vectors

FAMILIES: dict[str, type[Family]] = {"compact": Compact, "paper": Paper}


def family(name: str, shape: tuple[int, ...]) -> Family:
    """Vectors have one family: the paper's small MLPs are compact already."""
    return Vectors(shape) if len(shape) == 1 else FAMILIES[name](shape)
