"""Find pretrained and saved models by name. Listing them does not import torch."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacim_core.config.recipe import Recipe
from lacim_core.errors import InputError
from lacim_core.models.upgrade import stored_recipe, stored_result
from lacim_core.system.paths import product_root, runs_folder
from lacim_core.system.storage import MODEL_FILE, read_json

if TYPE_CHECKING:
    from lacim_core.models.model import Model

ANOTHER_SEED = "another-seed"


@dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    pretrained: bool
    recipe: Recipe
    result: dict[str, Any]


def load(model: str | os.PathLike[str], device: str = "cpu") -> "Model":
    """Load a model from a folder, from the zip file that the app gives, or by a name that `lacim models` lists.

    `device` is auto, cpu, cuda, cuda:N or mps.

    >>> lacim.load("digits-erm")
    <Model: erm on digits, seed 0>
    """
    from lacim_core.models.model import Model

    return Model.open(locate(model)).to(device)


def locate(model: str | os.PathLike[str]) -> Path:
    path, known = Path(model).expanduser(), folders()
    if os.path.isfile(path / MODEL_FILE):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        return path
    if (name := os.fspath(model)) in known:
        return known[name]
    if path.suffix.lower() == ".zip" and os.path.isfile(path):  # noqa: PTH113
        from lacim_core.readers.archives import unpacked

        folder = unpacked(path)
        if len(found := [*folder.glob(MODEL_FILE), *folder.glob(f"*/{MODEL_FILE}")]) != 1:
            raise InputError(f"{path} must hold one finished model, and has {len(found)} files named {MODEL_FILE}")
        return found[0].parent
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path} holds no finished model: it has no {MODEL_FILE}")
    close = get_close_matches(name, known, n=1)
    hint = f"did you mean {close[0]}?" if close else "`lacim models` lists them"
    raise InputError(f"{name} is neither a model's folder nor a model's name; {hint}")


def entries(wanted: Callable[[Path], bool] = lambda folder: True) -> tuple[list[Entry], list[str]]:
    """The readable models, pretrained first and then the newest, and a message for each one that is not.

    `wanted` picks among the folders of saved models.
    """
    found, problems, saved = [], [], runs_folder()
    for folder in folders().values():
        if folder.parent == saved and not wanted(folder):
            continue
        try:
            found.append(entry(folder))
        except InputError as error:
            problems.append(str(error))
        except FileNotFoundError:  # It was deleted just now.
            continue
        except OSError as error:
            problems.append(f"{folder} cannot be read: {error.strerror}")
    return found, problems


def entry(folder: Path) -> Entry:
    return _entry(folder.name, folder, (folder / MODEL_FILE).stat().st_mtime_ns)


@lru_cache(1024)
def _entry(name: str, folder: Path, modified: int) -> Entry:
    document = read_json(folder / MODEL_FILE)
    recipe = stored_recipe(document.get("recipe"), folder / MODEL_FILE)
    match result := document.get("result") or {"test": {}}:
        case {"test": dict(test)} if all(type(test.get(name, 0)) in (int, float) for name in ("accuracy", "r2")):
            with suppress(KeyError, TypeError):
                return Entry(name, folder, folder.parent != runs_folder(), recipe, stored_result(result))
    raise InputError(f"{folder / MODEL_FILE} is damaged: its result has no test score, or lacks a field")


def another_seed(model: "Model", folder: Path, among: Iterable[Entry]) -> Path | None:
    """A model that differs only in its seed. A pretrained one may ship with it, in a folder of that name."""
    if (folder / ANOTHER_SEED / MODEL_FILE).exists():
        return folder / ANOTHER_SEED
    from lacim_core.models.plan import Plan

    recipe = model.recipe
    for entry in among:
        if entry.recipe.method == recipe.method and entry.recipe.seed != recipe.seed:
            with suppress(InputError):
                if Plan.of(replace(entry.recipe, seed=recipe.seed)).recipe == recipe:
                    return entry.folder
    return None


def folders() -> dict[str, Path]:
    """Every listed model's folder, by name."""
    pretrained = sorted(path.parent for path in (product_root() / "pretrained").glob(f"*/{MODEL_FILE}"))
    saved = sorted((path.parent for path in runs_folder().glob(f"[!.]*/{MODEL_FILE}")), reverse=True)
    named: dict[str, Path] = {}
    for folder in pretrained + saved:
        named.setdefault(folder.name, folder)
    return named
