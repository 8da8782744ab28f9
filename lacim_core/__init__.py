"""LaCIM: split an image into causal factors S and context Z, and predict from S alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lacim_core.catalog import load
    from lacim_core.errors import InputError
    from lacim_core.model import Model
    from lacim_core.readers.images import read_image
    from lacim_core.readers.volumes import read_volume
    from lacim_core.recipe import Recipe
    from lacim_core.runs.training import train

__all__ = ["InputError", "Model", "Recipe", "load", "read_image", "read_volume", "train"]

# Resolved on first use, so that `lacim --help` and an idle worker never pay for importing torch.
_MODULES = {
    "InputError": "errors",
    "Model": "model",
    "Recipe": "recipe",
    "load": "catalog",
    "read_image": "readers.images",
    "read_volume": "readers.volumes",
    "train": "runs.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
