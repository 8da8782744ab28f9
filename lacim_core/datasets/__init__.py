"""The datasets, by name."""

from lacim_core.datasets.base import Source
from lacim_core.datasets.digits import Digits
from lacim_core.datasets.simulation import Simulation

_ALL: tuple[type[Source], ...] = (Digits, Simulation)
SOURCES = {source.name: source for source in _ALL}
