"""LaCIM: split an image into causal factors S and context Z, and predict from S alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lacim_core.audit.auditor import audit
    from lacim_core.config.options import option
    from lacim_core.config.recipe import Recipe
    from lacim_core.data.samples import Dataset
    from lacim_core.data.source import Source
    from lacim_core.errors import InputError
    from lacim_core.methods.base import LatentMethod, Method, Options
    from lacim_core.models.catalog import load
    from lacim_core.models.model import Model
    from lacim_core.models.plugins import register
    from lacim_core.readers.images import read_image
    from lacim_core.readers.volumes import read_volume
    from lacim_core.training.running import train

__version__ = "0.2.0"
__all__ = [
    "Dataset",
    "InputError",
    "LatentMethod",
    "Method",
    "Model",
    "Options",
    "Recipe",
    "Source",
    "audit",
    "load",
    "option",
    "read_image",
    "read_volume",
    "register",
    "train",
]

# Resolved on first use, so that `lacim --help` and an idle worker never pay for importing torch.
_MODULES = {
    "Dataset": "data.samples",
    "InputError": "errors",
    "LatentMethod": "methods.base",
    "Method": "methods.base",
    "Model": "models.model",
    "Options": "methods.base",
    "Recipe": "config.recipe",
    "Source": "data.source",
    "audit": "audit.auditor",
    "load": "models.catalog",
    "option": "config.options",
    "read_image": "readers.images",
    "read_volume": "readers.volumes",
    "register": "models.plugins",
    "train": "training.running",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
