"""What all data shares, and the datasets by name."""

import pkgutil
from importlib import import_module

from lacim_core.data.source import Source
from lacim_core.system.registry import Registry

_DOMAINS = "lacim_core.domains"


def _built_in() -> list[type[Source]]:
    """Each domain lists its own, and says where it comes in a menu."""
    names = (found.name for found in pkgutil.iter_modules(import_module(_DOMAINS).__path__))
    domains = sorted((import_module(f"{_DOMAINS}.{name}.sources") for name in names), key=lambda domain: domain.RANK)
    return [source for domain in domains for source in domain.SOURCES]


SOURCES: Registry[type[Source]] = Registry("dataset", Source, _built_in)
