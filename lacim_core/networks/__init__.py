"""Families of networks, by name."""

from lacim_core.networks.compact import Compact
from lacim_core.networks.family import Family
from lacim_core.networks.paper import Paper
from lacim_core.networks.vectors import CompactVectors, PaperVectors

FAMILIES: dict[str, type[Family]] = {"compact": Compact, "paper": Paper}
_VECTOR_FAMILIES: dict[str, type[Family]] = {"compact": CompactVectors, "paper": PaperVectors}


def family(name: str, shape: tuple[int, ...]) -> Family:
    return (_VECTOR_FAMILIES if len(shape) == 1 else FAMILIES)[name](shape)
