"""Find a pretrained network's files: in a folder, in the Hugging Face cache, or by a download."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path

from safetensors import SafetensorError, safe_open

from lacim_core.errors import InputError
from lacim_core.system import limits
from lacim_core.system.paths import BACKBONES_VARIABLE as FOLDER_VARIABLE
from lacim_core.system.paths import backbones_folder

WEIGHTS, CONFIG, PREPROCESSOR = "model.safetensors", "config.json", "preprocessor_config.json"
_PATIENCE = 10  # seconds, for the hub's first answer


class MissingBackbone(InputError):
    """The weights are not on this machine and cannot be fetched."""


def on_disk(repository: str, file_name: str, revision: str | None = None) -> Path | None:
    return _in_own_folder(repository, file_name) or _in_cache(repository, file_name, revision)


def revision_of(path: Path) -> str:
    """The commit of a file in Hugging Face's cache, or "" for a file from elsewhere."""
    return path.parent.name if path.parent.parent.name == "snapshots" else ""


def fetch(repository: str, file_name: str, revision: str | None = None) -> Path:
    """A damaged file in the cache is fetched again. One in the user's own folder is theirs to replace."""
    if own := _in_own_folder(repository, file_name):
        return own
    if (cached := _in_cache(repository, file_name, revision)) and _kept_if_sound(cached):
        return cached
    if not limits.current().downloads:
        raise _missing(repository, "downloads are turned off here. Whoever runs this server can use it once beforehand")
    path = _downloaded(repository, file_name, revision)
    if not _kept_if_sound(path):
        raise _missing(repository, f"its {file_name} arrived damaged. Try again")
    return path


def _in_own_folder(repository: str, file_name: str) -> Path | None:
    """`LACIM_BACKBONES` may hold a folder named as the model is, or its weights alone as NAME.safetensors."""
    if (folder := backbones_folder()) is None:
        return None
    name = repository.partition("/")[2]
    alone = [folder / f"{name}.safetensors"] if file_name == WEIGHTS else []
    return next(filter(Path.is_file, [folder / name / file_name, *alone]), None)


def _in_cache(repository: str, file_name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file_name, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def _downloaded(repository: str, file_name: str, revision: str | None) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # Asked once first, since with no network the download itself goes on trying for 23 seconds.
        get_hf_file_metadata(hf_hub_url(repository, file_name, revision=revision), timeout=_PATIENCE)
        return Path(hf_hub_download(repository, file_name, revision=revision))
    except Exception as error:  # The hub's client raises its transport's errors as well as its own.
        raise _missing(
            repository, f"its {file_name} could not be downloaded. Check the name and connect once"
        ) from error


def _missing(repository: str, why: str) -> MissingBackbone:
    return MissingBackbone(
        f"the pretrained network {repository} is not on this machine, and {why}, or save its files from Hugging Face "
        f"in a folder {repository.partition('/')[2]} inside the one named by {FOLDER_VARIABLE}. "
        "Stored results, the drawn datasets and network=compact work without it"
    )


def _kept_if_sound(path: Path) -> bool:
    """The cache would serve a damaged file for good, so it is deleted."""
    content = path.resolve()
    if _is_sound(content, path.suffix, content.stat().st_mtime_ns):
        return True
    content.unlink(missing_ok=True)
    path.unlink(missing_ok=True)
    return False


@cache
def _is_sound(content: Path, suffix: str, modified: int) -> bool:
    """The cache names a large file by its SHA-256, where the system has links."""
    if re.fullmatch("[0-9a-f]{64}", content.name):
        with content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == content.name
    try:
        if suffix == ".json":
            json.loads(content.read_bytes())
        else:
            safe_open(content, "numpy")
    except (SafetensorError, ValueError):
        return False
    return True
