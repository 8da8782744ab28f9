"""Find a pretrained network's files: in a folder, in the Hugging Face cache, or by a download."""

import os
from pathlib import Path

from lacim_core.errors import InputError

FOLDER_VARIABLE = "LACIM_BACKBONES"
WEIGHTS, CONFIG, PREPROCESSOR = "model.safetensors", "config.json", "preprocessor_config.json"


class MissingBackbone(InputError):
    """The weights are not on this machine and cannot be fetched."""


def on_disk(repository: str, file_name: str, revision: str | None = None) -> Path | None:
    """`LACIM_BACKBONES` may hold a folder named as the model is, or its weights alone as NAME.safetensors."""
    from huggingface_hub import try_to_load_from_cache

    if folder := os.environ.get(FOLDER_VARIABLE):
        name = repository.partition("/")[2]
        paths = [Path(folder, name, file_name)] + (
            [Path(folder, f"{name}.safetensors")] if file_name == WEIGHTS else []
        )
        if path := next(filter(Path.is_file, paths), None):
            return path
    cached = try_to_load_from_cache(repository, file_name, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def revision_of(path: Path) -> str:
    """The commit of a file in Hugging Face's cache, or "" for a file from elsewhere."""
    return path.parent.name if path.parent.parent.name == "snapshots" else ""


def fetch(repository: str, file_name: str, revision: str | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return on_disk(repository, file_name, revision) or Path(
            hf_hub_download(repository, file_name, revision=revision)
        )
    except Exception as error:  # The hub's client raises its transport's errors as well as its own.
        raise MissingBackbone(
            f"the pretrained network {repository} is not on this machine, and its {file_name} could not be downloaded. "
            f"Check the name and connect once, or save its files from Hugging Face in a folder "
            f"{repository.partition('/')[2]} inside the one named by {FOLDER_VARIABLE}. "
            "Stored results, the drawn datasets and network=compact work without it"
        ) from error


def can_fetch(repository: str) -> bool:
    """Asks about the weights without downloading them."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(repository, WEIGHTS), timeout=5)
    except Exception:  # as in `fetch`
        return False
    return True
