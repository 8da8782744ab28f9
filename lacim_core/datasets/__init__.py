"""The datasets, by name."""

from lacim_core.datasets.base import Source
from lacim_core.datasets.digits import Digits

SOURCES: dict[str, Source] = {source.name: source for source in (Digits(),)}
